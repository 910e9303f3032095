package summarizer

import "github.com/terrace/terrace/summarizer/risk"

// Danger is a risky resource in one unit, with all its instances.
type Danger struct {
	Unit               string // the unit's ID
	Module, Type, Name string
	Address            string // of the first instance
	Kind               risk.Kind
	Reason             string // plain sentences
	Markdown           string // the same, as the comment words it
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
				Reason: explainRisk(terminal{}, g, fewNames), Markdown: explainRisk(gfm{}, g, fewNames),
			})
		}
	}
	return all
}

// Alarm is a line of the comment's list of risks.
type Alarm struct {
	Markdown      string
	Unit, Address string // the first of those that it is about
	Applied       bool
}

// Alarms words every risk as the comment does.
func (r *Report) Alarms() []Alarm {
	p := &page{markup: gfm{}, report: r}
	var all []Alarm
	for _, groups := range [][]Group{r.Risks, r.Outside} {
		for _, g := range groups {
			first := g.members[0]
			all = append(all, Alarm{p.riskLine(g, fewNames), first.unit.ID, first.change.Address, g.Applied})
		}
	}
	return all
}
