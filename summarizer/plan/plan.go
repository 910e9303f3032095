// Package plan reads Terraform's and OpenTofu's plan JSON into a compact summary that holds no secret.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/risk"
)

// Plan is what one unit's plan would do. It survives a round trip through JSON.
type Plan struct {
	Counts     Counts   `json:"counts"`
	Digest     string   `json:"digest"`               // keyed hash of the unmasked changes; equal for an identical re-plan
	Errored    bool     `json:"errored,omitempty"`    // planning failed, so Changes is partial
	Incomplete bool     `json:"incomplete,omitempty"` // another plan is needed after this one
	NewState   bool     `json:"new_state,omitempty"`  // the prior state held no managed resource and no output
	Unmasked   bool     `json:"unmasked,omitempty"`   // the plan does not mark its secrets, so no values are kept
	Changes    []Change `json:"changes,omitempty"`
	Outputs    []Change `json:"outputs,omitempty"`
	Drift      []Drift  `json:"drift,omitempty"`
	Checks     []Check  `json:"checks,omitempty"` // those that failed

	StateEdits []StateEdit `json:"state_edits,omitempty"`
}

// Counts counts managed resources. An import, a move or a forget is counted as well as any other action.
type Counts struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	Import  int `json:"import"`
	Move    int `json:"move"`
	Forget  int `json:"forget"`
}

// Add returns the sum of two counts.
func (c Counts) Add(o Counts) Counts {
	return Counts{c.Create + o.Create, c.Update + o.Update, c.Replace + o.Replace, c.Delete + o.Delete,
		c.Import + o.Import, c.Move + o.Move, c.Forget + o.Forget}
}

// Action is Terraform's list of actions, joined by commas. Lists other than those below occur too.
type Action string

const (
	Keep         Action = "no-op" // only imported or moved
	Create       Action = "create"
	Update       Action = "update"
	Delete       Action = "delete"
	Replace      Action = "delete,create"
	CreateFirst  Action = "create,delete"
	Forget       Action = "forget"
	ForgetCreate Action = "forget,create"
	CreateForget Action = "create,forget"
	ReadLater    Action = "read"   // a data source that is read during apply
	Invoke       Action = "invoke" // a provider's action
)

// Known reports whether Terrace knows what the action does.
func (a Action) Known() bool {
	switch a {
	case Keep, Create, Update, Delete, Replace, CreateFirst, Forget, ForgetCreate, CreateForget, ReadLater, Invoke:
		return true
	}
	return false
}

// Creates reports whether the action makes a new object.
func (a Action) Creates() bool { return a.has(Create) }

// Destroys reports whether the action destroys an object.
func (a Action) Destroys() bool { return a.has(Delete) }

// Replaces reports whether the action does both, in either order.
func (a Action) Replaces() bool { return a.Creates() && a.Destroys() }

func (a Action) has(verb Action) bool {
	for part := range strings.SplitSeq(string(a), ",") {
		if part == string(verb) {
			return true
		}
	}
	return false
}

// Change is what happens to one resource instance, provider action or output.
type Change struct {
	Address   string         `json:"address"`
	Module    string         `json:"module,omitempty"`
	Type      string         `json:"type,omitempty"`
	Name      string         `json:"name,omitempty"`
	Action    Action         `json:"action"`
	Why       string         `json:"why,omitempty"` // Terraform's action_reason, or why it is deferred
	Deposed   string         `json:"deposed,omitempty"`
	Deferred  bool           `json:"deferred,omitempty"` // left to a later plan, and not counted
	Imported  bool           `json:"imported,omitempty"`
	MovedFrom string         `json:"moved_from,omitempty"`
	RenamedTo string         `json:"renamed_to,omitempty"` // a create that looks like this destroy under a new name
	Vanished  bool           `json:"vanished,omitempty"`   // created because it was deleted outside Terraform
	ForcedBy  []string       `json:"forced_by,omitempty"`
	CausedBy  string         `json:"caused_by,omitempty"` // the resource whose replacement forces this one
	Follows   Origin         `json:"follows,omitzero"`
	Object    string         `json:"object,omitempty"` // keyed hash of the real object that is destroyed or imported
	Lines     []diff.Line    `json:"lines,omitempty"`
	Omitted   int            `json:"omitted,omitempty"` // lines beyond the limit
	Risks     []risk.Finding `json:"risks,omitempty"`   // gravest first
	Seal      Seal           `json:"seal,omitzero"`
}

// Drift is a resource that changed outside Terraform and feeds a change in the plan, or became a risk.
type Drift struct {
	Address    string         `json:"address"`
	Deleted    bool           `json:"deleted,omitempty"`
	Attributes []string       `json:"attributes,omitempty"`
	Type       string         `json:"type,omitempty"`
	Risks      []risk.Finding `json:"risks,omitempty"`
	Lines      []diff.Line    `json:"lines,omitempty"` // that show the risks
	Stays      bool           `json:"stays,omitempty"` // the plan does not undo them
}

// Check is a failed check block, precondition, postcondition or validation.
type Check struct {
	Address string `json:"address"`
	Message string `json:"message,omitempty"`
}

// Counts counts the change.
func (c *Change) Counts() Counts {
	count := func(holds bool) int {
		if holds && !c.Deferred {
			return 1
		}
		return 0
	}
	a := c.Action
	return Counts{
		Create: count(a.Creates() && !a.Destroys()), Update: count(a.has(Update)), Replace: count(a.Replaces()),
		Delete: count(a.Destroys() && !a.Creates()), Import: count(c.Imported), Move: count(c.MovedFrom != ""),
		Forget: count(a.has(Forget)),
	}
}

// HasChanges reports whether applying would do anything, be it only to the state.
func (p *Plan) HasChanges() bool {
	acts := func(c Change) bool { return c.Action != ReadLater }
	return p != nil && (len(p.Outputs) > 0 || len(p.StateEdits) > 0 || slices.ContainsFunc(p.Changes, acts))
}

// HasRiskyDrift reports whether something was opened or switched off outside Terraform.
func (p *Plan) HasRiskyDrift() bool {
	return p != nil && slices.ContainsFunc(p.Drift, func(d Drift) bool { return len(d.Risks) > 0 })
}

// ChangedOutputs names the outputs that are added, changed or removed, in order.
func (p *Plan) ChangedOutputs() []string {
	if p == nil {
		return nil
	}
	var names []string
	for _, output := range p.Outputs {
		names = append(names, output.Name)
	}
	return names
}

// CreateOnly reports whether the plan creates resources and touches none that exists.
func (p *Plan) CreateOnly() bool {
	return p != nil && p.Counts.Create > 0 && p.Counts == Counts{Create: p.Counts.Create} &&
		!slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Action != Create && c.Action != ReadLater })
}

// Shape hashes the addresses, without instance keys, and their actions.
// Environments that do the same have the same shape.
func (p *Plan) Shape() string {
	var steps []string
	if p != nil {
		for _, c := range slices.Concat(p.Changes, p.Outputs) {
			if c.Action != ReadLater {
				steps = append(steps, WithoutKeys(c.Address, "")+" "+string(c.Action))
			}
		}
	}
	slices.Sort(steps)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(steps), "\n")))
	return hex.EncodeToString(sum[:16])
}

// WithoutKeys puts a stand-in, such as "[*]" or nothing, in place of each instance key of an address.
func WithoutKeys(address, standIn string) string {
	return MapKeys(address, func(string) string { return standIn })
}

// MapKeys rewrites each bracketed key. Quoted keys may hold any text, brackets included.
func MapKeys(address string, rewrite func(key string) string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	var out strings.Builder
	start, quoted := -1, false
	for i := 0; i < len(address); i++ {
		switch c := address[i]; {
		case start < 0 && c == '[':
			start = i
		case start < 0:
			out.WriteByte(c)
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			out.WriteString(rewrite(address[start : i+1]))
			start = -1
		}
	}
	if start >= 0 {
		out.WriteString(rewrite(address[start:]))
	}
	return out.String()
}
