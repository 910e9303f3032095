// Package workspace gives each job a real clone of its repository, at a path that is the same in every job on that
// state, and tells what the job changed there.
package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/keylock"
)

// The directories that a Manager keeps in the data directory.
const (
	workDir    = "work"
	locksDir   = "locks"
	idleDir    = "idle"
	lfsDir     = "lfs"
	erroredDir = "errored"

	lockPoll = 50 * time.Millisecond
)

// ErrYielded ends a job that has to give its place to an apply. It can be run again afterwards.
var ErrYielded = errors.New("an apply of the same state needs the directory")

// A Priority says who gives way when two jobs want one place.
type Priority int

// An apply makes any plan of its state stale, so the plan loses nothing by starting again after it.
const (
	Yielding Priority = iota
	Urgent
)

// A Manager hands out places. It is safe for concurrent use, and processes may share its directory.
type Manager struct {
	dir    string
	logger *slog.Logger
	taken  keylock.Locks
	yields sync.Map // place's name → context.CancelCauseFunc of the job that holds it
	idle   pool
}

// NewManager works in a data directory, which must be a real, absolute path.
func NewManager(dir string, logger *slog.Logger) (m *Manager, err error) {
	for _, name := range []string{workDir, locksDir, idleDir} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o700))
	}
	return &Manager{dir: dir, logger: logger, idle: pool{dir: filepath.Join(dir, idleDir)}}, err
}

// A Place is the directory of one state, held by one job.
type Place struct {
	Dir string

	manager *Manager
	release func()
}

func nameOf(key string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(key))) }

// TryAcquire is Acquire for a place that is free. Otherwise it returns none.
func (m *Manager) TryAcquire(ctx context.Context, state string, priority Priority) (context.Context, *Place, error) {
	name := nameOf(state)
	if yield, ok := m.yields.Load(name); ok && priority == Urgent {
		yield.(context.CancelCauseFunc)(ErrYielded)
	}
	unlock, err := m.tryLock(name)
	if unlock == nil {
		return ctx, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	if priority == Yielding {
		m.yields.Store(name, cancel)
	}
	release := func() {
		m.yields.Delete(name)
		cancel(nil)
		unlock()
	}
	return ctx, &Place{Dir: filepath.Join(m.dir, workDir, name), manager: m, release: release}, nil
}

// Acquire waits for a state's place. The context that it returns ends with ErrYielded if the job has to give way.
func (m *Manager) Acquire(ctx context.Context, state string, priority Priority) (context.Context, *Place, error) {
	// An apply asks more often, and so comes before the plans that wait with it.
	interval := map[Priority]time.Duration{Yielding: lockPoll, Urgent: lockPoll / 10}[priority]
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return ctx, nil, context.Cause(ctx)
		}
		if held, place, err := m.TryAcquire(ctx, state, priority); place != nil || err != nil {
			return held, place, err
		}
	}
}

// Release lets the next job have the place.
func (p *Place) Release() { p.release() }

// tryLock returns no function if a job of this process, or of another, holds the place.
func (m *Manager) tryLock(name string) (unlock func(), err error) {
	unlockHere, free := m.taken.TryLock(name)
	if !free {
		return nil, nil
	}
	lock := flock.New(filepath.Join(m.dir, locksDir, name))
	if free, err := lock.TryLock(); !free {
		unlockHere()
		return nil, err
	}
	return func() {
		_ = lock.Close() // closing the file frees the lock whatever else happens
		unlockHere()
	}, nil
}

// Clean removes what crashed jobs left, clones that wait in vain, and LFS files that were not fetched for maxAge.
// It never removes state that could not be saved.
func (m *Manager) Clean(maxAge time.Duration) error {
	entries, err := os.ReadDir(filepath.Join(m.dir, workDir))
	for _, entry := range entries {
		if unlock, _ := m.tryLock(entry.Name()); unlock != nil {
			err = errors.Join(err, m.clear(filepath.Join(m.dir, workDir, entry.Name())))
			unlock()
		}
	}
	return errors.Join(err, m.idle.expire(min(maxAge, idleLife)), removeOlder(filepath.Join(m.dir, lfsDir), maxAge))
}

// Close removes the clones that wait for a job.
func (m *Manager) Close() error { return m.idle.evict(func(int, *clone) bool { return true }) }

func removeOlder(dir string, maxAge time.Duration) (err error) {
	entries, _ := os.ReadDir(dir) // it may not exist
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > maxAge {
			err = errors.Join(err, removeAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// removeAll also removes directories that a program made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // the second try reports what remains
		}
		return nil
	})
	return os.RemoveAll(dir)
}
