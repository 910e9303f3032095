package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ID is equal for working trees whose copies are.
func (l *Local) ID() string { return l.Root() }

// Objects returns nothing: what runs in a copy of a working tree is the user's own, and is not contained.
func (l *Local) Objects() string { return "" }

// Origin returns nothing: submodules and LFS files are copied as the user has them.
func (l *Local) Origin() string { return "" }

// Clone makes dir a clone that holds a copy of the working tree, with the files that git ignores.
func (l *Local) Clone(ctx context.Context, dir string) error {
	git := l.git
	git.environ = append(slices.Clip(git.environ), "GIT_ALLOW_PROTOCOL=file")
	if _, err := git.run(ctx, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", ".", dir); err != nil {
		return err
	}
	origin, err := git.run(ctx, "config", "remote.origin.url")
	if err != nil && !saidNo(err) {
		return err
	}
	git.dir = dir
	if origin != "" {
		if _, err := git.run(ctx, "config", "--", "remote.origin.url", strings.TrimSpace(origin)); err != nil {
			return err
		}
	}
	if _, err := git.run(ctx, "read-tree", "HEAD"); err != nil {
		return err
	}
	return l.copyTo(ctx, dir)
}

// notCopied are git's own, and what running Terraform by hand leaves behind: gigabytes of providers, and no input.
var notCopied = []string{".git", ".terraform", ".terragrunt-cache"}

func (l *Local) copyTo(ctx context.Context, dir string) error {
	count := 0
	return fs.WalkDir(os.DirFS(l.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		// Terrace's own cache may be in the working tree, as in many CI systems.
		isLeftOut := slices.Contains(notCopied, filepath.Base(name)) || filepath.Join(l.Root(), name) == l.Cache
		switch count++; {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case count > MaxFiles:
			return fmt.Errorf("the working tree is %w: the limit is %d files, ignored ones included", ErrTooLarge, MaxFiles)
		case err != nil:
			return MarkUnavailable(filepath.Join(dir, name))
		case isLeftOut && entry.IsDir():
			return fs.SkipDir
		case isLeftOut || name == ".":
			return nil
		}
		return l.copyEntry(dir, name)
	})
}

// Restore copies files of the working tree again.
func (l *Local) Restore(_ context.Context, dir string, names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, l.copyEntry(dir, name))
	}
	return err
}

func (l *Local) copyEntry(dir, name string) error {
	from, to := filepath.Join(l.Root(), name), filepath.Join(dir, name)
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return MarkUnavailable(to)
	case info.IsDir():
		return os.Mkdir(to, info.Mode().Perm()|0o700)
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return MarkUnavailable(to)
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close())
}

// MarkUnavailable puts a link to itself in place of what could not be had. Opening that fails, and not as a missing
// file or an empty directory would, which Terraform might plan on.
func MarkUnavailable(name string) error {
	return errors.Join(os.RemoveAll(name), os.Symlink(filepath.Base(name), name))
}
