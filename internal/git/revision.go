package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Target names what to check out.
type Target struct {
	Base, Head         string // commits; without Head, Base alone is meant
	Branch, BaseBranch string
}

// A Revision is a Target that a mirror can make clones of.
type Revision struct {
	Tree string

	mirror *Mirror
	url    string
	branch string
	commit string
	refs   Refs
}

// Revision fetches a target with all its history, and the repository's branches and tags.
// Its commit is the head itself, unless the base has changes to merge in.
func (m *Mirror) Revision(ctx context.Context, remote Remote, target Target) (*Revision, error) {
	tree, err := m.Resolve(ctx, remote, target.Base, target.Head)
	if err != nil {
		return nil, err
	}
	refs, err := m.Sync(ctx, remote, target.Base+target.Head)
	if err != nil {
		return nil, err
	}
	commit, err := m.commitOf(ctx, target, tree)
	if err != nil {
		return nil, err
	}
	refs.Default = cmp.Or(target.BaseBranch, "main")
	branch := cmp.Or(target.Branch, refs.Default)
	refs = refs.With(refs.Default, target.Base).With(branch, commit)
	return &Revision{Tree: tree, mirror: m, url: remote.URL, branch: branch, commit: commit, refs: refs}, nil
}

// commitOf gives a merge the head's author and time, so that every worker makes the same commit.
func (m *Mirror) commitOf(ctx context.Context, target Target, tree string) (string, error) {
	head := cmp.Or(target.Head, target.Base)
	if own, err := m.TreeOf(ctx, head); err != nil || own == tree {
		return head, err
	}
	key := "commit " + target.Base + " " + head
	if commit, ok := m.trees.Get(key); ok {
		return commit, nil
	}
	text, err := m.git.run(ctx, "cat-file", "commit", head)
	if err != nil {
		return "", err
	}
	merge := fmt.Sprintf("tree %s\nparent %s\nparent %s\n", tree, head, target.Base)
	headers, _, _ := strings.Cut(text, "\n\n")
	for line := range strings.SplitSeq(headers, "\n") {
		if strings.HasPrefix(line, "author ") || strings.HasPrefix(line, "committer ") {
			merge += line + "\n"
		}
	}
	cmd := m.git.command(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
	cmd.Stdin = strings.NewReader(merge + "\nMerge the base branch\n")
	commit, err := output(ctx, cmd)
	if commit = strings.TrimSpace(commit); err == nil {
		m.trees.Add(key, commit)
	}
	return commit, err
}

// ID is equal for revisions whose clones are.
func (r *Revision) ID() string { return r.url + " " + r.branch + " " + r.commit }

// Objects returns the directory that a clone borrows its objects from.
func (r *Revision) Objects() string { return r.mirror.Objects() }

// Origin returns the URL that submodules and LFS files are fetched relative to.
func (r *Revision) Origin() string { return r.url }

// Clone makes a clone in dir, which must not exist.
func (r *Revision) Clone(ctx context.Context, dir string) error {
	view, err := os.MkdirTemp("", "terrace-view-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(view)
	if err := r.mirror.WriteView(view, r.refs); err != nil {
		return err
	}
	git := r.in(filepath.Dir(dir)).with(setting{"protocol.file.allow", "always"})
	clone := []string{"clone", "--quiet", "--local", "--template=", "--branch=" + r.branch, "--", view, dir}
	if _, err := git.run(ctx, clone...); err != nil {
		return err
	}
	if _, err := r.in(dir).run(ctx, "config", "remote.origin.url", r.url); err != nil {
		return err
	}
	return ignoreUmask(dir, ".")
}

// Restore puts files of a clone back as they were.
func (r *Revision) Restore(ctx context.Context, dir string, names []string) error {
	cmd := r.in(dir).command(ctx, "checkout-index", "--force", "--index", "-z", "--stdin")
	cmd.Stdin = strings.NewReader(strings.Join(names, "\x00"))
	if _, err := output(ctx, cmd); err != nil {
		return err
	}
	return ignoreUmask(dir, names...)
}

// in returns the mirror's git, which reads no configuration of this machine, for another repository.
func (r *Revision) in(dir string) runner {
	namesMirror := func(variable string) bool { return strings.HasPrefix(variable, "GIT_DIR=") }
	return runner{dir: dir, environ: slices.DeleteFunc(slices.Clone(r.mirror.git.environ), namesMirror)}
}

// ignoreUmask gives files the usual modes on every worker, since archives that Terraform builds record them.
func ignoreUmask(dir string, names ...string) (err error) {
	if config, err := os.Stat(filepath.Join(dir, ".git", "config")); err != nil || config.Mode() == modeFile {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(dir, name), setUsualMode))
	}
	return err
}

func setUsualMode(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil || entry.Type() == fs.ModeSymlink:
		return err
	case entry.Name() == ".git":
		return fs.SkipDir
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if info.Mode()&0o100 != 0 {
		return os.Chmod(name, modeExecutable)
	}
	return os.Chmod(name, modeFile)
}
