package deploy

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

// Survey is what discovery says of a head merged with its base.
type Survey struct {
	Source       Source
	Config       config.Config // the default branch's
	Environments []string
	Candidates   []*Candidate // every unit, affected or not
	Policies     string       // changes when the default branch's policies do
	Warnings     []string     // Markdown
	Obstacle     string       // Markdown: why nothing can be planned
}

// Candidate is a unit as a pull request would leave it.
type Candidate struct {
	Spec        planner.Unit
	State       State
	Fingerprint string
	Alias       string     `json:",omitempty"` // its name if another state has its id
	Changed     bool       `json:",omitempty"`
	Removed     bool       `json:",omitempty"`
	Because     []string   `json:",omitempty"` // the changed files
	Edit        string     `json:",omitempty"` // a hash of what the merge has in those
	Owners      [][]string `json:",omitempty"` // the code owners of each
	Upstreams   []Edge     `json:",omitempty"`

	// What the base has, where it differs.
	BaseModules   []planner.Module   `json:",omitempty"`
	BaseProviders []planner.Provider `json:",omitempty"`

	Repo *planner.Repo `json:"-"` // where it was found
}

// Edge leads from a unit to one that must be applied before it.
type Edge struct {
	State    State
	Outputs  []string `json:",omitempty"`
	All      bool     `json:",omitempty"`
	Declared bool     `json:",omitempty"`
}

func (e Edge) reads(outputs []string) bool {
	return slices.ContainsFunc(outputs, func(name string) bool { return e.All || slices.Contains(e.Outputs, name) })
}

// Inputs returns the files that the unit reads, or nil if it is no longer in the code and they are not known.
func (c *Candidate) Inputs() []string {
	if c.Repo == nil {
		return nil
	}
	return c.Repo.Inputs(c.Spec.ID)
}

// states returns the unit's own state and those it reads.
func (c *Candidate) states() []State {
	states := []State{c.State}
	for _, edge := range c.Upstreams {
		states = append(states, edge.State)
	}
	return states
}

// Teams lists the teams that the rules and the changed files' owners name, whose members the caller must look up.
func (s *Survey) Teams() []string {
	names := map[string]bool{}
	note := func(list ...string) {
		for _, name := range list {
			if isTeam(name) {
				names[name] = true
			}
		}
	}
	note(s.Config.EmergencyTeam)
	note(s.Config.Policies.Owners...)
	for _, environment := range s.Config.Environments {
		note(environment.Approvers...)
	}
	for _, candidate := range s.Candidates {
		note(slices.Concat(candidate.Owners...)...)
	}
	return slices.Sorted(maps.Keys(names))
}
