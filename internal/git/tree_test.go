package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

var pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("ab", 32) + "\nsize 12345\n"

func TestATreeIsAFileSystem(t *testing.T) {
	o := newOrigin(t)
	commit := o.commit(
		files{
			"a.tf":            "a",
			"a/b/c.tf":        "c",
			"a-b":             "sorts before a/",
			"odd \t\"\n é.tf": "odd",
			"run.sh":          "#!/bin/sh",
			"link":            "-> a/b/c.tf",
		},
	)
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
	const names = "envs/net/main.tf envs/up chain/main.tf root/root/envs/x dangling loop through slash chain envs/x/y"
	for name := range strings.FieldsSeq(names) {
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
		".gitattributes": "*.zip filter=lfs diff=lfs merge=lfs -text\n",
		"lambda.zip":     pointer,
		"main.tf":        "fine",
		"absolute":       "-> " + outside,
		"a/up":           "-> ../../git/HEAD",
		"a/root":         "-> ..",
		"sly":            "-> a/root/..",
		"alias":          "-> vendor/main.tf",
	})
	o.git("update-index", "--add", "--cacheinfo", "160000,"+first+",vendor")
	o.git("commit", "-q", "-m", "submodule")
	commit := o.git("rev-parse", "HEAD")
	tree := o.tree(commit)
	for name, want := range map[string]error{
		"lambda.zip": ErrLFS, "vendor": ErrSubmodule, "vendor/main.tf": ErrSubmodule, "alias": ErrSubmodule,
		"absolute": ErrOutside, "a/up": ErrOutside, "sly": ErrOutside,
	} {
		if _, err := tree.Open(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		// A clone has submodules and LFS files, and nothing outside itself.
		if err := tree.Check("main.tf", name); errors.Is(err, want) != errors.Is(want, ErrOutside) {
			t.Errorf("checking %s gave %v", name, err)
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
