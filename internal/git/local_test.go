package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func contents(t *testing.T, tree fs.FS) files {
	t.Helper()
	found := files{}
	check(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := fs.ReadLink(tree, name)
			found[name] = "-> " + target
			return err
		}
		content, err := fs.ReadFile(tree, name)
		found[name] = string(content)
		return err
	}))
	return found
}

func TestASnapshotHasUncommittedAndUntrackedFiles(t *testing.T) {
	o := newOrigin(t)
	o.commit(
		files{
			".gitignore": "*.log",
			"same/a.tf":  "same",
			"edited.tf":  "old",
			"hidden.tf":  "old",
			"deleted.tf": "x",
			"dir/a.tf":   "x",
			"file":       "x",
		},
	)
	o.git("update-index", "--assume-unchanged", "hidden.tf")
	o.write(files{"staged.tf": "staged", "file": ""})
	o.git("add", "staged.tf")
	o.write(files{
		"edited.tf":                   "new",
		"hidden.tf":                   "new",
		"deleted.tf":                  "",
		"new/a b.tf":                  "new",
		"debug.log":                   "x",
		"dir":                         "-> same",
		"file/a.tf":                   "now a directory",
		"same/.terraform/providers/p": "x",
	})
	status := o.git("status", "--porcelain")
	local, err := Open(filepath.Join(o.dir, "same"))
	check(t, err)
	tree, err := local.Snapshot(t.Context())
	check(t, err)
	defer tree.Close()

	want := files{
		".gitignore": "*.log",
		"same/a.tf":  "same",
		"edited.tf":  "new",
		"hidden.tf":  "new",
		"staged.tf":  "staged",
		"new/a b.tf": "new",
		"dir":        "-> same",
		"file/a.tf":  "now a directory",
	}
	if diff := cmp.Diff(want, contents(t, tree)); diff != "" {
		t.Error(diff)
	}
	for name := range want {
		if id, ok := tree.BlobID(name); ok && id != o.git("hash-object", name) || !ok && name == "same/a.tf" {
			t.Errorf("%s has the id %q", name, id)
		}
	}
	if after := o.git("status", "--porcelain"); after != status {
		t.Errorf("the status changed to %q", after)
	}
}

func TestASnapshotRunsNothingThatIsConfigured(t *testing.T) {
	o := newOrigin(t)
	o.commit(files{".gitattributes": "* filter=spy\n", "a.tf": "a"})
	ran := filepath.Join(t.TempDir(), "ran")
	for _, key := range []string{"filter.spy.clean", "filter.spy.process", "core.fsmonitor"} {
		o.git("config", key, "touch "+ran)
	}
	o.git("config", "filter.spy.required", "true")
	check(t, os.Chtimes(filepath.Join(o.dir, "a.tf"), time.Time{}, time.Now().Add(time.Hour)))
	local, err := Open(o.dir)
	check(t, err)
	tree, err := local.Snapshot(t.Context())
	check(t, err)
	defer tree.Close()
	if _, err := os.Stat(ran); err == nil {
		t.Error("a configured command ran")
	}
}

func TestASparseCheckoutIsRefused(t *testing.T) {
	o := newOrigin(t)
	o.commit(files{"a/main.tf": "a", "b/main.tf": "b"})
	o.git("sparse-checkout", "set", "a")
	local, err := Open(o.dir)
	check(t, err)
	_, err = local.Snapshot(t.Context())
	wantError(t, err, "b/main.tf is left out by a sparse checkout")
}

func TestTheBaseIsWhereTheBranchLeftIt(t *testing.T) {
	o := newOrigin(t)
	_, err := Open(t.TempDir())
	wantError(t, err, "is not in a git working tree")
	local, err := Open(o.dir)
	check(t, err)
	_, err = local.DefaultBase(t.Context())
	wantError(t, err, "--base")

	fork := o.commit(files{"a.tf": "at the fork"})
	tip := o.commit(files{"a.tf": "later on main"})
	o.git("checkout", "-q", "-b", "work", fork)
	o.commit(files{"b.tf": "mine"})
	hasBase := func(want string) {
		t.Helper()
		base, err := local.DefaultBase(t.Context())
		if err != nil || base != want {
			t.Fatalf("got %q, %v; want %q", base, err, want)
		}
		tree, err := local.BaseTree(t.Context(), base)
		check(t, err)
		defer tree.Close()
		if diff := cmp.Diff(files{"a.tf": "at the fork"}, contents(t, tree)); diff != "" {
			t.Error(diff)
		}
	}
	hasBase("main")
	o.git("update-ref", "refs/remotes/origin/trunk", tip)
	o.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
	hasBase("origin/trunk")
	for _, ref := range []string{"nope", "--output=x"} {
		_, err = local.BaseTree(t.Context(), ref)
		wantError(t, err, "there is no branch or commit")
	}
	_, err = local.BaseTree(t.Context(), o.grow("stranger", "", 1, counter("x")))
	wantError(t, err, "git fetch --unshallow")
}
