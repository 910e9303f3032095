package providers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// CacheVariables make the tool take packages from a directory that FillCache filled, and download others into it.
func CacheVariables(dir string) []string {
	return []string{"TF_PLUGIN_CACHE_DIR=" + dir, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1"}
}

// FillCache links the store's packages into one job's plugin cache, and returns them. The tool still chooses the
// versions, and checks each package against the lock file. The requests name the root modules that it will be run in.
func (s *Store) FillCache(
	ctx context.Context, cache string, allow func(source string) error, requests ...Request,
) (offered []Provider, err error) {
	var locked []Provider
	for _, request := range requests {
		// The tool refuses a cached package whose checksum the lock file lacks, as one made on another platform does.
		// Had it downloaded the package, it would have added that checksum.
		locks, _ := readLocks(request.Dir) // the tool reports a faulty one, and what cannot be provided
		provided, _ := s.provideAll(ctx, request, wishes(nil, locks, request.OpenTofu))
		if locked = append(locked, provided...); locks.add(provided) {
			err = errors.Join(err, locks.write(request.Dir))
		}
	}
	offered = append(s.packages(allow), locked...)
	for _, provider := range offered {
		err = errors.Join(err, linkPackage(cache, ".", provider))
	}
	return offered, errors.Join(err, ctx.Err())
}

// packages lists the allowed packages in the store, the last fetched last.
func (s *Store) packages(allow func(source string) error) (all []Provider) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		for _, r := range slices.Backward(receiptsIn(filepath.Join(s.dir, entry.Name()))) {
			if provider, err := r.provider(); err == nil && (allow == nil || allow(r.Source) == nil) {
				all = append(all, provider)
			}
		}
	}
	return all
}
