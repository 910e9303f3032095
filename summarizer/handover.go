package summarizer

import (
	"fmt"
	"slices"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// A resource moves between layers by an import in one and a `removed` block in the other. Without that block,
// the first layer destroys what the second has just taken over.

func (e *unitIndex) imports() map[string][]*unit {
	byObject := map[string][]*unit{}
	for _, u := range e.units {
		if u.Plan == nil {
			continue
		}
		for i := range u.Plan.Changes {
			if c := &u.Plan.Changes[i]; c.Imported && c.Object != "" {
				byObject[c.Object] = append(byObject[c.Object], u)
			}
		}
	}
	return byObject
}

// importers lists the units that import what a change destroys. Environments may well use the same ids.
func (c *classifier) importers(u *unit, change *plan.Change) []*unit {
	if change.Action != plan.Delete || change.Deposed != "" {
		return nil
	}
	isShared := func(u *unit) bool { return u.Environment == shared || u.Environment == "" }
	return slices.DeleteFunc(slices.Clone(c.imports[change.Object]), func(other *unit) bool {
		return other.Environment != u.Environment && !isShared(other) && !isShared(u)
	})
}

func (e *entry) release() Release {
	switch e.change.Why {
	case "delete_because_count_index", "delete_because_each_key", "delete_because_wrong_repetition":
		return Release{Address: e.change.Address, Instance: true}
	}
	return Release{Address: e.address}
}

// removedBlocks gives the code that lets go of what other units import. A `removed` block takes no instance key,
// so a single instance is first moved to an address of its own.
func (p *page) removedBlocks() {
	var byLayer buckets[string, Release]
	for _, g := range p.report.Risks {
		for _, r := range g.Releases {
			if at := layerNames(p, g.Scope.Layers, fewNames); !g.Applied && !slices.Contains(byLayer.get(at), r) {
				byLayer.add(at, r)
			}
		}
	}
	for _, at := range first(p, byLayer.keys, p.items, "removed block") {
		var lines []string
		for i, r := range first(p, byLayer.get(at), p.items, "removed block") {
			from := diff.Clip(r.Address, maxCode)
			if r.Instance {
				to := fmt.Sprint(plan.WithoutKeys(from, ""), "_released_", i+1)
				lines, from = append(lines, movedBlock(from, to)...), to
			}
			lines = append(lines, "removed {", "  from = "+from, "  lifecycle {", "    destroy = false", "  }", "}")
		}
		p.advise("To hand over without destroying, add this", " to "+at, lines)
	}
}
