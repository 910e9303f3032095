package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestACommitIsFetchedOnceAndLeavesNoToken(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"main.tf": "a"})
	m := NewMirror(t.TempDir())
	var all sync.WaitGroup
	for i := range 8 {
		m := []*Mirror{m, NewMirror(m.dir)}[i%2] // the second is as another process
		all.Go(func() {
			if err := m.Fetch(t.Context(), o.remote, commit, commit); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if n := o.tokens.Load(); n != 1 {
		t.Errorf("asked for %d tokens, want 1", n)
	}
	if tree, err := m.TreeOf(t.Context(), commit); err != nil || tree != o.treeOf(commit) {
		t.Errorf("got tree %s, %v", tree, err)
	}
	check(t, filepath.WalkDir(m.dir, func(name string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(
			name,
		); strings.Contains(string(text), testToken) ||
			strings.Contains(string(text), "Authorization") {
			t.Errorf("%s holds the token", name)
		}
		return err
	}))
}

func TestFetchExplainsFailures(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"main.tf": "a"})
	m := NewMirror(t.TempDir())
	if err := m.Fetch(t.Context(), o.remote, strings.Repeat("1", 40)); !errors.Is(err, ErrNoCommit) {
		t.Errorf("an unknown commit gave %v", err)
	}
	wantError(t, m.Fetch(t.Context(), o.remote, "--upload-pack=x"), "not a full git object id")
	wantError(t, m.Fetch(t.Context(), o.remote, o.treeOf(commit)), "fetch "+o.treeOf(commit))
	wantError(t, m.Fetch(t.Context(), Remote{URL: o.remote.URL}, commit), "the token was refused")
	wantError(
		t,
		m.Fetch(t.Context(), Remote{URL: strings.Replace(o.remote.URL, "//", "//x:y@", 1)}, commit),
		"hold no credentials",
	)
	wantError(t, m.Fetch(t.Context(), Remote{URL: "ext::true"}, commit), "not allowed")
	_, err := m.TreeOf(t.Context(), commit)
	wantError(t, err, "has not been fetched")

	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		http.Error(w, token+" "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	defer echo.Close()
	wantError(t, m.Fetch(t.Context(), Remote{URL: echo.URL, Token: o.remote.Token}, commit), "remote: *** Basic ***")
	check(t, m.Fetch(t.Context(), o.remote, commit))
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"main.tf": "a"})
	moved := httptest.NewServer(http.RedirectHandler(o.remote.URL+"/info/refs?service=git-upload-pack", http.StatusFound))
	defer moved.Close()
	wantError(t, NewMirror(t.TempDir()).Fetch(t.Context(), Remote{URL: moved.URL, Token: o.remote.Token}, commit), "302")
}

func TestFetchGetsPastACrashedOne(t *testing.T) {
	o := newOrigin(t)
	first := o.grow("main", "", 50, counter("a"))
	m := o.mirror(first)
	second := o.grow("other", o.git("rev-parse", first+"~45"), 1, counter("b"))
	debris := []string{"shallow.lock", "refs/heads/" + second + ".lock", "objects/pack/tmp_pack_x"}
	for _, name := range debris {
		check(t, os.WriteFile(m.path("git", name), nil, 0o644))
	}
	check(t, m.Fetch(t.Context(), o.remote, second))
	for _, name := range debris {
		if _, err := os.Stat(m.path("git", name)); err == nil {
			t.Errorf("%s is left", name)
		}
	}
}

func TestACancelledFetchIsNotTakenForDone(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"main.tf": "a"})
	ctx, cancel := context.WithCancel(t.Context())
	stalled := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() }))
	defer stalled.Close()
	m := NewMirror(t.TempDir())
	if err := m.Fetch(ctx, Remote{URL: stalled.URL}, commit); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	check(t, m.Fetch(t.Context(), o.remote, commit))
	if o.tokens.Load() != 1 {
		t.Error("the commit was not fetched again")
	}
}

func TestHistoryIsFetchedOnlyAsFarAsMergesNeedAndOnlyOnce(t *testing.T) {
	o := newOrigin(t)
	base := o.grow("main", "", 1500, counter("main.tf"))
	recent := o.grow("recent", o.git("rev-parse", base+"~3"), 1, counter("recent.tf"))
	old := o.grow("old", o.git("rev-parse", base+"~100"), 1, counter("old.tf"))
	m := o.mirror(base, recent)
	merges := func(base, head string, fetches int64, mostCommits int) {
		t.Helper()
		before := o.tokens.Load()
		check(t, m.Fetch(t.Context(), o.remote, base, head))
		tree, err := m.Merge(t.Context(), base, head)
		if want := o.git("merge-tree", "--write-tree", base, head); err != nil || tree != want {
			t.Fatalf("got %s, %v; want %s", tree, err, want)
		}
		if got := o.tokens.Load() - before; got != fetches || commitsIn(t, m) > mostCommits {
			t.Errorf("%d fetches left %d commits, want %d and at most %d", got, commitsIn(t, m), fetches, mostCommits)
		}
	}
	merges(base, recent, 0, 40)
	merges(base, old, 2, 400)
	sent := o.sent.Load()
	merges(o.grow("main", base, 1, counter("main.tf")), old, 1, 400)
	if more := o.sent.Load() - sent; more > 2000 {
		t.Errorf("one more commit took %d bytes", more)
	}
}

// Random histories have criss-cross merges and long side branches, where a cut history misleads git.
func TestShallowMirrorsMergeAsTheWholeHistoryDoes(t *testing.T) {
	defer func(old []int) { depths = old }(depths)
	depths = []int{2, 4, 8, depths[len(depths)-1]}
	o, random := newOrigin(t), rand.New(rand.NewPCG(7, 7))
	var stream strings.Builder
	const size = 40
	for i := 1; i <= size; i++ {
		fmt.Fprintf(
			&stream,
			"commit refs/heads/c%d\nmark :%[1]d\ncommitter a <a@example.com> %d +0000\ndata 1\nx\n",
			i,
			1_700_000_000+i,
		)
		if i > 1 {
			fmt.Fprintf(&stream, "from :%d\n", max(1, i-1-random.IntN(4)))
		}
		if i > 5 && random.IntN(3) == 0 {
			fmt.Fprintf(&stream, "merge :%d\n", max(1, i-5-random.IntN(12)))
		}
		fmt.Fprintf(&stream, "M 100644 inline f%d\ndata 3\n%02[1]d\n\n", i)
	}
	o.feed(stream.String(), "fast-import", "--quiet")
	var m *Mirror
	for round := range 16 {
		a, b := o.git(
			"rev-parse",
			fmt.Sprint("c", size-random.IntN(14)),
		), o.git(
			"rev-parse",
			fmt.Sprint("c", size-random.IntN(14)),
		)
		if round%2 == 0 {
			m = NewMirror(t.TempDir())
		}
		check(t, m.Fetch(t.Context(), Remote{URL: o.dir}, a, b))
		tree, err := m.Merge(t.Context(), a, b)
		if want := o.git("merge-tree", "--write-tree", a, b); err != nil || tree != want {
			t.Fatalf("round %d: got %s, %v; want %s", round, tree, err, want)
		}
	}
}

func TestMergeReportsConflictsAndUnrelatedHistories(t *testing.T) {
	o := newOrigin(t)
	start := o.commit(files{"a b.tf": "1\n", "é.tf": "1\n", "calm.tf": "1\n"})
	base := o.commit(files{"a b.tf": "2\n", "é.tf": ""})
	head := o.grow("head", start, 1, func(int) files { return files{"a b.tf": "3\n", "é.tf": "3\n", "calm.tf": "3\n"} })
	stranger := o.grow("stranger", "", 1, counter("x"))
	m := o.mirror(base, head, stranger)
	var conflict *Conflict
	if _, err := m.Merge(
		t.Context(),
		base,
		head,
	); !errors.As(err, &conflict) ||
		!slices.Equal(conflict.Files, []string{"a b.tf", "é.tf"}) {
		t.Errorf("got %v", err)
	}
	if _, err := m.Merge(t.Context(), base, stranger); !errors.Is(err, ErrUnrelated) {
		t.Errorf("got %v", err)
	}
}

func TestMergeIgnoresTheUsersConfiguration(t *testing.T) {
	o := newOrigin(t)
	start := o.commit(files{"a.tf": "1\n", ".gitattributes": "* merge=mine\n"})
	base, head := o.commit(files{"a.tf": "2\n"}), o.grow("head", start, 1, counter("a.tf"))
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "attributes"), []byte("* merge=mine\n"), 0o644))
	config := fmt.Sprintf("[core]\nattributesFile = %s/attributes\n[merge \"mine\"]\ndriver = true\n", home)
	check(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o644))
	t.Setenv("HOME", home)
	_, err := o.mirror(base, head).Merge(t.Context(), base, head)
	wantError(t, err, "conflicts in a.tf")
}

func TestCleanKeepsWhatIsInUse(t *testing.T) {
	defer func(old int) { maxPacks = old }(maxPacks)
	maxPacks = 1
	o := newOrigin(t)
	start := o.grow("main", "", 40, counter("a"))
	base, head := o.grow("main", start, 1, counter("a")), o.grow("head", start, 1, counter("b"))
	m := o.mirror(base, head)
	tree, err := m.Merge(t.Context(), base, head)
	check(t, err)

	check(t, m.Clean(time.Hour))
	check(t, m.require(base, head))
	check(t, m.Clean(0))
	if m.require(base) == nil {
		t.Error("an unused commit was kept")
	}
	check(t, m.Fetch(t.Context(), o.remote, base, head))
	if again, err := m.Merge(t.Context(), base, head); err != nil || again != tree {
		t.Fatalf("got %s, %v", again, err)
	}
}

func TestOldVersionsOfGitAreRefused(t *testing.T) {
	for out, fits := range map[string]bool{
		"git version 2.38.0\n": true, "git version 2.39.5 (Apple Git-154)": true, "git version 2.45.1.windows.1": true,
		"git version 3.0.0": true, "git version 2.37.7": false, "git version 1.99.0": false, "": false,
	} {
		if _, err := checkVersion(out); (err == nil) != fits {
			t.Errorf("%q gave %v", out, err)
		}
	}
}
