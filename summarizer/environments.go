package summarizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/plan"
)

// shared is the environment of layers that have none. It is outside promotion, so nothing is compared with it.
const shared = "shared"

// A step is an action on a resource of a layer, whatever the number of instances and their values.
// An update is one step, and one more for each top-level attribute that it sets.
type step struct {
	layer, address string
	action         plan.Action
	attribute      string
}

func (e *entry) step(attribute string) step {
	s := step{layer: e.unit.Layer, address: e.address, action: e.action}
	if e.action.Replaces() {
		s.action = plan.Replace
	} else if e.action == plan.Update {
		s.attribute, _, _ = strings.Cut(attribute, ".")
	}
	return s
}

// comparison knows, for each step, the ranks of the environments that take it, and for each layer those that could.
type comparison struct {
	compared map[string][]int
	taken    buckets[step, int]
	asked    map[step]bool // the pull request asks for it: it is not drift, noise or a listed risk
}

// comparable reports whether a unit's plan can be compared with other environments'. A partial plan, or one made after
// the unit's apply, may lack changes.
func (u *unit) comparable() bool {
	if u.Plan == nil || u.Environment == shared || u.Environment == "" {
		return false
	}
	partial := u.Plan.Errored || u.Plan.Incomplete || u.Status == Planning || u.Status == Failed || u.Beyond != nil
	mayLackChanges := (u.Status == Applied || u.Status == Waiting) && !u.Plan.HasChanges()
	return !partial && !u.Recurring && !u.PartlyApplied && !mayLackChanges
}

// comparedRanks lists the environments in which every unit of a layer has a whole plan.
func comparedRanks(units []*unit) []int {
	var ranks, unsure []int
	for _, u := range units {
		if u.comparable() {
			ranks = append(ranks, u.rank)
		} else {
			unsure = append(unsure, u.rank)
		}
	}
	return slices.DeleteFunc(slices.Compact(ranks), func(rank int) bool { return slices.Contains(unsure, rank) })
}

func (e *unitIndex) compare(entries []entry) *comparison {
	c := &comparison{compared: map[string][]int{}, asked: map[step]bool{}}
	for units := range e.byLayer {
		c.compared[units[0].Layer] = comparedRanks(units)
	}
	for i := range entries {
		en := &entries[i]
		ranks := c.compared[en.unit.Layer]
		if len(ranks) < 2 || !slices.Contains(ranks, en.unit.rank) ||
			en.section == inOutputs || en.section == inOutside ||
			en.action == plan.Keep || en.action == plan.ReadLater || en.change.Deferred {
			continue
		}
		asked := en.section == inChanges || en.section == inCreates || en.action == plan.Forget
		take := func(s step, asked bool) {
			if c.taken.add(s, en.unit.rank); asked {
				c.asked[s] = true
			}
		}
		take(en.step(""), asked)
		for _, line := range en.lines {
			if en.action == plan.Update {
				take(en.step(line.Attribute()), asked && !line.Unknown())
			}
		}
	}
	return c
}

// sides gives the environments that take a step and those that, in the same layer, do not.
func (c *comparison) sides(s step) (in, notIn []int) {
	if taken := c.taken.get(s); taken != nil {
		for _, rank := range c.compared[s.layer] {
			if slices.Contains(taken, rank) {
				in = append(in, rank)
			} else {
				notIn = append(notIn, rank)
			}
		}
	}
	return in, notIn
}

// lacking lists the environments in which none of the members' layers takes the step that makes them risky.
func (c *comparison) lacking(members []*entry) []int {
	var ranks []int
	for i, m := range members {
		_, notIn := c.sides(m.step(m.risks[0].Attribute))
		if i == 0 {
			ranks = notIn
		}
		if ranks = slices.DeleteFunc(ranks, func(rank int) bool { return !slices.Contains(notIn, rank) }); len(ranks) == 0 {
			break
		}
	}
	return ranks
}

// differences lists how environments differ, merging the layers and resources that differ in the same way.
func (e *unitIndex) differences(c *comparison) []Difference {
	var byStep, byLayers buckets[string, Difference]
	for _, s := range c.taken.keys {
		in, notIn := c.sides(s)
		if len(notIn) == 0 || !c.asked[s] {
			continue
		}
		if whole, _ := c.sides(step{s.layer, s.address, s.action, ""}); s.attribute != "" && len(whole) == len(in) {
			continue // the difference of the whole update covers it
		}
		byStep.add(fmt.Sprint(s.address, s.action, s.attribute, in, notIn),
			Difference{[]string{s.address}, s.action, s.attribute, []string{s.layer}, e.names(in), e.names(notIn)})
	}
	for _, same := range byStep.all {
		d := same[0]
		for _, other := range same[1:] {
			d.Layers = append(d.Layers, other.Layers...)
		}
		byLayers.add(fmt.Sprintf("%q %q %q %q %q", d.Action, d.Attribute, d.Layers, d.In, d.NotIn), d)
	}
	var all []Difference
	for _, same := range byLayers.all {
		d := same[0]
		for _, other := range same[1:] {
			d.Addresses = append(d.Addresses, other.Addresses...)
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b Difference) int {
		return cmp.Or(e.rank[b.In[len(b.In)-1]]-e.rank[a.In[len(a.In)-1]], len(a.In)-len(b.In))
	})
	return all
}
