package redisdb

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/store"
)

// KeptKey returns the store key in dir/store.key, which it generates the first time and keeps readable only by its owner.
func KeptKey(dir string) ([]byte, error) {
	dir, err := privateDir(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "store.key")
	if err = os.Chmod(path, 0o600); errors.Is(err, os.ErrNotExist) {
		err = generateKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("keep a store key: %w", err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the store key: %w", err)
	}
	keys, err := store.ParseKeys(string(text))
	if err != nil || len(keys) != 1 {
		return nil, fmt.Errorf("%s must hold one key of 64 hex digits; restore it from a backup, or set TERRACE_STORE_KEY", path)
	}
	return keys[0], nil
}

// generateKey links a finished file into place, so that a crash leaves no half key and a rival's key is never replaced.
func generateKey(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".store.key-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	key := make([]byte, store.KeySize)
	_, _ = rand.Read(key)
	_, err = fmt.Fprintln(file, hex.EncodeToString(key))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can sync a directory
		_ = dir.Close()
	}
	return nil
}
