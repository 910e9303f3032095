package planner_test

import (
	"crypto/sha1"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestCompare(t *testing.T) {
	base := estate(1).with(roots("a/db")).with(files{
		".tool-versions": "terraform 1.9.8\nnodejs 20", "layers/idle/main.tf": partial,
	})
	for name, c := range map[string]struct {
		head files
		want string
	}{
		"docs": {base.with(files{"README.md": "x", "modules/service/README.md": "x"}), ""},
		"gates": {
			base.with(files{config.File: "environments: [{name: production, approvals: 2}]\nparallelism: 3"}), "",
		},
		"another tool's pin": {base.with(files{".tool-versions": "terraform 1.9.8\nnodejs 22"}), ""},
		"settings":           {base.with(files{config.File: "layers: [{dir: a/db, version: 1.9.9}]"}), "db@shared"},
		"a new file":         {base.with(files{"modules/service/more.tf": ""}), "svc-001@dev svc-001@staging svc-001@prod"},
		"a namesake":         {base.with(roots("b/db")), "+b/db@shared"},
		"replaced by one":    {base.without("a/db").with(roots("b/db")), "+db@shared"},
		"moved":              {base.moved("a/db", "z/store"), "store@shared"},
		"relabelled":         {base.moved("network/staging.", "network/preprod."), "network@preprod"},
		"first deployed":     {base.with(files{"layers/idle/dev.tfbackend": state("idle")}), "+idle@dev"},
	} {
		equal(t, name, strings.Join(ids(planner.Compare(discover(t, base), discover(t, c.head))), " "), c.want)
	}
}

// gitTree knows its files' IDs, as a tree from git does, and counts what is opened.
type gitTree struct {
	fs.ReadLinkFS
	listed fstest.MapFS
	opened atomic.Int64
	broken error
}

func newGitTree(f files) *gitTree { return &gitTree{ReadLinkFS: f.fs(), listed: f.fs()} }

func (g *gitTree) ReadDir(name string) ([]fs.DirEntry, error) { return g.listed.ReadDir(name) }

func (g *gitTree) Open(name string) (fs.File, error) {
	if g.opened.Add(1); g.broken != nil {
		return nil, g.broken
	}
	return g.listed.Open(name)
}

func (g *gitTree) BlobID(name string) (string, bool) {
	file, ok := g.listed[name]
	if !ok {
		return "", false
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(file.Data), file.Data))), true
}

func TestASecondLookReadsOnlyWhatChanged(t *testing.T) {
	f, cache := estate(3).with(files{"layers/network/link.tf": "-> ../../common.tf", "common.tf": ""}), planner.NewCache()
	if _, err := planner.Discover(newGitTree(f), config.Config{}, cache); err != nil {
		t.Fatal(err)
	}
	f["layers/svc-002/main.tf"] += resource
	tree := newGitTree(f)
	repo, err := planner.Discover(tree, config.Config{}, cache)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "files opened", tree.opened.Load(), 1)
	equal(t, "differences from the same files on disk", ids(planner.Compare(discover(t, f), repo)), nil)
}

func TestAFailingTreeIsAnErrorAndNotAnEmptyRepository(t *testing.T) {
	tree := newGitTree(estate(1))
	tree.broken = errors.New("git has gone")
	if _, err := planner.Discover(tree, config.Config{}, nil); !errors.Is(err, tree.broken) {
		t.Errorf("got %v", err)
	}
}

func TestProperties(t *testing.T) {
	base := estate(2).with(roots("dns", "envs/dev/cdn", "envs/prod/cdn"))
	before, names := discover(t, base), slices.Sorted(maps.Keys(base))
	t.Run("an edit changes the fingerprints of exactly the affected units", rapid.MakeCheck(func(t *rapid.T) {
		edited, head := rapid.SliceOfN(rapid.SampledFrom(names), 1, 4).Draw(t, "files"), base.with(nil)
		for _, name := range edited {
			head[name] += "\n# edited\n"
		}
		equal(t, "units", ids(planner.Compare(before, discover(t, head))), ids(before.Affected(edited)))
	}))
	t.Run("damage to a file loses no unit, and affects all its readers", rapid.MakeCheck(func(t *rapid.T) {
		name := rapid.SampledFrom(names).Draw(t, "file")
		at := rapid.IntRange(0, len(base[name])).Draw(t, "at")
		damage := rapid.SampledFrom([]string{"\"\n", "{\n", "\n}", "\n<<<<<<<\n", "${\n"}).Draw(t, "damage")
		head := discover(t, base.with(files{name: base[name][:at] + damage + base[name][at:]}))
		equal(t, "units", ids(planner.Compare(before, head)), ids(before.Affected([]string{name})))
	}))
	segment := rapid.SampledFrom([]string{
		"db", "cdn", "prod", "production", "dev", "envs", "infra", "us", "a b", "a_b", "x-prod",
	})
	t.Run("other roots leave states and fingerprints alone, and IDs stay unique", rapid.MakeCheck(func(t *rapid.T) {
		head := base.with(nil)
		for _, dir := range rapid.SliceOfN(rapid.SliceOfN(segment, 1, 3), 1, 6).Draw(t, "dirs") {
			head = roots(strings.Join(dir, "/")).with(head)
		}
		after := discover(t, head)
		for _, change := range planner.Compare(before, after) {
			equal(t, change.Unit.ID+" is new", change.Added, true)
		}
		for _, unit := range after.Units {
			equal(t, "by ID", unitOf(t, after, unit.ID), unit)
		}
	}))
}

func centralEstate(layers int) files {
	f := files{}
	for i := range layers {
		f[fmt.Sprintf("stacks/s%d/main.tf", i)] = backendBlock("s3", fmt.Sprintf("key = \"s%d\"", i)) + needsN
		for _, environment := range []string{"dev", "staging", "prod"} {
			f[fmt.Sprintf("vars/%s/s%d.tfvars", environment, i)] = "n = 1"
			f["vars/"+environment+"/backend.hcl"] = fmt.Sprintf("bucket = %q", environment)
		}
	}
	return f
}

func onDisk(b *testing.B, f files) fs.FS {
	dir := b.TempDir()
	if err := os.CopyFS(dir, f.fs()); err != nil {
		b.Fatal(err)
	}
	return os.DirFS(dir)
}

func benchmarkDiscover(b *testing.B, f files, cache *planner.Cache) {
	tree := onDisk(b, f)
	b.ReportAllocs()
	for b.Loop() {
		if repo, err := planner.Discover(tree, config.Config{}, cache); err != nil || len(repo.Units) == 0 {
			b.Fatal(repo, err)
		}
	}
}

func BenchmarkDiscover(b *testing.B) {
	b.Run("201 units", func(b *testing.B) { benchmarkDiscover(b, estate(66), nil) })
	b.Run("201 units, cached", func(b *testing.B) { benchmarkDiscover(b, estate(66), planner.NewCache()) })
	b.Run("2001 units", func(b *testing.B) { benchmarkDiscover(b, estate(666), nil) })
	b.Run("2001 units, central var files", func(b *testing.B) { benchmarkDiscover(b, centralEstate(667), nil) })
	b.Run("200 Terragrunt units", func(b *testing.B) { benchmarkDiscover(b, terragruntEstate(99), nil) })
}

func BenchmarkCompare(b *testing.B) {
	base, head := discover(b, estate(66)), discover(b, estate(66).with(files{"modules/service/boot.sh": "false"}))
	for b.Loop() {
		planner.Compare(base, head)
	}
}

func FuzzDiscover(f *testing.F) {
	f.Add(uses(`[for k, v in merge({ a = var.n }, local.x) : file("${path.module}/${k}/../${v[*].p}") if v != null]`))
	f.Add(uses(`fileset(join("/", split(".", replace(var.n, "/a/", "b"))), format("%s/{a,b}*", try(one(keys({})), ` +
		`element([], 1))))`))
	f.Add(remoteState("s", `key = coalesce(lookup(var.n, "a", null), 1e999)`) + call("m", "./", ""))
	f.Fuzz(func(t *testing.T, code string) {
		repo := discover(t, files{
			"app/main.tf": root("a") + needsN, "app/x.tf": code, "app/x.auto.tfvars": code, "tg/terragrunt.hcl": code,
		})
		if len(repo.Affected([]string{"app/x.tf"})) == 0 {
			t.Error("the root is not affected by its own file")
		}
	})
}
