package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// outside adds the risks that arose outside Terraform: what was opened or switched off, and data that was deleted.
func (c *classifier) outside(u *unit) {
	add := func(change *plan.Change, note string) {
		c.add(entry{
			unit: u, change: change, address: plan.WithoutKeys(change.Address, ""), action: change.Action,
			lines: change.Lines, risks: change.Risks,
		}, inOutside, note)
	}
	for _, change := range u.Plan.Changes {
		if !change.Vanished {
			continue
		}
		if holds := c.builtin.Holds(change.Type); holds != "" {
			lost := []risk.Finding{{Kind: risk.Data, Holds: holds}}
			add(&plan.Change{Address: change.Address, Type: change.Type, Action: plan.Delete, Risks: lost},
				"applying creates a new, empty one")
		}
	}
	for _, d := range u.Plan.Drift {
		if len(d.Risks) > 0 {
			add(&plan.Change{Address: d.Address, Type: d.Type, Action: plan.Update, Risks: d.Risks, Lines: d.Lines},
				choose(d.Stays, "applying does not undo this", "applying undoes this"))
		}
	}
}

func (g Group) isOutside() bool { return len(g.members) > 0 && g.members[0].section == inOutside }

// outsideAlarms are the headline's words for what was done outside Terraform.
func (r *Report) outsideAlarms() []string {
	var parts, nouns []string
	deleted := 0
	for _, u := range r.Units {
		if u.Plan != nil && u.Status != Applied {
			for i := range u.Plan.Changes {
				if u.Plan.Changes[i].Vanished {
					deleted++
				}
			}
		}
	}
	for _, g := range r.Outside {
		if g.has(risk.Data) {
			nouns = append(nouns, slices.Repeat([]string{g.Risks[0].Holds}, g.Count)...)
		}
	}
	if noun := "resource"; deleted > 0 {
		if len(nouns) == deleted && len(sortedSet(nouns)) == 1 {
			noun = nouns[0]
		}
		parts = append(parts, english.Plural(deleted, noun)+" deleted")
	}
	if parts = append(parts, alarms(r.Outside)...); len(parts) == 0 {
		return nil
	}
	return []string{strings.Join(parts, ", ") + " outside Terraform"}
}
