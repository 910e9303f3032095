package deploy

import (
	"fmt"
	"slices"
)

// invalidate marks what other applies have overtaken. Terraform notices none of it for upstream states.
func (c *Case) invalidate(unit *Unit) {
	if unit.granted() || !c.Pull.Facts.Open {
		return
	}
	if unit.Applied != nil {
		if moved := c.movedSinceApply(unit); len(moved) > 0 {
			c.reopen(unit, moved)
		}
	}
	plan := unit.Plan
	if plan == nil || plan.Stale || plan.Spent {
		return
	}
	moved := slices.DeleteFunc(unit.states(), func(state State) bool { return c.Ledger.Account(state).Applies == plan.Seen[state] })
	switch {
	case len(moved) > 0 && unit.Applied != nil:
		unit.replan(c.appliedSince(unit, moved))
	case len(moved) > 0:
		c.reopen(unit, moved)
	case plan.Changes && c.Survey != nil && c.Survey.Obstacle == "" && plan.Policies != c.Survey.Policies:
		unit.replan("The policies changed.")
	case plan.Changes && plan.Result == nil, plan.Changes && c.expired(unit):
		unit.replan("Its saved plan had expired.")
	}
}

// movedSinceApply returns the states whose later applies may have undone or outdated this unit's.
func (c *Case) movedSinceApply(unit *Unit) []State {
	var moved []State
	seen := unit.Applied.Seen
	if c.Ledger.Account(unit.State).Applies != seen[unit.State] {
		moved = append(moved, unit.State)
	}
	for _, edge := range unit.Upstreams {
		account := c.Ledger.Account(edge.State)
		var changed []string
		for name, at := range account.Outputs {
			if at > seen[edge.State] {
				changed = append(changed, name)
			}
		}
		if edge.reads(changed) || edge.Declared && account.Applies != seen[edge.State] {
			moved = append(moved, edge.State)
		}
	}
	return moved
}

// reopen makes a unit prove itself with a new plan.
func (c *Case) reopen(unit *Unit, moved []State) {
	settled := unit.Behind || unit.Applied != nil || unit.Plan != nil && unit.Plan.clean()
	unit.Behind = settled && !slices.ContainsFunc(moved, func(state State) bool {
		node := c.graph.nodes[state]
		return node == nil || !c.graph.later(node, &unit.Candidate)
	})
	unit.Applied = nil
	unit.replan(c.appliedSince(unit, moved))
}

func (c *Case) appliedSince(unit *Unit, moved []State) string {
	if moved[0] == unit.State {
		return "Planned again, because its state was applied since."
	}
	return fmt.Sprintf("Planned again after %s was applied.", c.Ledger.Account(moved[0]).Unit)
}

// expired is asked only when a command wants the plan, so that an idle pull request costs nothing.
func (c *Case) expired(unit *Unit) bool {
	run := c.Pull.runOf(unit)
	return run != nil && run.Started.Sub(unit.Plan.At) > c.Pull.Gates.Expiry()
}

func (p *Plan) clean() bool { return p.Error == "" && !p.Validated && !p.Changes }
