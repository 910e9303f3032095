package modules

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/tfconfig"
)

const (
	modulesDir   = ".terraform/modules"
	manifestName = "modules.json"

	maxCalls    = 20_000
	maxDepth    = 64
	maxLinks    = 40
	maxManifest = 16 << 20
)

// A record is a line of Terraform's modules.json. Dir is from the root module.
type record struct {
	Key, Source string
	Version     string `json:",omitempty"`
	Dir         string
}

type manifest struct{ Modules []record }

func childKey(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

// Installed is what Install learnt.
type Installed struct {
	Complete bool // if not, the code computes a source or is faulty, and Terraform has to get the rest or say why not
	Anchored bool // some module may use its own absolute path
}

// Install does for the root module in dir what "terraform get" would.
func (c *Cache) Install(ctx context.Context, origin Origin, root *os.Root, dir string) (Installed, error) {
	in := installer{Installed: Installed{Complete: true}, cache: c, origin: origin, root: root, dir: dir, code: map[string]tfconfig.Module{}}
	if err := in.walk(ctx, record{Dir: "."}); err != nil {
		return Installed{}, err
	}
	if len(in.records) == 1 {
		return in.Installed, nil
	}
	text, _ := json.Marshal(manifest{in.records}) // strings always encode
	return in.Installed, pack.Restore(root, pack.Entry{Name: path.Join(dir, modulesDir, manifestName), Mode: 0o644, Data: text})
}

// Download returns the package of one source, for a tool that wants it as its root module.
func (c *Cache) Download(ctx context.Context, origin Origin, call tfconfig.Call) ([]pack.Entry, error) {
	fetched, err := c.module(ctx, origin, call)
	var files []pack.Entry
	for _, file := range fetched.files {
		if name, ok := strings.CutPrefix(file.Name, fetchedKey+"/"); ok {
			files = append(files, pack.Entry{Name: name, Mode: file.Mode, Data: file.Data})
		}
	}
	return files, err
}

type installer struct {
	Installed
	cache   *Cache
	origin  Origin
	root    *os.Root
	dir     string
	records []record
	code    map[string]tfconfig.Module // by directory
}

func (in *installer) load(dir string) tfconfig.Module {
	code, ok := in.code[dir]
	if !ok {
		var err error
		code, err = tfconfig.Load(in.root.FS(), path.Join(in.dir, dir), in.origin.Tofu)
		in.code[dir] = code
		in.Complete = in.Complete && err == nil && !code.Broken
		in.Anchored = in.Anchored || code.Anchored
	}
	return code
}

func (in *installer) walk(ctx context.Context, parent record) error {
	if len(in.records) >= maxCalls || strings.Count(parent.Key, ".") >= maxDepth {
		return fmt.Errorf("modules call each other more than %d deep or %d times; look for a cycle at %s", maxDepth, maxCalls, parent.Source)
	}
	in.records = append(in.records, parent)
	calls := in.load(parent.Dir).Calls
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		var err error
		switch call, key := calls[name], childKey(parent.Key, name); {
		case call.Computed || call.Source == "" || strings.ContainsAny(name, `./\`) || name == "":
			in.Complete = false
		case call.Local():
			err = in.addLocal(ctx, key, parent.Dir, call)
		default:
			err = in.addRemote(ctx, key, call)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *installer) addLocal(ctx context.Context, key, parentDir string, call tfconfig.Call) error {
	source := path.Clean(strings.ReplaceAll(call.Source, `\`, "/"))
	dir := in.resolve(path.Join(parentDir, source))
	if !in.isDir(dir) { // Terraform reports it, with the file and line
		in.Complete = false
		return nil
	}
	switch { // as Terraform spells it
	case source == "." || source == "..":
		source += "/"
	case !strings.HasPrefix(source, "../"):
		source = "./" + source
	}
	return in.walk(ctx, record{Key: key, Source: source, Dir: dir})
}

func (in *installer) isDir(dir string) bool {
	info, err := in.root.Stat(path.Join(in.dir, dir))
	return err == nil && info.IsDir()
}

// resolve follows the links in a path from the root module and keeps it relative, as Terraform does for path.module.
func (in *installer) resolve(dir string) string {
	resolved, rest := ".", strings.Split(dir, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		if target, err := in.root.Readlink(path.Join(in.dir, next)); err == nil && !path.IsAbs(target) && links < maxLinks {
			rest, links = append(strings.Split(target, "/"), rest[1:]...), links+1
		} else {
			resolved, rest = next, rest[1:]
		}
	}
	return resolved
}

// addRemote gives the job its own copy, since code may write beside itself.
func (in *installer) addRemote(ctx context.Context, key string, call tfconfig.Call) error {
	fetched, err := in.cache.module(ctx, in.origin, call)
	if err != nil {
		return fmt.Errorf("module %s: %w", key, err)
	}
	rename := func(name string) string { return key + strings.TrimPrefix(name, fetchedKey) }
	for _, file := range fetched.files {
		file.Name = path.Join(in.dir, modulesDir, rename(file.Name))
		if err := pack.Restore(in.root, file); err != nil {
			return err
		}
	}
	for _, r := range fetched.records {
		if r.Key == "" {
			continue
		}
		r.Key, r.Dir = rename(r.Key), path.Join(modulesDir, rename(strings.TrimPrefix(r.Dir, modulesDir+"/")))
		in.records = append(in.records, r)
		in.load(r.Dir)
	}
	return nil
}

func readManifest(root *os.Root, dir string) ([]record, error) {
	text, err := pack.ReadFile(root, path.Join(dir, modulesDir, manifestName), maxManifest)
	if err != nil {
		return nil, err
	}
	var read manifest
	err = json.Unmarshal(text, &read)
	slices.SortFunc(read.Modules, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
	return read.Modules, err
}

func check(records []record, allow func(source string) error) error {
	for _, r := range records {
		if r.Key != "" && !(tfconfig.Call{Source: r.Source}).Local() {
			if err := allow(r.Source); err != nil {
				return err
			}
		}
	}
	return nil
}

// Verify checks the sources of all that is installed for the root module in dir, whoever installed it, and returns
// a hash of the remote modules' files.
func Verify(root *os.Root, dir string, allow func(source string) error) (digest []byte, err error) {
	records, err := readManifest(root, dir)
	if ignoreMissing(err) != nil {
		return nil, err
	}
	if err := check(records, allow); err != nil {
		return nil, err
	}
	files, err := installedFiles(root, dir)
	return Digest(files), err
}

// Digest hashes files as git would tell them apart.
func Digest(files []pack.Entry) []byte {
	hash := sha256.New()
	for _, file := range files {
		fmt.Fprintf(hash, "%q %d %d\n", file.Name, file.Mode&(fs.ModeType|0o100), len(file.Data))
		hash.Write(file.Data)
	}
	return hash.Sum(nil)
}
