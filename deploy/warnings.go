package deploy

import (
	"slices"

	"github.com/terrace/terrace/planner"
)

// Warnings says, in Markdown, what a reviewer should know that no plan will show.
func (d Discoveries) Warnings(candidates []*Candidate) []string {
	warnings := slices.Concat(d.orphanedReaders(candidates), d.dormant())
	for _, warning := range d.Proposed.Warnings {
		warnings = append(warnings, "⚠️ "+code(warning))
	}
	for _, cycle := range d.Proposed.Cycles {
		if slices.ContainsFunc(candidates, func(c *Candidate) bool { return c.Changed && slices.Contains(cycle, c.Spec.ID) }) {
			warnings = append(warnings, "🔁 "+codeList(cycle)+" read each other's state. They are applied one at a time, and planned again in between.")
		}
	}
	return warnings[:min(len(warnings), maxListed)]
}

// orphanedReaders names the units that the merge leaves as they are, though it removes what they read.
func (d Discoveries) orphanedReaders(candidates []*Candidate) []string {
	removed := map[string]bool{}
	for _, candidate := range candidates {
		if candidate.Removed {
			removed[candidate.Spec.ID] = true
		}
	}
	var readers, upstreams []string
	for _, candidate := range candidates {
		before, _ := d.Base.Unit(candidate.Spec.ID)
		for _, read := range before.Reads {
			if removed[read.Upstream] && !candidate.Changed {
				readers, upstreams = union(readers, []string{candidate.ID()}), union(upstreams, []string{read.Upstream})
			}
		}
	}
	if len(readers) == 0 {
		return nil
	}
	return []string{"⚠️ **Removed, but still read:** " + codeList(upstreams) + ", by " + codeList(readers) + "."}
}

func (d Discoveries) dormant() []string {
	var names []string
	if slices.ContainsFunc(d.Proposed.Units, func(u planner.Unit) bool { return u.Dormant }) {
		for _, change := range planner.Compare(d.Base, d.Proposed) {
			if change.Unit.Dormant && !change.Removed {
				names = append(names, change.Unit.ID)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Never deployed, so not planned: " + codeList(names) + "."}
}
