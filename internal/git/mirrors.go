package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// Mirrors holds one Mirror for each repository.
type Mirrors struct {
	dir  string
	mu   sync.Mutex
	open map[string]*Mirror
}

// NewMirrors keeps its mirrors under a directory.
func NewMirrors(dir string) *Mirrors { return &Mirrors{dir: dir, open: map[string]*Mirror{}} }

// Of returns the mirror of the repository with that id.
func (m *Mirrors) Of(repo int64) *Mirror { return m.named(strconv.FormatInt(repo, 10)) }

// At returns the mirror of a repository that is known by its URL. Callers with other access must give other owners.
func (m *Mirrors) At(owner, url string) *Mirror {
	return m.named(fmt.Sprintf("%.16x", sha256.Sum256([]byte(owner+" "+url))))
}

func (m *Mirrors) named(name string) *Mirror {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open[name] == nil {
		m.open[name] = NewMirror(filepath.Join(m.dir, name))
	}
	return m.open[name]
}

// Clean cleans every mirror on the disk.
func (m *Mirrors) Clean(maxAge time.Duration) error {
	var failures []error
	for _, entry := range list(m.dir) {
		failures = append(failures, m.named(entry.Name()).Clean(maxAge))
	}
	return errors.Join(failures...)
}

// RemoveUnused deletes the mirrors that were not synced for maxAge, which must be longer than any job runs.
func (m *Mirrors) RemoveUnused(maxAge time.Duration) (err error) {
	for _, entry := range list(m.dir) {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > maxAge {
			err = errors.Join(err, os.RemoveAll(filepath.Join(m.dir, entry.Name())))
		}
	}
	return err
}

// Resolve fetches what it lacks, and returns the tree of head merged into base, or of base alone if head is empty.
func (m *Mirror) Resolve(ctx context.Context, remote Remote, base, head string) (string, error) {
	if head == "" {
		if err := m.Fetch(ctx, remote, base); err != nil {
			return "", err
		}
		return m.TreeOf(ctx, base)
	}
	if err := m.Fetch(ctx, remote, base, head); err != nil {
		return "", err
	}
	return m.Merge(ctx, base, head)
}
