// Package preview gives a unit the planned outputs of its upstreams, by editing a throw-away copy of its code. It works
// out the edits, and leaves writing them to the caller. Every line of the user's stays where it is, so errors name the
// right one.
package preview

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer/plan"
)

const (
	// Prefix starts every name that a preview adds to the code.
	Prefix = "terrace_preview_"
	// File holds what it adds to a module.
	File = Prefix + "values.tf"
	// ProviderGuard names the data source that fails if a provider's settings are not known.
	ProviderGuard = Prefix + "providers"
)

// An Upstream is a unit that will be applied before the one that is previewed.
type Upstream struct {
	Unit    string
	Sites   []planner.ReadSite // through which it is read
	Outputs plan.Outputs       // those that are read
	// Unforeseen says that it has no plan or preview to take outputs from, so that the reader can only be validated.
	Unforeseen bool
}

// An Edit is the new text of a file. Old is nil if the file is new.
type Edit struct {
	Name     string
	Old, New []byte
}

// Planned returns the upstreams' outputs.
func Planned(upstreams []Upstream) plan.Upstreams {
	planned := plan.Upstreams{}
	for _, upstream := range upstreams {
		planned[upstream.Unit] = upstream.Outputs
	}
	return planned
}

// State returns a state file with the planned outputs, in which what is unknown is null.
func (u Upstream) State() ([]byte, error) {
	type output struct {
		Value     json.RawMessage `json:"value"`
		Type      json.RawMessage `json:"type"`
		Sensitive bool            `json:"sensitive"`
	}
	outputs := map[string]output{}
	for name, value := range u.values().AsValueMap() {
		text, typ, err := encode(value)
		if err != nil {
			return nil, fmt.Errorf("output %s of %s: %w", name, u.Unit, err)
		}
		outputs[name] = output{text, typ, u.Outputs[name].Sensitive}
	}
	return json.Marshal(struct {
		Version int               `json:"version"`
		Serial  int               `json:"serial"`
		Lineage string            `json:"lineage"`
		Outputs map[string]output `json:"outputs"`
	}{4, 1, "preview", outputs})
}

// GuessesTypes reports whether an output may not have the type that it is given.
func GuessesTypes(upstreams []Upstream) bool {
	return slices.ContainsFunc(upstreams, func(u Upstream) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(u.Outputs)), func(o plan.Output) bool { return o.TypeGuessed })
	})
}

// Removal says which upstream removes an output that an error names. It is empty if none does.
func Removal(upstreams []Upstream, message string) string {
	for _, upstream := range upstreams {
		for _, name := range slices.Sorted(maps.Keys(upstream.Outputs)) {
			output := upstream.Outputs[name]
			if output.Changes && output.Value.IsNull() && strings.Contains(message, `"`+name+`"`) {
				return fmt.Sprintf("This change removes the output %q from %s. Keep it until no unit reads it.",
					name, upstream.Unit)
			}
		}
	}
	return ""
}
