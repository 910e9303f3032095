// Package atomicfile writes files that no reader sees half of, and that only their owner can read.
// It never writes through a link that has the file's name.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Drafts is the pattern of the names that a crash can leave beside a file.
const Drafts = ".new-*"

// Replace puts a file in place of what is there. A power cut may leave it short.
func Replace(name string, data []byte) error { return write(name, data, false, os.Rename) }

// ReplaceSynced is Replace for a file that must be whole even after a power cut.
func ReplaceSynced(name string, data []byte) error { return write(name, data, true, os.Rename) }

// CreateSynced is like ReplaceSynced, but fails with os.ErrExist if the name is taken.
func CreateSynced(name string, data []byte) error { return write(name, data, true, os.Link) }

func write(name string, data []byte, sync bool, place func(draft, name string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(name), Drafts)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if _, err = draft.Write(data); err == nil && sync {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return place(draft.Name(), name)
}
