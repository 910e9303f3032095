package summarizer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/terrace/terrace/summarizer/plan"
)

// shared is the environment of layers that have none. It is outside promotion, so nothing is compared with it.
const shared = "shared"

// A step is an action on a resource of a layer, whatever the number of instances and their values.
type step struct {
	layer, address string
	action         plan.Action
}

func stepOf(layer, address string, action plan.Action) step {
	if action.Replaces() {
		action = plan.Replace
	}
	return step{layer, address, action}
}

type comparison struct {
	differences []Difference
	notIn       map[step][]int // ranks of the environments that do not take the step
}

// comparable is false of a plan that may lack changes: a partial one, or one made after the unit's apply.
func (u *unit) comparable() bool {
	return u.Plan != nil && !u.Plan.Errored && !u.Plan.Incomplete && !u.Recurring && u.Status != Planning && u.Status != Failed &&
		(u.Status != Applied && u.Status != Waiting || u.Plan.HasChanges())
}

// compareEnvironments finds, within each layer, the steps that some environments take and others do not.
func (e *estate) compareEnvironments() comparison {
	type key struct {
		address   string
		action    plan.Action
		in, notIn string
	}
	c := comparison{notIn: map[step][]int{}}
	var found buckets[key, Difference]
	for units := range e.byLayer {
		ranks := comparedRanks(units)
		if len(ranks) < 2 {
			continue
		}
		steps, risky := stepsOf(units, ranks)
		for s, in := range steps.all {
			if in = slices.Compact(in); len(in) == len(ranks) {
				continue
			}
			notIn := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return slices.Contains(in, rank) })
			c.notIn[s] = notIn
			found.add(key{s.address, s.action, fmt.Sprint(in), fmt.Sprint(notIn)},
				Difference{[]string{s.address}, s.action, []string{s.layer}, e.names(in), e.names(notIn), risky[s]})
		}
	}
	var alike buckets[string, Difference] // the same step in several layers, then several steps in the same layers
	for _, layers := range found.all {
		d := layers[0]
		for _, other := range layers[1:] {
			d.Layers, d.Risky = append(d.Layers, other.Layers...), d.Risky && other.Risky
		}
		alike.add(fmt.Sprintf("%q %q %q %q %t", d.Action, d.Layers, d.In, d.NotIn, d.Risky), d)
	}
	for _, steps := range alike.all {
		d := steps[0]
		for _, other := range steps[1:] {
			d.Addresses = append(d.Addresses, other.Addresses...)
		}
		c.differences = append(c.differences, d)
	}
	slices.SortStableFunc(c.differences, func(a, b Difference) int {
		return cmp.Or(e.rank[b.In[len(b.In)-1]]-e.rank[a.In[len(a.In)-1]], len(a.In)-len(b.In))
	})
	return c
}

// comparedRanks lists the environments in which every unit of a layer has a whole plan.
func comparedRanks(units []*unit) []int {
	var ranks, unsure []int
	for _, u := range units {
		if u.comparable() && u.Environment != shared && u.Environment != "" {
			ranks = append(ranks, u.rank)
		} else {
			unsure = append(unsure, u.rank)
		}
	}
	return slices.DeleteFunc(slices.Compact(ranks), func(rank int) bool { return slices.Contains(unsure, rank) })
}

func stepsOf(units []*unit, ranks []int) (steps buckets[step, int], risky map[step]bool) {
	risky = map[step]bool{}
	for _, u := range units {
		if !slices.Contains(ranks, u.rank) {
			continue
		}
		for i := range u.Plan.Changes {
			if c := &u.Plan.Changes[i]; c.Action != plan.ReadLater && c.Action != plan.Keep && !c.Deferred {
				s := stepOf(u.Layer, plan.WithoutKeys(c.Address, ""), c.Action)
				steps.add(s, u.rank)
				if len(c.Risks) > 0 {
					risky[s] = true
				}
			}
		}
	}
	return steps, risky
}

// lacking lists the environments in which none of the members' layers takes the members' step.
func (c comparison) lacking(members []*entry) []int {
	var ranks []int
	for i, m := range members {
		notIn := c.notIn[stepOf(m.unit.Layer, m.address, m.action)]
		if i == 0 {
			ranks = slices.Clone(notIn)
		}
		ranks = slices.DeleteFunc(ranks, func(rank int) bool { return !slices.Contains(notIn, rank) })
	}
	return ranks
}
