package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Checkout returns a directory with the files of a tree. It is written once and shared, so nothing may change it.
// Clean leaves it alone until release is called. Submodules, files in LFS and links out of the tree cannot be opened.
func (m *Mirror) Checkout(ctx context.Context, tree string) (dir string, release func(), err error) {
	if err := checkIDs(tree); err != nil {
		return "", nil, err
	}
	inUse := m.useLock(tree)
	if _, err := inUse.TryRLockContext(ctx, lockPoll); err != nil {
		return "", nil, fmt.Errorf("check out tree %s: %w", tree, err)
	}
	dir = m.path("trees", tree)
	touch := func() error { return os.Chtimes(dir, time.Time{}, time.Now()) }
	release = func() { _, _ = touch(), inUse.Close() }
	if _, whole := m.whole.Load(tree); whole && touch() == nil {
		return dir, release, nil
	}
	// Others may wait for the same tree, so one caller's leaving does not stop the writing.
	outcome := m.writing.DoChan(tree, func() (any, error) { return nil, m.checkout(context.WithoutCancel(ctx), tree) })
	select {
	case result := <-outcome:
		err = result.Err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		return "", nil, fmt.Errorf("check out tree %s: %w", tree, err)
	}
	return dir, release, nil
}

// useLock is held shared by a checkout's users. Trees share 256 lock files, which therefore need no cleaning.
func (m *Mirror) useLock(tree string) *flock.Flock { return flock.New(m.path("locks", tree[:2])) }

// checkout writes under another name first, so that a crash or a full disk leaves no part of a tree under its id.
// A power cut can still lose what was not synced, so one that an earlier process wrote is verified.
func (m *Mirror) checkout(ctx context.Context, id string) error {
	tree, err := m.Tree(ctx, id)
	if err != nil {
		return err
	}
	defer tree.Close()
	dir := m.path("trees", id)
	if _, err := os.Lstat(dir); err == nil {
		if tree.isIn(dir) {
			m.whole.Store(id, true)
			return nil
		}
		if err := m.discard(id); err != nil {
			return err
		}
	}
	draft, err := m.draft(id)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := errors.Join(tree.writeTo(ctx, draft, m.latest.Load()), os.Chmod(draft, modeDir.Perm())); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil && !tree.isIn(dir) { // another process may have been quicker
		return err
	}
	m.whole.Store(id, true)
	m.latest.Store(&written{tree.nodes, dir, time.Now()})
	return nil
}

func (m *Mirror) draft(tree string) (string, error) {
	if err := os.MkdirAll(m.path("trees"), 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(m.path("trees"), tree+".part")
}

// discard takes a checkout's name away at once, and then its files.
func (m *Mirror) discard(name string) error {
	m.whole.Delete(name)
	if latest := m.latest.Load(); latest != nil && latest.dir == m.path("trees", name) {
		m.latest.Store(nil)
	}
	draft, err := m.draft(name[:2])
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(m.path("trees", name), draft+"/old"), os.RemoveAll(draft))
}
