// Package modules installs the modules that a unit calls, so that init has nothing to fetch.
//
// Terraform does the fetching, but in an empty directory that holds only the call's source and version. No code from
// a pull request is near the token there, and none can change what others are served. A pinned module is kept on
// the worker; one that floats is kept with the pull request, so that all its units get the same.
package modules

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/atomicfile"
	"github.com/terrace/terrace/internal/keylock"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/tfconfig"
)

// fetchedKey is the name of the one call in the directory where a module is fetched.
const fetchedKey = "m"

// Cache keeps pinned modules, each as an archive that jobs cannot reach. It is safe for concurrent use.
type Cache struct {
	dir      string
	fetching keylock.Locks
}

// NewCache opens the cache in dir.
func NewCache(dir string) (*Cache, error) { return &Cache{dir: dir}, os.MkdirAll(dir, 0o700) }

// Origin says on whose behalf modules are fetched.
type Origin struct {
	Repository string // nothing is shared between repositories, since their access differs
	Tofu       bool
	Pins       providers.Pins // may be nil
	Allow      func(source string) error
	Get        func(ctx context.Context, dir string) error // runs "get" in dir, able to write only there
}

// Clean removes what was fetched more than maxAge ago.
func (c *Cache) Clean(maxAge time.Duration) error {
	entries, err := os.ReadDir(c.dir)
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > maxAge {
			err = errors.Join(err, os.RemoveAll(filepath.Join(c.dir, entry.Name())))
		}
	}
	return err
}

// A module is a remote call with all that it calls in turn, as Terraform laid them out in .terraform/modules.
type module struct {
	records []record
	files   []pack.Entry
}

func (c *Cache) module(ctx context.Context, origin Origin, call tfconfig.Call) (module, error) {
	if err := origin.Allow(call.Source); err != nil {
		return module{}, err
	}
	archive, err := c.archive(ctx, origin, call)
	if err != nil {
		return module{}, err
	}
	entries, err := pack.Decode(archive)
	if err != nil || len(entries) == 0 {
		return module{}, errors.Join(errors.New("the kept copy of a module is damaged"), err)
	}
	fetched := module{files: entries[1:]}
	if err := json.Unmarshal(entries[0].Data, &fetched.records); err != nil {
		return module{}, err
	}
	return fetched, check(fetched.records, origin.Allow)
}

func (c *Cache) archive(ctx context.Context, origin Origin, call tfconfig.Call) ([]byte, error) {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %v %q %q", origin.Repository, origin.Tofu, call.Source, call.Version)))
	unlock, err := c.fetching.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if archive, err := os.ReadFile(filepath.Join(c.dir, key)); err == nil {
		return archive, nil
	}
	if origin.Pins != nil {
		if archive, found, err := origin.Pins.Get(ctx, "module "+key); found || err != nil {
			return archive, err
		}
	}
	scratch, err := os.MkdirTemp(c.dir, "fetch-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	archive, pinned, err := fetch(ctx, origin, call, scratch)
	switch {
	case err != nil:
		return nil, err
	case pinned:
		return archive, atomicfile.ReplaceSynced(filepath.Join(c.dir, key), archive)
	case origin.Pins != nil:
		return origin.Pins.Keep(ctx, "module "+key, archive)
	}
	return archive, nil
}

func fetch(ctx context.Context, origin Origin, call tfconfig.Call, scratch string) (archive []byte, pinned bool, err error) {
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return nil, false, err
	}
	defer root.Close()
	block := map[string]string{"source": call.Source}
	if call.Version != "" {
		block["version"] = call.Version
	}
	code, _ := json.Marshal(map[string]map[string]map[string]string{"module": {fetchedKey: block}}) // strings always encode
	if err := root.WriteFile("main.tf.json", code, 0o600); err != nil {
		return nil, false, err
	}
	// Some versions fail after fetching, because the bare call passes no providers. What counts is that all is there.
	getErr := origin.Get(ctx, scratch)
	records, err := readManifest(root, ".")
	pinned, whole := inspect(root.FS(), records, origin.Tofu)
	if getErr != nil && (!whole || ctx.Err() != nil) {
		return nil, false, getErr
	}
	if err != nil {
		return nil, false, err
	}
	files, err := installedFiles(root, ".")
	if err != nil {
		return nil, false, err
	}
	manifest, _ := json.Marshal(records)
	archive, err = pack.Encode(append([]pack.Entry{{Name: manifestName, Data: manifest}}, files...))
	return archive, pinned, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// inspect reports whether every remote call among the records is pinned, and whether every call is installed.
func inspect(fsys fs.FS, records []record, tofu bool) (pinned, whole bool) {
	pinned = true
	for _, parent := range records {
		code, err := tfconfig.Load(fsys, parent.Dir, tofu)
		if err != nil || code.Broken {
			return false, false
		}
		for name, call := range code.Calls {
			if !slices.ContainsFunc(records, func(r record) bool { return r.Key == childKey(parent.Key, name) }) {
				return false, false
			}
			pinned = pinned && (call.Local() || isPinned(call))
		}
	}
	return pinned, len(records) > 0
}

var (
	exactVersion = regexp.MustCompile(`^\s*=?\s*v?\d+\.\d+\.\d+(-[\w.-]+)?\s*$`)
	fixedRef     = regexp.MustCompile(`^([0-9a-f]{40,64}|v?\d+\.\d+\.\d+(-[\w.]+)?|.+[/_-]v\d+\.\d+\.\d+)$`)
)

// isPinned holds for an exact version, a commit, a tag named like a full version, and a checksum.
func isPinned(call tfconfig.Call) bool {
	_, text, _ := strings.Cut(call.Source, "?")
	query, _ := url.ParseQuery(text) // what cannot be parsed pins nothing
	return exactVersion.MatchString(call.Version) || fixedRef.MatchString(query.Get("ref")) || query.Has("checksum")
}

// installedFiles reads the packages under a root module's .terraform/modules, without git's own files.
func installedFiles(root *os.Root, dir string) ([]pack.Entry, error) {
	installed, err := root.OpenRoot(path.Join(dir, modulesDir))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer installed.Close()
	var names []string
	err = fs.WalkDir(installed.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case name != "." && name != manifestName && entry.Name() != ".git":
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return pack.Collect(installed, names)
}
