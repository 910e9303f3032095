package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/risk"
)

// Danger is a risky resource in one unit, with all its instances.
type Danger struct {
	Unit               string // the unit's ID
	Module, Type, Name string
	Address            string // of the first instance
	Kind               risk.Kind
	Reason             string // plain sentences
	Alarm              Alarm  // the same, as the comment words it
}

// Dangers lists each risk of each unit's resources once, in the order of the comment.
func (r *Report) Dangers() []Danger { return r.dangers() }

func (e *unitIndex) dangers(risks []Group, compared *comparison) []Danger {
	type resource struct {
		unit    *unit
		address string
	}
	var all []Danger
	for _, whole := range risks {
		var byResource buckets[resource, *entry]
		for _, m := range whole.members {
			byResource.add(resource{m.unit, m.address}, m)
		}
		for at, members := range byResource.all {
			g, c := e.group(members, compared), members[0].change
			all = append(all, Danger{
				Unit: at.unit.ID, Module: c.Module, Type: c.Type, Name: c.Name, Address: c.Address, Kind: g.Risks[0].Kind,
				Reason: explainRisk(terminal{}, g, fewNames),
				Alarm:  Alarm{explainRisk(gfm{}, g, fewNames), at.unit.ID, sharedAddress(members)},
			})
		}
	}
	return all
}

// Alarm is a failure or a risk, as the comment words it.
type Alarm struct {
	Markdown string
	Unit     string // the first of those that it is about
	Resource string // what the addresses of that unit's instances start with
}

// Alarms lists the empty states, the failures, the removed units, and the risks that are not applied yet.
func (r *Report) Alarms() []Alarm {
	p := &page{markup: gfm{}, detail: commentLevels[0], report: r}
	var all []Alarm
	if r.EmptyStates != nil {
		all = append(all, Alarm{Markdown: p.emptyStateLine(), Unit: r.EmptyStates.Units[0]})
	}
	removed := slices.DeleteFunc(slices.Clone(r.Remarks), func(r Remark) bool { return r.Kind != RemarkRemoved })
	for _, remark := range slices.Concat(r.Failures, removed) {
		all = append(all, Alarm{Markdown: p.remarkWithGist(remark), Unit: remark.Scope.Units[0]})
	}
	for _, g := range slices.Concat(r.Risks, r.Outside) {
		if !g.Applied {
			all = append(all, Alarm{p.riskLine(g, fewNames), g.members[0].unit.ID, sharedAddress(g.members)})
		}
	}
	return all
}

// sharedAddress is the longest start that the first member's address shares with the other instances in its unit.
func sharedAddress(members []*entry) string {
	first := members[0]
	start := first.change.Address
	for _, m := range members[1:] {
		for m.unit == first.unit && m.address == first.address && !strings.HasPrefix(m.change.Address, start) {
			start = start[:max(strings.LastIndex(start, "["), 0)]
		}
	}
	return start
}
