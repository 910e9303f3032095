package summarizer

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/summarizer/plan"
)

// Link is a change, with the changes that follow from it in other layers.
type Link struct {
	Action    plan.Action `json:"action"`
	Addresses []string    `json:"addresses"`
	Scope     Scope       `json:"scope"`
	Previewed bool        `json:"previewed,omitempty"`
	So        []Link      `json:"so,omitempty"` // gravest first

	gravity int // of the gravest change from here on
}

// An effect is one change of one unit, in the tree of what causes what.
type effect struct {
	unit    *unit
	change  *plan.Change
	cause   *effect
	effects []*effect
	across  bool // it is on a path that leads from one unit to another
}

// chains traces changes across layers, each from its first cause.
func (e *unitIndex) chains() []Link {
	var roots []*effect
	for _, root := range e.effects() {
		if root.cause == nil && root.across {
			roots = append(roots, root)
		}
	}
	return e.links(roots, false)
}

func (e *unitIndex) effects() (all []*effect) {
	if !slices.ContainsFunc(e.units, func(u *unit) bool { return u.Status == Previewed }) {
		return nil
	}
	byOrigin := map[plan.Origin]*effect{}
	for _, u := range e.units {
		if u.Plan == nil {
			continue
		}
		for _, changes := range [][]plan.Change{u.Plan.Changes, u.Plan.Outputs} {
			for i := range changes {
				if c := &changes[i]; c.Deposed == "" && c.Action != plan.ReadLater {
					all = append(all, &effect{unit: u, change: c})
					byOrigin[plan.Origin{Unit: u.ID, Address: c.Address}] = all[len(all)-1]
				}
			}
		}
	}
	for _, f := range all {
		f.cause = cmp.Or(byOrigin[f.change.Follows], byOrigin[plan.Origin{Unit: f.unit.ID, Address: f.change.CausedBy}])
		if f.cause != nil {
			f.cause.effects = append(f.cause.effects, f)
		}
	}
	for _, f := range all {
		if f.cause != nil && f.cause.unit != f.unit {
			for on := f; on != nil && !on.across; on = on.cause {
				on.across = true
			}
		}
	}
	return all
}

// links joins the effects that are the same change in several units or instances. What stays in the layer of the first
// cause is left to the list of risks.
func (e *unitIndex) links(effects []*effect, downstream bool) (links []Link) {
	var alike buckets[[2]string, *effect]
	for _, f := range effects {
		if f.across || downstream {
			alike.add([2]string{string(f.change.Action), plan.WithoutKeys(f.change.Address, "[*]")}, f)
		}
	}
	for key, same := range alike.all {
		link := Link{Action: same[0].change.Action}
		var units []*unit
		var next []*effect
		hasCrossed := downstream
		for _, f := range same {
			units, next = append(units, f.unit), append(next, f.effects...)
			link.Addresses = append(link.Addresses, f.change.Address)
			link.Previewed = link.Previewed || f.unit.Status == Previewed
			hasCrossed = hasCrossed || f.cause != nil && f.cause.unit != f.unit
			if len(f.change.Risks) > 0 {
				link.gravity = max(link.gravity, leastGrave-f.change.Risks[0].Rank())
			}
		}
		if link.Addresses = sortedSet(link.Addresses); len(link.Addresses) > 2 {
			link.Addresses = []string{key[1]}
		}
		if link.Scope, link.So = e.scope(units), e.links(next, hasCrossed); len(link.So) > 0 {
			link.gravity = max(link.gravity, link.So[0].gravity)
		}
		links = append(links, link)
	}
	slices.SortStableFunc(links, func(a, b Link) int { return b.gravity - a.gravity })
	return links
}

// leastGrave is beyond the rank of every risk.
const leastGrave = 100
