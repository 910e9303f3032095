package tfconfig

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	// ModulesDir is where the tool installs a root module's remote modules, and ManifestFile where it lists them all.
	ModulesDir   = ".terraform/modules"
	ManifestFile = ModulesDir + "/modules.json"

	maxCalls = 20_000
	maxDepth = 64
)

// A Manifest is the tool's list of the modules that it installed.
type Manifest struct{ Modules []Record }

// A Record says where the tool put one call's module. Dir is from the root module.
type Record struct {
	Key, Source string
	Version     string `json:",omitempty"`
	Dir         string
}

// Remote reports whether the record stands for a downloaded package.
func (r Record) Remote() bool { return r.Key != "" && !(Call{Source: r.Source}).Local() }

// ReadManifest reads the manifest of the root module in dir, ordered by key. Without one, nothing is installed.
func ReadManifest(fsys fs.FS, dir string) (manifest Manifest, err error) {
	text, err := Usual.Read(fsys, path.Join(dir, ManifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest, nil
	} else if err != nil {
		return manifest, err
	}
	err = json.Unmarshal(text, &manifest)
	slices.SortFunc(manifest.Modules, func(a, b Record) int { return strings.Compare(a.Key, b.Key) })
	return manifest, err
}

// A Config is a root module with the modules that it calls, as far as they are on disk.
type Config struct {
	Root    *Module
	Modules []*Module       // each directory's once, the root's included
	Dirs    []string        // of those
	Calls   map[string]Call // by key, such as "app.database"

	// Complete means that every call leads to a module that could be parsed. Only the tool can fetch a remote one,
	// work out a computed source, or say where a link leads.
	Complete bool
}

// Any reports whether something holds for one of the modules.
func (c Config) Any(holds func(*Module) bool) bool { return slices.ContainsFunc(c.Modules, holds) }

// ReadsData reports whether the code has a data source that reads anything but outputs.
func (c Config) ReadsData() bool { return c.Any(func(m *Module) bool { return m.readsData }) }

// LoadConfig reads the root module in dir, and follows its calls.
func LoadConfig(fsys fs.FS, dir string, tofu bool) Config {
	manifest, _ := ReadManifest(fsys, dir) // without it, the config comes out incomplete
	w := walker{fsys: fsys, tofu: tofu, loaded: map[string]*Module{}, installed: map[string]string{}}
	for _, record := range manifest.Modules {
		w.installed[record.Key] = path.Join(dir, record.Dir)
	}
	w.Calls, w.Complete = map[string]Call{}, true
	w.Root = w.walk("", path.Clean(dir))
	return w.Config
}

type walker struct {
	Config
	fsys      fs.FS
	tofu      bool
	loaded    map[string]*Module // by directory
	installed map[string]string  // directories, by key
}

func (w *walker) walk(key, dir string) *Module {
	module := w.load(dir)
	for _, name := range slices.Sorted(maps.Keys(module.Calls)) {
		if len(w.Calls) >= maxCalls || strings.Count(key, ".") >= maxDepth {
			w.Complete = false
			break
		}
		call, child := module.Calls[name], strings.TrimPrefix(key+"."+name, ".")
		w.Calls[child] = call
		if childDir, found := w.find(child, dir, call); found {
			w.walk(child, childDir)
		} else {
			w.Complete = false
		}
	}
	return module
}

func (w *walker) load(dir string) *Module {
	if w.loaded[dir] == nil {
		module, err := Load(w.fsys, dir, w.tofu)
		w.loaded[dir], w.Modules, w.Dirs = &module, append(w.Modules, &module), append(w.Dirs, dir)
		w.Complete = w.Complete && err == nil && !module.Broken
	}
	return w.loaded[dir]
}

func (w *walker) find(key, parentDir string, call Call) (dir string, found bool) {
	if dir, found = w.installed[key]; found {
		return dir, true
	}
	dir = path.Join(parentDir, call.Source)
	return dir, call.Local() && !call.Computed && (w.loaded[dir] != nil || w.isPlainDirectory(dir))
}

// isPlainDirectory reports whether a directory is reached without a link.
func (w *walker) isPlainDirectory(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := fs.Lstat(w.fsys, dir); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}
