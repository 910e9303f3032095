package runner

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/tfconfig"
)

// An initShape splits what decides init's result in two. Units with one key differ only in some of the backend's
// strings. For a unit with nothing to download, init is a third of the time, and writes just two files.
type initShape struct {
	key     string
	strings map[string]string
}

// An initResult is those two files, as a real init wrote them.
type initResult struct {
	backend  backendRecord
	manifest []byte // nil without modules
}

// initShape reports whether init would do nothing but write what follows from the shape.
func (r *run) initShape() (shape initShape, predictable bool) {
	unit, block := r.job.Unit, r.code.Root.Backend
	_, noOldState := r.space.Root.Lstat(path.Join(r.work, "terraform.tfstate")) // init would ask to migrate it
	isPlainBackend := block != nil && block.Text != "" && block.Type != "local" && block.Type != "remote"
	if !isPlainBackend || noOldState == nil || r.job.workspace() != "" || len(r.grant.BeforeInit) > 0 {
		return shape, false
	}
	values := map[string]cty.Value{}
	for _, name := range unit.BackendFiles {
		fromFile, err := tfconfig.Values(r.space.Root.FS(), path.Clean(name))
		if err != nil {
			return shape, false
		}
		maps.Copy(values, fromFile)
	}
	for name, text := range unit.BackendConfig {
		values[name] = cty.StringVal(text)
	}
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q %q %q %#v", r.job.Repo, r.tool.Path, r.tool, block.Type, block.Text, r.code.Calls)
	shape.strings = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name]; {
		case !value.IsWhollyKnown() || value.IsNull():
			return shape, false
		case value.Type() == cty.String && value.AsString() != "true" && value.AsString() != "false":
			shape.strings[name] = value.AsString()
			fmt.Fprintf(key, " %q", name)
		default:
			fmt.Fprintf(key, " %q=%#v", name, value)
		}
	}
	shape.key = string(key.Sum(nil))
	return shape, true
}

func (r *run) manifestFile() string { return path.Join(r.work, tfconfig.ManifestFile) }

// learnInit keeps the result of a real init, if it holds the unit's strings exactly as they were read here.
// None of the unit's code has run yet, so it cannot have shaped what other units get.
func (r *run) learnInit(shape initShape) {
	record := r.configuredBackend()
	for name, want := range shape.strings {
		if got, ok := record.text(name); !ok || got != want {
			return
		}
	}
	manifest, err := pack.ReadFile(r.space.Root, r.manifestFile(), maxOutput)
	if !record.local() && (err == nil || len(r.code.Calls) == 0) {
		r.inits.Add(shape.key, initResult{record, manifest})
	}
}

// replayInit writes a learnt result with this unit's strings. The tool checks both files against the code.
func (r *run) replayInit(shape initShape) bool {
	learnt, ok := r.inits.Get(shape.key)
	if !ok {
		return false
	}
	record := learnt.backend
	file, backend, config := maps.Clone(record.file), maps.Clone(record.backend), maps.Clone(record.config)
	for name, value := range shape.strings {
		config[name], _ = json.Marshal(value) // strings, and JSON that was read, always encode
	}
	backend["config"], _ = json.Marshal(config)
	file["backend"], _ = json.Marshal(backend)
	text, _ := json.Marshal(file)
	files := []pack.Entry{{Name: r.backendFile(), Mode: 0o600, Data: text}}
	if learnt.manifest != nil {
		files = append(files, pack.Entry{Name: r.manifestFile(), Mode: 0o644, Data: learnt.manifest})
	}
	return pack.Restore(r.space.Root, files...) == nil
}
