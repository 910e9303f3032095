package git

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func cloneOf(t *testing.T, revision *Revision) *origin {
	t.Helper()
	clone := &origin{t: t, dir: filepath.Join(t.TempDir(), "infra")}
	check(t, revision.Clone(t.Context(), clone.dir))
	return clone
}

func TestACloneHasAllHistoryAndTags(t *testing.T) {
	o := newOrigin(t)
	o.git("tag", "-a", "-m", "first", "v1", o.grow("main", "", 1, counter("a")))
	base := o.grow("main", "v1^0", 99, counter("a"))
	o.grow("fix/old", base, 1, counter("b")) // a fork's branch may be called "fix" all the same
	head := o.grow("fork", base, 1, counter("b"))
	m := o.mirror(base, head)
	revision, err := m.Revision(t.Context(), o.remote, Target{base, head, "fix", "main"})
	check(t, err)
	clone := cloneOf(t, revision)
	for command, want := range map[string]string{
		"rev-parse HEAD": head, "rev-parse origin/HEAD": base, "branch --show-current": "fix", "status --porcelain": "",
		"describe": o.git("describe", head), "remote get-url origin": o.remote.URL,
	} {
		if got := clone.git(strings.Fields(command)...); got != want {
			t.Errorf("git %s gives %q, want %q", command, got, want)
		}
	}
	check(t, m.Fetch(t.Context(), o.remote, o.grow("fork", head, 1, counter("b"))))
	if cuts, err := m.cuts(); len(cuts) > 0 || err != nil {
		t.Errorf("a later fetch cut the history at %v: %v", cuts, err)
	}
}

func TestEveryMirrorMakesTheSameMerge(t *testing.T) {
	o := newOrigin(t)
	start := o.grow("main", "", 1, counter("a"))
	target := Target{Base: o.grow("main", start, 1, counter("a")), Head: o.grow("head", start, 1, counter("b"))}
	var ids []string
	for range 2 {
		revision, err := NewMirror(t.TempDir()).Revision(t.Context(), o.remote, target)
		check(t, err)
		cloneOf(t, revision).git("fsck", "--strict")
		ids = append(ids, revision.ID())
	}
	if ids[0] != ids[1] || strings.Contains(ids[0], target.Head) {
		t.Errorf("got %q", ids)
	}
}

func TestARoundSharesOneFetch(t *testing.T) {
	o := newOrigin(t)
	commit, m, remote := o.grow("main", "", 1, counter("a")), NewMirror(t.TempDir()), o.remote
	remote.Foreign = true
	hasTag := func(round string) bool {
		refs, err := m.Sync(t.Context(), remote, round)
		check(t, err)
		if refs.Default != "main" || refs.Objects[Branches+"main"] != commit {
			t.Errorf("got %v", refs)
		}
		return refs.Objects[Tags+"v1"] != ""
	}
	hasTag("first")
	o.git("tag", "v1", commit)
	if hasTag("first") || !hasTag("second") {
		t.Error("a round fetched twice, or a new one not at all")
	}
}

func TestExportFollowsLinks(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(
		files{"policy/main.rego": "own", "policy/lib": "-> ../lib", "lib/a.rego": "shared", "loop/up": "-> ."},
	)
	m, dir := o.mirror(commit), t.TempDir()
	check(t, m.Export(t.Context(), commit, "policy/", dir+"/policy"))
	if text, err := os.ReadFile(dir + "/policy/lib/a.rego"); string(text) != "shared" {
		t.Errorf("got %q, %v", text, err)
	}
	wantError(t, m.Export(t.Context(), commit, "loop", dir+"/loop"), "too many levels")
}
