package changeset

import (
	"errors"
	"io/fs"
	"sync/atomic"

	"github.com/terrace/terrace/internal/git"
)

// watchedTree remembers when git itself fails to give a file. Discovery carries on past any file that it cannot read,
// and what it finds that way must not be kept.
type watchedTree struct {
	*git.Tree
	fault atomic.Pointer[error]
}

func (t *watchedTree) ReadFile(name string) ([]byte, error) {
	data, err := t.Tree.ReadFile(name)
	return data, t.watch(name, err)
}

func (t *watchedTree) Open(name string) (fs.File, error) {
	file, err := t.Tree.Open(name)
	return file, t.watch(name, err)
}

func (t *watchedTree) watch(name string, err error) error {
	unsupported := errors.Is(err, git.ErrTooLarge) || errors.Is(err, git.ErrLFS) || errors.Is(err, git.ErrSubmodule)
	if err == nil || unsupported {
		return err
	}
	if info, statErr := t.Stat(name); statErr == nil && info.Mode().IsRegular() {
		t.fault.Store(&err)
	}
	return err
}

func (t *watchedTree) err() error {
	if fault := t.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}
