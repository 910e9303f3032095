package summarizer

import (
	"encoding/json"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// Report is plain data, in the order it should be shown. Its text is untrusted unless a field says otherwise.
type Report struct {
	Title        string               `json:"title"`
	Counts       Counts               `json:"counts"`
	Planning     int                  `json:"planning,omitempty"`     // units whose plan is not in yet
	EmptyStates  *Scope               `json:"empty_states,omitempty"` // not new, yet would create everything
	Chains       []Link               `json:"chains,omitempty"`       // what follows from what, across layers
	Risks        []Group              `json:"risks,omitempty"`        // gravest first
	Outside      []Group              `json:"outside,omitempty"`      // risks that arose outside Terraform
	Failures     []Remark             `json:"failures,omitempty"`
	Remarks      []Remark             `json:"remarks,omitempty"` // warnings, and units that wait or are set aside
	Environments []EnvironmentSummary `json:"environments"`
	Columns      []string             `json:"columns,omitempty"` // each cell's environment; none if one cell sums all
	Layers       []LayerRow           `json:"layers,omitempty"`
	Differences  []Difference         `json:"differences,omitempty"`
	Changes      []Group              `json:"changes,omitempty"` // updates and provider actions, widest first
	Creates      []Group              `json:"creates,omitempty"`
	Inventory    []Tally              `json:"inventory,omitempty"`   // every create, by module and type
	Bookkeeping  []Group              `json:"bookkeeping,omitempty"` // forgets, imports, moves, and what is left for later
	Outputs      []Group              `json:"outputs,omitempty"`
	Reverts      []Group              `json:"reverts,omitempty"` // changes that undo something done outside Terraform
	Drift        []Remark             `json:"drift,omitempty"`   // what was done outside Terraform and feeds a change
	Noise        []Group              `json:"noise,omitempty"`   // known noise, and diffs that came back after an apply
	Versions     []Bump               `json:"versions,omitempty"`
	Overlaps     []Overlap            `json:"overlaps,omitempty"`
	Push         *Push                `json:"push,omitempty"`
	Notices      []string             `json:"notices,omitempty"` // trusted Markdown
	Units        []UnitSummary        `json:"units"`             // in the order given
	URL          string               `json:"url,omitempty"`
	Commit       string               `json:"commit,omitempty"`

	dangers func() []Danger
}

// UnitSummary is a unit with its counts.
type UnitSummary struct {
	Unit
	Counts     Counts `json:"counts"`
	HasChanges bool   `json:"has_changes"`
}

// EnvironmentSummary is a row of the table of environments.
type EnvironmentSummary struct {
	Environment
	Layers int  `json:"layers"`
	Cell   Cell `json:"summary"`
}

// Cell sums up some units.
type Cell struct {
	Units      int    `json:"units"`
	Counts     Counts `json:"counts"`
	HasChanges bool   `json:"has_changes"`
	Status     Status `json:"status,omitempty"` // of the unit that most needs attention
}

// LayerRow is one layer, or several whose plans have the same counts for the same reasons.
type LayerRow struct {
	Layers  []string `json:"layers"`
	Cells   []Cell   `json:"cells"`
	Because []string `json:"because,omitempty"`
	ReadBy  []string `json:"read_by,omitempty"` // layers that read an output which changes
	Quiet   bool     `json:"quiet,omitempty"`   // planned everywhere, with no changes
}

// Scope is where something happens.
type Scope struct {
	Units        []string `json:"units"`
	Layers       []string `json:"layers"`
	Environments []string `json:"environments"`
	Everywhere   bool     `json:"everywhere,omitempty"` // Environments is all of three or more
	Partial      bool     `json:"partial,omitempty"`    // not in every unit of those layers in those environments
}

// Group is one change, with all the instances, layers and environments that have it.
type Group struct {
	Action     plan.Action    `json:"action"`
	Addresses  []string       `json:"addresses"` // [*] stands for several instance keys
	Count      int            `json:"count"`
	Scope      Scope          `json:"scope"`
	Attributes []Attribute    `json:"attributes,omitempty"`
	AfterApply []string       `json:"after_apply,omitempty"` // attributes known only after apply
	Blanks     int            `json:"blanks,omitempty"`      // attributes that only go between null and empty
	Omitted    bool           `json:"omitted,omitempty"`     // a change had more lines than a summary keeps
	Risks      []risk.Finding `json:"risks,omitempty"`
	ForcedBy   []string       `json:"forced_by,omitempty"`
	CausedBy   []string       `json:"caused_by,omitempty"` // the resources whose replacement forces this one
	Note       string         `json:"note,omitempty"`      // a phrase: why it happens, or what kind of bookkeeping it is
	From       string         `json:"from,omitempty"`      // the address it moves from
	NotIn      []string       `json:"not_in,omitempty"`    // environments in which the same layers do not do this
	Renames    []Rename       `json:"renames,omitempty"`
	ImportedBy []string       `json:"imported_by,omitempty"` // units that import what this destroys
	Releases   []Release      `json:"releases,omitempty"`
	ReadBy     []string       `json:"read_by,omitempty"`   // layers that read this output
	Previewed  bool           `json:"previewed,omitempty"` // in some unit only a preview has shown it
	Applied    bool           `json:"applied,omitempty"`

	members []*entry
}

// Attribute is what happens to one attribute in a group.
type Attribute struct {
	Name     string    `json:"name"`
	Variants []Variant `json:"variants"` // commonest first
}

// Variant is the lines that some of a group's resources have for an attribute.
// In a value, {layer}, {environment} and {key} stand for each resource's own.
type Variant struct {
	Lines []diff.Line `json:"lines"`
	Count int         `json:"count"`
	Olds  int         `json:"olds,omitempty"`  // how many different old values the line stands for, if several
	Where string      `json:"where,omitempty"` // empty if all have them
}

// Rename is the `moved` block that would avoid a destroy and a create.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Release is what a `removed` block must name to let go of an object without destroying it.
type Release struct {
	Address  string `json:"address"`
	Instance bool   `json:"instance,omitempty"` // the resource stays in the code, and only this instance goes
}

// Tally counts the new resources of one module, by type.
type Tally struct {
	Module string      `json:"module"` // empty for the root
	Count  int         `json:"count"`
	Types  []TypeCount `json:"types"`
}

// TypeCount is a number of resources of one type.
type TypeCount struct {
	Type  string `json:"type"`
	Count int    `json:"count"`
}

// Difference is an action that some environments take and others, in the same layers, do not.
// A risky one is not listed apart: its Group has NotIn.
type Difference struct {
	Addresses []string    `json:"addresses"`
	Action    plan.Action `json:"action"`
	Attribute string      `json:"attribute,omitempty"` // if all update the resource, but only some this attribute
	Layers    []string    `json:"layers"`
	In        []string    `json:"in"`
	NotIn     []string    `json:"not_in"`
}

// Remark is a note or failure, with all the units that it applies to.
type Remark struct {
	Kind    RemarkKind `json:"kind"`
	Subject string     `json:"subject,omitempty"` // a policy's name or an address
	Note    string     `json:"note,omitempty"`
	Error   string     `json:"error,omitempty"` // the first unit's; the others differ only in the unit's name
	Scope   Scope      `json:"scope"`
	URL     string     `json:"url,omitempty"` // the first unit's
}

// RemarkKind is what a remark is about, in the words that introduce it.
type RemarkKind string

// Bump is a change of version.
type Bump struct {
	Version
	Major     bool      `json:"major,omitempty"`
	Downgrade bool      `json:"downgrade,omitempty"`
	Scope     Scope     `json:"scope"`
	Running   []Running `json:"running,omitempty"` // in promotion order
}

// Overlap is another open pull request on the same units.
type Overlap struct {
	Pull  int   `json:"pull"`
	Scope Scope `json:"scope"`
}

// Push is how the plans differ from those before the last push.
type Push struct {
	Changed Scope `json:"changed"`
	Added   Scope `json:"added"`
	Same    int   `json:"same"`
}

// JSON is the whole report, with nothing cut.
func (r *Report) JSON() ([]byte, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}
