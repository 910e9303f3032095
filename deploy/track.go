package deploy

import (
	"slices"
)

// track decides which units are part of the pull request, and carries their progress over to the present code.
func (c *Case) track() {
	pull, survey := c.Pull, c.Survey
	c.units = make(map[State]*Unit, len(pull.Units))
	for _, unit := range pull.Units {
		c.units[unit.State] = unit
	}
	if survey == nil {
		return
	}
	pull.Source, pull.Gates, pull.Obstacle = survey.Source, survey.Config.Gates, survey.Obstacle
	if survey.Obstacle != "" {
		return
	}
	pull.Environments, pull.Risks, pull.Noise = survey.Environments, survey.Config.Risks, survey.Config.Noise
	pushed := !pull.head().Surveyed
	pull.head().Surveyed = true

	surveyed := make(map[State]bool, len(survey.Candidates))
	named := make(map[string]*Candidate, len(survey.Candidates))
	for _, candidate := range survey.Candidates {
		surveyed[candidate.State], named[candidate.ID()] = true, candidate
	}
	for _, candidate := range c.graph.sorted {
		unit := c.units[candidate.State]
		switch {
		case !surveyed[candidate.State]:
			c.followVanished(unit, named[unit.Spec.ID])
		case unit != nil || candidate.Changed:
			c.follow(candidate, pushed)
		}
	}
	c.trackReaders(surveyed)

	pull.Units = make([]*Unit, 0, len(c.units))
	for _, candidate := range c.graph.sorted {
		if unit := c.units[candidate.State]; unit != nil {
			pull.Units = append(pull.Units, unit)
		}
	}
}

// follow adds a unit, or brings it up to the candidate.
func (c *Case) follow(candidate *Candidate, pushed bool) *Unit {
	unit := c.units[candidate.State]
	if unit == nil {
		unit = &Unit{Shown: c.Pull.Dropped[candidate.State]}
		c.units[candidate.State] = unit
		delete(c.Pull.Dropped, candidate.State)
	}
	if pushed && unit.Plan != nil {
		unit.Previous = unit.Plan.Digest
	}
	if unit.Fingerprint != candidate.Fingerprint {
		if unit.Touched && unit.Live == nil {
			unit.Live = &Live{unit.Spec, unit.Source}
		}
		unit.restart()
		c.attribute(unit, candidate, pushed)
	} else if unit.Spec.Environment != candidate.Spec.Environment {
		unit.Planning = nil
		unit.replan("It now belongs to another environment.")
	}
	unit.Candidate, unit.Source = *candidate, c.Survey.Source
	if candidate.Removed {
		unit.Source = Source{Base: c.Survey.Source.Base}
	}
	return unit
}

// attribute notes which pushes a unit's new code is due to, so that their pushers cannot approve it.
func (c *Case) attribute(unit *Unit, candidate *Candidate, pushed bool) {
	// If a move of the base makes the unit read a changed file that it did not, any earlier push may be behind that.
	drawnIn := !pushed && slices.ContainsFunc(candidate.Because, func(file string) bool { return !slices.Contains(unit.Because, file) })
	edited := pushed && (candidate.Edit != unit.Edit || candidate.Edit == "" || c.Survey.Source.Base == unit.Source.Base)
	for i, head := range c.Pull.Heads {
		if drawnIn && head.Surveyed || edited && i == len(c.Pull.Heads)-1 {
			for _, key := range []string{string(candidate.State), candidate.Spec.ID} {
				c.Pull.Edits[key] = union(c.Pull.Edits[key], []int{i})
			}
		}
	}
}

// restart forgets what held only for the unit's earlier code. An apply under way runs to its end.
func (u *Unit) restart() {
	u.Planning, u.Plan, u.Applied, u.Failure, u.Waiver, u.Promised = nil, nil, nil, nil, nil, nil
	u.Destroy, u.Behind, u.Interrupted, u.Note, u.PolicyWaiver = false, false, false, "", ""
	if !u.granted() {
		u.Applying = nil
	}
}

// followVanished deals with a unit that neither the base nor the merge has. If this pull request applied it, it is
// live, and is destroyed from the code that was applied: what was pushed in between may never have been cleared to run.
func (c *Case) followVanished(unit *Unit, namesake *Candidate) {
	if !unit.Touched {
		c.drop(unit)
		return
	}
	if !unit.Removed {
		if unit.Live != nil {
			unit.Spec, unit.Source = unit.Live.Spec, unit.Live.Source
		}
		unit.restart()
		unit.Removed, unit.Upstreams, unit.Fingerprint = true, nil, digest("removed", unit.Fingerprint)
	}
	if unit.Alias, unit.Repo = "", nil; namesake != nil {
		unit.Alias = alias(&unit.Candidate)
	}
}

// trackReaders adds the units that read outputs which the pull request changes, and drops those that nothing keeps.
func (c *Case) trackReaders(surveyed map[State]bool) {
	for _, candidate := range c.graph.sorted {
		unit := c.units[candidate.State]
		if !surveyed[candidate.State] || unit != nil && (unit.Changed || unit.Touched || unit.Requested) {
			continue
		}
		upstreams := c.changedUpstreams(candidate)
		switch {
		case len(upstreams) == 0 && unit != nil:
			c.drop(unit)
		case len(upstreams) > 0 && unit == nil:
			unit = c.follow(candidate, false)
			unit.Behind = !slices.ContainsFunc(upstreams, func(up *Unit) bool { return !c.graph.later(&up.Candidate, candidate) })
		}
	}
}

// drop keeps what was shown of the unit, so that its approval holds if the same content comes back.
func (c *Case) drop(unit *Unit) {
	if delete(c.units, unit.State); len(unit.Shown) > 0 {
		c.Pull.Dropped[unit.State] = unit.Shown
	}
}

// changedUpstreams returns the units of this pull request that have changed, or will change, outputs it reads.
func (c *Case) changedUpstreams(reader *Candidate) []*Unit {
	var upstreams []*Unit
	for _, edge := range reader.Upstreams {
		upstream := c.units[edge.State]
		if upstream != nil && (edge.reads(upstream.Published) || !c.graph.later(&upstream.Candidate, reader) && upstream.willChange(edge)) {
			upstreams = append(upstreams, upstream)
		}
	}
	return upstreams
}

// willChange says whether an apply that is still owed changes outputs that the edge reads.
func (u *Unit) willChange(edge Edge) bool {
	return u.owed() && edge.reads(u.Plan.Outputs)
}
