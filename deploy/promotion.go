package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/planner"
)

// earlier returns the pull request's units in the environments before this one. Shared is outside the order.
func (c *Case) earlier(environment string) []*Unit {
	return filter(c.Pull.Units, func(u *Unit) bool {
		rank := c.graph.rank(u.Spec.Environment)
		return rank >= 0 && rank < c.graph.rank(environment)
	})
}

func (c *Case) promotionRules(environment string) []Reason {
	var reasons []Reason
	owed := filter(c.earlier(environment), (*Unit).holdsUp)
	for _, before := range c.environments() {
		if units := filter(owed, func(u *Unit) bool { return u.Spec.Environment == before }); len(units) > 0 {
			reasons = append(reasons, Reason{
				Rule: RuleOrder,
				Text: fmt.Sprintf("%s comes first, and is not applied (%s). %s", code(before), unitList(units),
					cmp.Or(c.waitsForLater(units), "Start with "+command("/apply", before)+".")),
				Passing: count(units, (*Unit).rechecking) == len(units),
			})
		}
	}
	if busy := filter(c.earlier(environment), c.overwritten); len(busy) > 0 {
		reasons = append(reasons, Reason{Rule: RuleOrder, Text: "Another pull request is applying " + unitList(busy) + ".", Passing: true})
	}
	if until := c.soakEnds(environment); c.Now.Before(until) {
		reasons = append(reasons, Reason{Rule: RuleSoak, Text: fmt.Sprintf("The environment before it soaks until %s. Comment again after that.", clock(until))})
	}
	return reasons
}

// waitsForLater gives the way out for a unit that needs a later environment's state to exist first, if there is one.
func (c *Case) waitsForLater(units []*Unit) string {
	for _, unit := range withStatus(units, Waiting) {
		for _, upstream := range c.waitsFor(unit) {
			if c.graph.later(&upstream.Candidate, &unit.Candidate) && c.graph.rank(unit.Spec.Environment) >= 0 {
				return fmt.Sprintf("%s cannot be planned before %s exists, which comes later. Use %s for now, and %s once that is applied.",
					code(unit.ID()), code(upstream.ID()), command("/skip", unit.ID(), "REASON"), command("/plan", unit.ID()))
			}
		}
	}
	return ""
}

// overwritten says whether another pull request is applying the state of a unit that this one has settled.
func (c *Case) overwritten(unit *Unit) bool {
	return unit.Settled() && unit.Status != Waived && c.Ledger.Account(unit.State).Running != ""
}

// soakEnds counts from the last apply in an earlier environment.
func (c *Case) soakEnds(environment string) time.Time {
	var ends time.Time
	soak := c.Pull.Gates.Environment(environment).Soak
	for _, unit := range c.earlier(environment) {
		if soak > 0 && unit.AppliedAt.Add(soak).After(ends) && !unit.AppliedAt.IsZero() {
			ends = unit.AppliedAt.Add(soak)
		}
	}
	return ends
}

// NextChange is how long until the clock alone opens a gate. It is zero if it never will.
func (c *Case) NextChange() time.Duration {
	var next time.Duration
	for _, environment := range c.environments() {
		if wait := c.soakEnds(environment).Sub(c.Now); wait > 0 && (next == 0 || wait < next) {
			next = wait
		}
	}
	return next
}

// environments returns those that the pull request's units are in, shared first.
func (c *Case) environments() []string {
	var names []string
	for _, unit := range c.Pull.Units {
		if !slices.Contains(names, unit.Spec.Environment) {
			names = append(names, unit.Spec.Environment)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return c.graph.rank(a) - c.graph.rank(b) })
	return names
}

// predecessors returns the same layer's units in the nearest earlier environment that has any.
func (c *Case) predecessors(unit *Unit) []*Candidate {
	var nearest []*Candidate
	best := 0
	for _, candidate := range c.graph.layers[unit.Spec.Layer] {
		rank := c.graph.rank(candidate.Spec.Environment)
		if rank < best || rank >= c.graph.rank(unit.Spec.Environment) || candidate.Removed {
			continue
		}
		if rank > best {
			nearest, best = nil, rank
		}
		nearest = append(nearest, candidate)
	}
	return nearest
}

// versionsOutOfOrder names the module versions that would reach this unit before the environment ahead of it has
// run them. Going back to one that the unit itself has run is in order.
func (c *Case) versionsOutOfOrder(unit *Unit) []string {
	if !unit.Changed || unit.Removed {
		return nil
	}
	var problems []string
	for _, module := range unit.Spec.Modules {
		if module.Version == "" || c.hasRun(unit.State, unit.BaseModules, module) {
			continue
		}
		users := filter(c.predecessors(unit), func(before *Candidate) bool {
			return slices.ContainsFunc(before.Spec.Modules, func(m planner.Module) bool { return m.Source == module.Source })
		})
		// If this pull request is what brings the version to a predecessor, promotion order sees to it.
		if len(users) > 0 && !slices.ContainsFunc(users, func(before *Candidate) bool {
			return c.hasRun(before.State, slices.Concat(before.Spec.Modules, before.BaseModules), module)
		}) {
			problems = append(problems, fmt.Sprintf("%s has never run version %s of %s. Take that version there first.",
				code(users[0].Spec.Environment), code(module.Version), code(module.Source)))
		}
	}
	return slices.Compact(problems)
}

func (c *Case) hasRun(state State, inCode []planner.Module, module planner.Module) bool {
	return slices.Contains(c.Ledger.Account(state).Ran[module.Source], module.Version) ||
		slices.ContainsFunc(inCode, func(m planner.Module) bool { return m.Source == module.Source && m.Version == module.Version })
}
