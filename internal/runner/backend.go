package runner

import (
	"encoding/json"
	"errors"
	"path"

	"github.com/terrace/terrace/internal/runner/pack"
)

var (
	errLocalState = errors.New("the unit's state would stay on the worker's disk and be lost; give it a remote backend")
	errRemoteRuns = errors.New("runs on HCP Terraform or Terraform Enterprise leave no plan that Terrace can save; " +
		"set the workspace's execution mode to local")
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
	text, err := pack.ReadFile(r.space.Root, r.backendFile(), maxOutput)
	err = errors.Join(err, json.Unmarshal(text, &record.file))
	err = errors.Join(err, json.Unmarshal(record.file["backend"], &record.backend))
	err = errors.Join(err, json.Unmarshal(record.backend["config"], &record.config))
	if errors.Join(err, json.Unmarshal(record.backend["type"], &record.kind)) != nil {
		return backendRecord{}
	}
	return record
}

// local reports whether the state stays on this machine.
func (b backendRecord) local() bool { return b.kind == "" || b.kind == "local" || b.kind == "inmem" }

// mayRunRemotely reports whether the backend is one that can make plans on its own machines.
func (b backendRecord) mayRunRemotely() bool { return b.kind == "cloud" || b.kind == "remote" }

// text returns a setting if it is a string.
func (b backendRecord) text(name string) (value string, ok bool) {
	var setting *string
	if json.Unmarshal(b.config[name], &setting) != nil || setting == nil {
		return "", false
	}
	return *setting, true
}
