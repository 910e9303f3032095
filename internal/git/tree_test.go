package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"
)

var pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("ab", 32) + "\nsize 12345\n"

func checkedOut(t *testing.T, o *origin, commit string) string {
	t.Helper()
	dir, release, err := o.mirror(commit).Checkout(t.Context(), o.treeOf(commit))
	check(t, err)
	t.Cleanup(release)
	return dir
}

func TestATreeIsAFileSystem(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"a.tf": "a", "a/b/c.tf": "c", "a-b": "sorts before a/", "odd \t\"\n é.tf": "odd", "run.sh": "#!/bin/sh", "link": "-> a/b/c.tf"})
	tree := o.tree(commit)
	check(t, fstest.TestFS(tree, "a.tf", "a/b/c.tf", "odd \t\"\n é.tf", "link"))
	for _, name := range []string{"a.tf", "link"} {
		if id, _ := tree.BlobID(name); id != o.git("rev-parse", commit+":"+name) {
			t.Errorf("%s has the id %q", name, id)
		}
	}
	if _, ok := tree.BlobID("a"); ok {
		t.Error("a directory has a blob id")
	}
	check(t, tree.Close())
	if _, err := tree.ReadFile("a.tf"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("reading a closed tree gave %v", err)
	}
}

func TestLinksResolveAsOnDisk(t *testing.T) {
	o := newOrigin(t)
	tree := o.tree(o.commit(files{
		"modules/net/main.tf": "net", "modules/x": "beside net", "envs/x": "beside the link",
		"envs/net": "-> ../modules/net/", "envs/up": "-> net/../x", "chain": "-> ./envs//net", "root": "-> .",
		"dangling": "-> nowhere", "loop": "-> loop", "through": "-> envs/x/..", "slash": "-> envs/x/",
	}))
	for _, name := range []string{"envs/net/main.tf", "envs/up", "chain/main.tf", "root/root/envs/x", "dangling", "loop", "through", "slash", "chain", "envs/x/y"} {
		got, err := tree.ReadFile(name)
		want, wantErr := os.ReadFile(filepath.Join(o.dir, name))
		if string(got) != string(want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%s: got %q, %v; the disk gives %q, %v", name, got, err, want, wantErr)
		}
	}
	if _, ok := tree.BlobID("envs/net/main.tf"); ok {
		t.Error("BlobID followed a link")
	}
}

func TestWhatATreeCannotSupplyIsNeverMerelyMissing(t *testing.T) {
	o := newOrigin(t)
	outside := filepath.Join(t.TempDir(), "outside")
	check(t, os.WriteFile(outside, []byte("outside"), 0o644))
	first := o.commit(files{
		".gitattributes": "*.zip filter=lfs diff=lfs merge=lfs -text\n", "lambda.zip": pointer, "main.tf": "fine",
		"absolute": "-> " + outside, "a/up": "-> ../../git/HEAD", "a/root": "-> ..", "sly": "-> a/root/..", "alias": "-> vendor/main.tf",
	})
	o.git("update-index", "--add", "--cacheinfo", "160000,"+first+",vendor")
	o.git("commit", "-q", "-m", "submodule")
	commit := o.git("rev-parse", "HEAD")
	tree, dir := o.tree(commit), checkedOut(t, o, commit)
	for name, want := range map[string]error{
		"lambda.zip": ErrLFS, "vendor": ErrSubmodule, "vendor/main.tf": ErrSubmodule, "alias": ErrSubmodule,
		"absolute": ErrOutside, "a/up": ErrOutside, "sly": ErrOutside,
	} {
		if _, err := tree.Open(name); !errors.Is(err, want) || !errors.Is(tree.Check("main.tf", name), want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s in the checkout: got %v", name, err)
		}
	}
	if _, err := tree.ReadLink("vendor"); !errors.Is(err, ErrSubmodule) || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("following the submodule gave %v", err)
	}
	check(t, tree.Check("main.tf", "absent.tf", "a"))
	check(t, fs.WalkDir(tree, ".", func(_ string, _ fs.DirEntry, err error) error { return err }))
	if id, _ := tree.BlobID("vendor"); id != first {
		t.Errorf("the submodule has the id %q", id)
	}
}

func TestACheckoutIsExact(t *testing.T) {
	o := newOrigin(t)
	want := files{"ignored.tf": "kept\n", "crlf.tf": "a\r\nb\r\n", "lf.tf": "$Id$ $Format:%H$\n", "bin/run": "#!/bin/sh\n", "doc.txt": pointer, "big": strings.Repeat("0123456789", 50_000)}
	o.commit(want)
	o.write(files{".gitattributes": "ignored.tf export-ignore\nlf.tf eol=crlf ident export-subst\n", "link": "-> bin/run"})
	o.git("add", ".gitattributes", "link")
	o.git("commit", "-q", "-m", "attributes")
	dir := checkedOut(t, o, o.git("rev-parse", "HEAD"))
	for name, content := range want {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != content {
			t.Errorf("%s: got %.40q, %v", name, got, err)
		}
	}
	for name, mode := range map[string]fs.FileMode{"lf.tf": 0o644, "bin/run": 0o755, "link": 0o755, "bin": fs.ModeDir | 0o755} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != mode {
			t.Errorf("%s: got %v, %v; want %v", name, info, err, mode)
		}
	}
}

func TestACheckoutIsSharedAndRepairedAfterAPowerCut(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(files{"a/main.tf": "whole"})
	m, tree := o.mirror(commit), o.treeOf(commit)
	reads := func(m *Mirror) {
		dir, release, err := m.Checkout(t.Context(), tree)
		if err != nil {
			t.Error(err)
			return
		}
		defer release()
		if got, _ := os.ReadFile(filepath.Join(dir, "a/main.tf")); string(got) != "whole" {
			t.Errorf("got %q", got)
		}
	}
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() { reads([]*Mirror{m, NewMirror(m.dir)}[i%2]) })
	}
	all.Wait()
	if got := list(m.path("trees")); len(got) != 1 {
		t.Errorf("got %v, want one directory", got)
	}
	check(t, os.Truncate(m.path("trees", tree, "a/main.tf"), 0))
	reads(NewMirror(m.dir))
}

func TestCheckoutsShareOnlyFilesThatAreTheSameAndUntouched(t *testing.T) {
	o := newOrigin(t)
	first := o.commit(files{"same": "same", "edited": "one", "scribbled": "clean", "mode": "#!"})
	o.write(files{"edited": "two"})
	check(t, os.Chmod(filepath.Join(o.dir, "mode"), 0o644))
	second := o.commit(nil)
	m := o.mirror(first, second)
	before, release, err := m.Checkout(t.Context(), o.treeOf(first))
	check(t, err)
	defer release()
	check(t, os.WriteFile(filepath.Join(before, "scribbled"), []byte("dirty"), 0o644))
	check(t, os.Chtimes(filepath.Join(before, "scribbled"), time.Time{}, time.Now())) // the kernel's own clock is coarse
	after, release, err := m.Checkout(t.Context(), o.treeOf(second))
	check(t, err)
	defer release()
	for name, want := range contents(t, os.DirFS(after)) {
		old, _ := os.Stat(filepath.Join(before, name))
		now, _ := os.Stat(filepath.Join(after, name))
		if os.SameFile(old, now) != (name == "same") || want != o.git("show", second+":"+name) {
			t.Errorf("%s holds %q, and is shared: %v", name, want, os.SameFile(old, now))
		}
	}
}

func TestACheckoutThatFailsMidwayLeavesNothing(t *testing.T) {
	o := newOrigin(t)
	commit := o.grow("main", "", 1, func(int) files { return files{"a.tf": "a", strings.Repeat("z", 300): "too long for a disk"} })
	m := o.mirror(commit)
	for range 2 {
		_, _, err := m.Checkout(t.Context(), o.treeOf(commit))
		wantError(t, err, "file name too long")
	}
	if left := list(m.path("trees")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestUnsafeAndEnormousTreesAreRefused(t *testing.T) {
	o := newOrigin(t)
	blob := o.feed(strings.Repeat("x", 1<<20), "hash-object", "-w", "--stdin")
	mktree := func(format string, args ...any) string { return o.feed(fmt.Sprintf(format, args...), "mktree") }
	inner := mktree("100644 blob %s\tx\n", blob)
	enormous := inner
	for range 40 {
		enormous = mktree("040000 tree %s\ta\n040000 tree %[1]s\tb\n", enormous)
	}
	for tree, want := range map[string]string{
		mktree("040000 tree %s\t..\n", inner):                         "unsafe path",
		mktree("040000 tree %s\t.GIT\n", inner):                       "unsafe path",
		mktree("100644 blob %s\ta\n040000 tree %s\ta\n", blob, inner): "twice",
		enormous: "too large",
	} {
		local, err := Open(o.dir)
		check(t, err)
		_, err = readTree(t.Context(), local.git, tree)
		wantError(t, err, want)
	}
}
