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

type object = map[string]json.RawMessage

// A backendRecord is .terraform/terraform.tfstate, in which init notes the backend that it configured: the settings,
// and a hash of the block in the code. The parts that Terrace does not know are kept as they are.
type backendRecord struct {
	file, backend, config object
	kind                  string
}

func (r *run) backendFile() string { return path.Join(r.work, ".terraform/terraform.tfstate") }

// configuredBackend has no kind if init configured none.
func (r *run) configuredBackend() (record backendRecord) {
	text, err := pack.ReadFile(r.root, r.backendFile(), maxOutput)
	if err != nil || json.Unmarshal(text, &record.file) != nil || json.Unmarshal(record.file["backend"], &record.backend) != nil ||
		json.Unmarshal(record.backend["config"], &record.config) != nil || json.Unmarshal(record.backend["type"], &record.kind) != nil {
		return backendRecord{}
	}
	return record
}

// local reports whether the state stays on this machine.
func (b backendRecord) local() bool { return b.kind == "" || b.kind == "local" || b.kind == "inmem" }

// text returns a setting if it is a string.
func (b backendRecord) text(name string) (value string, ok bool) {
	var setting *string
	if json.Unmarshal(b.config[name], &setting) != nil || setting == nil {
		return "", false
	}
	return *setting, true
}

// backendSettings split what decides init's record in two. Units of one shape differ only in some strings.
type backendSettings struct {
	shape   string
	strings map[string]string
}

// backendSettings reports whether init would do nothing but write a record that follows from these.
func (r *run) backendSettings() (settings backendSettings, predictable bool) {
	unit, block := r.job.Unit, r.code.Backend
	_, noOldState := r.root.Lstat(path.Join(r.work, "terraform.tfstate")) // init would ask to migrate it
	if block == nil || block.Text == "" || block.Type == "local" || block.Type == "remote" || noOldState == nil ||
		unit.Terragrunt || r.job.workspace() != "" || len(r.grant.BeforeInit) > 0 {
		return settings, false
	}
	values := map[string]cty.Value{}
	for _, name := range unit.BackendFiles {
		fromFile, err := tfconfig.Values(r.root.FS(), path.Clean(name))
		if err != nil {
			return settings, false
		}
		maps.Copy(values, fromFile)
	}
	for name, text := range unit.BackendConfig {
		values[name] = cty.StringVal(text)
	}
	shape := sha256.New()
	fmt.Fprintf(shape, "%q %q %q %q %q", r.job.Repo, r.tool.Path, r.tool, block.Type, block.Text)
	settings.strings = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name]; {
		case !value.IsWhollyKnown():
			return settings, false
		case value.Type() == cty.String && value.AsString() != "true" && value.AsString() != "false":
			settings.strings[name] = value.AsString()
			fmt.Fprintf(shape, " %q", name)
		default:
			fmt.Fprintf(shape, " %q=%#v", name, value)
		}
	}
	settings.shape = string(shape.Sum(nil))
	return settings, true
}

// learn keeps the record of a real init, if it holds the unit's strings exactly as they were read here.
func (r *run) learn(settings backendSettings) {
	record := r.configuredBackend()
	for name, want := range settings.strings {
		if got, ok := record.text(name); !ok || got != want {
			return
		}
	}
	if !record.local() {
		r.backends.Add(settings.shape, record)
	}
}

// replay writes a learnt record with this unit's strings. Terraform checks the record's hash against the code.
func (r *run) replay(settings backendSettings) bool {
	record, ok := r.backends.Get(settings.shape)
	if !ok {
		return false
	}
	file, backend, config := maps.Clone(record.file), maps.Clone(record.backend), maps.Clone(record.config)
	for name, value := range settings.strings {
		config[name], _ = json.Marshal(value) // strings, and JSON that was read, always encode
	}
	backend["config"], _ = json.Marshal(config)
	file["backend"], _ = json.Marshal(backend)
	text, _ := json.Marshal(file)
	return r.root.WriteFile(r.backendFile(), text, 0o600) == nil
}
