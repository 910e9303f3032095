package deploy

import "slices"

// Status is where a unit stands.
type Status string

// The statuses. Only Unchanged, Done and Waived are settled.
const (
	Held        Status = "held"     // its code may not run before a writer's /plan
	Planning    Status = "planning" // for the first time at this fingerprint, or again
	Failed      Status = "failed"
	Waiting     Status = "waiting" // for an upstream's apply
	Validated   Status = "validated"
	Planned     Status = "planned"
	Applying    Status = "applying"
	Interrupted Status = "interrupted"
	Rescued     Status = "rescued" // its errored.tfstate waits in the store
	Removed     Status = "removed"
	Waiving     Status = "waiving" // /skip or /abandon waits for approval
	Waived      Status = "waived"
	Unchanged   Status = "unchanged"
	Done        Status = "applied"
)

// status needs the statuses of the unit's upstreams.
func (c *Case) status(unit *Unit) Status {
	plan := unit.Plan
	switch {
	case unit.granted():
		return Applying
	case unit.Waiver != nil && len(c.approvalGaps(unit)) == 0:
		return Waived
	case unit.Waiver != nil:
		return Waiving
	case c.Ledger.Account(unit.State).Rescued != "":
		return Rescued
	case unit.Interrupted:
		return Interrupted
	case unit.Removed && !unit.Destroy:
		return Removed
	case unit.Spec.Problem != "":
		return Failed
	case len(c.waitsFor(unit)) > 0:
		return Waiting
	case plan != nil && !plan.Stale && plan.Error != "":
		return Failed
	case unit.Applied != nil:
		return Done
	case (plan == nil || plan.Stale) && !c.Pull.mayRun():
		return Held
	case plan == nil || plan.Stale:
		return Planning
	case plan.Validated:
		return Validated
	case plan.Changes:
		return Planned
	default:
		return Unchanged
	}
}

// waitsFor returns the upstreams that will change outputs the unit reads, or without which it cannot be planned.
func (c *Case) waitsFor(unit *Unit) []*Unit {
	failed := unit.Plan != nil && unit.Plan.Error != ""
	var upstreams []*Unit
	for _, edge := range unit.Upstreams {
		upstream := c.units[edge.State]
		if upstream == nil || slices.Contains(upstreams, upstream) {
			continue
		}
		ordered := slices.ContainsFunc(c.graph.upstreams[unit.State], func(kept Edge) bool { return kept.State == edge.State })
		later := c.graph.later(&upstream.Candidate, &unit.Candidate)
		missing := upstream.willChange(edge) || upstream.owed() && (edge.Declared || upstream.Plan.NewState)
		if ordered && upstream.willChange(edge) || failed && (ordered || later) && missing ||
			failed && ordered && (upstream.Status == Waiting || upstream.Status == Planning) {
			upstreams = append(upstreams, upstream)
		}
	}
	return upstreams
}

// owed says whether the unit has a plan that must still be applied.
func (u *Unit) owed() bool {
	return (u.Waiver == nil || !u.Waiver.Taken) && u.Applied == nil && u.Plan != nil && (u.unapplied() || u.granted())
}

// Settled says whether nothing more is needed of the unit.
func (u *Unit) Settled() bool { return u.Status == Unchanged || u.Status == Done || u.Status == Waived }

// holdsUp says whether later environments and downstream units must wait for it.
func (u *Unit) holdsUp() bool {
	return !u.Settled() && (!u.Behind || u.Failure != nil || u.Interrupted || u.Status == Waiting)
}

// rechecking says whether it was settled, and is being planned again only to see whether it still is.
func (u *Unit) rechecking() bool {
	return u.Status == Planning && u.Plan != nil && u.Failure == nil && (u.Plan.Spent && !u.AppliedAt.Before(u.Plan.At) || u.Plan.clean())
}

// schedulePlans asks for a plan of every unit that lacks one, and calls off those that nobody needs.
func (c *Case) schedulePlans() {
	for _, unit := range c.Pull.Units {
		if !c.needsPlan(unit) {
			unit.Planning = nil
			continue
		}
		// A second plan would be stale the moment the apply under way ends.
		if unit.Planning == nil && (unit.Plan == nil || !c.Ledger.busy(unit)) {
			unit.Planning = &Attempt{Job: c.newJob(), Source: unit.Source, Seen: c.Ledger.seenBy(unit), Policies: c.Survey.Policies}
		}
	}
}

func (c *Case) needsPlan(unit *Unit) bool {
	if !c.Pull.mayRun() || unit.Plan != nil && !unit.Plan.Stale {
		return false
	}
	// A unit whose own code is unchanged has nothing to show until its upstream has applied.
	return unit.Status == Planning || unit.Status == Done || unit.Status == Waiting && unit.Changed && unit.Plan == nil
}

func has(units []*Unit, status Status) bool {
	return slices.ContainsFunc(units, func(u *Unit) bool { return u.Status == status })
}
