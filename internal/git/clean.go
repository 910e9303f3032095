package git

import (
	"context"
	"errors"
	"os"
	"time"
)

// maxPacks counts the files of packs, of which each fetch adds two or three. Every command opens them all.
var maxPacks = 100

// Clean removes the commits that nobody has used for maxAge, and repacks when fetches have piled up.
func (m *Mirror) Clean(maxAge time.Duration) error {
	if _, err := os.Stat(m.path("git")); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	unused := func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && time.Since(info.ModTime()) >= maxAge
	}
	ctx := context.Background()
	return m.exclusively(ctx, func() error { return m.collect(ctx, unused) })
}

func (m *Mirror) collect(ctx context.Context, unused func(os.DirEntry) bool) error {
	m.sweep()
	for _, entry := range list(m.path("git", "refs", "heads")) {
		if !unused(entry) {
			continue
		}
		if err := os.Remove(m.refFile(entry.Name())); err != nil {
			return err
		}
	}
	if len(list(m.path("git", "objects", "pack"))) < maxPacks {
		return nil
	}
	// No ref holds a merge's tree. Forgetting them has each made again when it is next asked for, and a day's grace
	// covers those in use.
	m.trees.Purge()
	_, err := m.git.run(ctx, "gc", "--quiet", "--force", "--prune=1.day.ago")
	return err
}
