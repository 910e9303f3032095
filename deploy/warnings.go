package deploy

import (
	"slices"

	"github.com/terrace/terrace/planner"
)

const maxWarnings = 4

// Warnings says what a reviewer should know that no plan will show.
func (d Discoveries) Warnings(candidates []*Candidate) []Reason {
	warnings := slices.Concat(d.orphanedReaders(candidates), d.dormant())
	for _, warning := range d.Proposed.Warnings {
		warnings = append(warnings, Reason{Kind: DiscoveryWarning, Text: warning})
	}
	for _, cycle := range d.Proposed.Cycles {
		changedInCycle := func(c *Candidate) bool { return c.Changed && slices.Contains(cycle, c.Spec.ID) }
		if slices.ContainsFunc(candidates, changedInCycle) {
			warnings = append(warnings, Reason{Kind: ReadEachOther, Units: cycle})
		}
	}
	return warnings[:min(len(warnings), maxWarnings)]
}

// orphanedReaders names the units that the merge leaves as they are, though it removes what they read.
func (d Discoveries) orphanedReaders(candidates []*Candidate) []Reason {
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
				readers, upstreams = append(readers, candidate.ID()), append(upstreams, read.Upstream)
			}
		}
	}
	if len(readers) == 0 {
		return nil
	}
	return []Reason{{Kind: RemovedButRead, Units: union(upstreams, nil), Names: union(readers, nil)}}
}

func (d Discoveries) dormant() []Reason {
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
	return []Reason{{Kind: NeverDeployed, Units: names}}
}
