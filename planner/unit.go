// Package planner reads a repository's tree and finds its units, what each of them reads, and their order.
// It runs nothing and touches nothing but the [fs.FS] it is given.
package planner

import "github.com/terrace/terrace/planner/internal/stage"

// Shared is the environment of layers that have none. It stands outside the promotion order.
const Shared = stage.Shared

// A Unit is one state: a directory with its backend config, var files and workspace.
type Unit struct {
	ID          string `json:"id"`  // unique, short and stable, like "billing@prod" or "billing@weu-prod"
	Dir         string `json:"dir"` // from the repository's root; "." for the root
	Layer       string `json:"layer"`
	Environment string `json:"environment"`
	Label       string `json:"label"` // the repository's own spelling of the environment; empty if none
	Region      string `json:"region,omitempty"`

	BackendFiles  []string          `json:"backend_files,omitempty"` // from the repository's root, in order
	VarFiles      []string          `json:"var_files,omitempty"`     // likewise; without those Terraform loads itself
	BackendConfig map[string]string `json:"backend_config,omitempty"`
	Vars          map[string]string `json:"vars,omitempty"`
	Workspace     string            `json:"workspace,omitempty"`
	Tool          Tool              `json:"tool,omitzero"`
	Terragrunt    bool              `json:"terragrunt,omitempty"`
	Stacks        []string          `json:"stacks,omitempty"` // the Terragrunt stacks to generate first
	Parallelism   int               `json:"parallelism,omitempty"`

	State      string `json:"state,omitempty"`       // canonical address, without credentials; empty if unknown
	LocalState bool   `json:"local_state,omitempty"` // the state would stay on the worker's disk
	Dormant    bool   `json:"dormant,omitempty"`     // never deployed: listed, and blocks nothing
	Existing   bool   `json:"existing,omitempty"`    // it is on the default branch; set by package changeset
	Problem    string `json:"problem"`               // why it cannot be planned as it is
	Lacks      Lacks  `json:"lacks,omitzero"`

	DependsOn []string   `json:"depends_on"`
	Reads     []Read     `json:"reads,omitempty"`
	Modules   []Module   `json:"modules,omitempty"`
	Providers []Provider `json:"providers,omitempty"`
}

// Lacks is the part of a unit's problem that settings in terrace.yaml would settle.
type Lacks struct {
	Backend   []string `json:"backend,omitempty"` // settings
	Workspace bool     `json:"workspace,omitempty"`
	Vars      []string `json:"vars,omitempty"`
	Files     []string `json:"files,omitempty"` // var files that links lead to, and that are not committed
}

// Tool is the binary that a unit asks for.
type Tool struct {
	Name       string `json:"name,omitempty"`       // "terraform", "tofu", or empty for no preference
	Version    string `json:"version,omitempty"`    // an exact pin
	Constraint string `json:"constraint,omitempty"` // every required_version that applies, joined by commas
}

// A Read is a unit's use of another unit's state.
type Read struct {
	Upstream string   `json:"upstream"`
	Dir      string   `json:"dir,omitempty"` // the upstream's, if a Terragrunt dependency names it
	Outputs  []string `json:"outputs,omitempty"`
	All      bool     `json:"all,omitempty"`      // it uses the whole outputs object, or which outputs is unknown
	Declared bool     `json:"declared,omitempty"` // terrace.yaml or a Terragrunt dependencies block asks for the order
	Mocked   bool     `json:"mocked,omitempty"`   // a Terragrunt dependency with mock_outputs
}

// A Module is a call of a remote module, at any depth of local modules.
type Module struct {
	Address string `json:"address"`
	Source  string `json:"source"`            // without its ref
	Version string `json:"version,omitempty"` // the version constraint or the ref
}

// A Provider is one that a unit requires or locks.
type Provider struct {
	Source     string `json:"source"` // "namespace/type"
	Constraint string `json:"constraint,omitempty"`
	Locked     string `json:"locked,omitempty"`
}

// A Change is a unit that has to be planned, and why.
type Change struct {
	Unit    Unit     `json:"unit"`
	Added   bool     `json:"added,omitempty"`
	Removed bool     `json:"removed,omitempty"` // set by package changeset
	Reasons []Reason `json:"reasons"`
	Former  *Unit    `json:"-"` // the same unit in the base tree, if both trees have it; set by Compare
}

// Files returns the file of each reason.
func (c Change) Files() (files []string) {
	for _, reason := range c.Reasons {
		files = append(files, reason.File)
	}
	return files
}

// A Reason is a changed file, and the local modules through which a unit reaches it.
type Reason struct {
	File string   `json:"file"`
	Via  []string `json:"via,omitempty"`
}
