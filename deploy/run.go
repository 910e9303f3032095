package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/config"
)

// Run is an accepted /apply. It lives until each of its units has an outcome.
type Run struct {
	ID          int64 // its comment; negative for an automatic run
	By          string
	Environment string
	At          time.Time // when the command was written, by GitHub's clock
	Started     time.Time
	Emergency   bool `json:",omitempty"`
	Steps       map[State]*Step
	Inspections map[State]string `json:",omitempty"` // jobs that look for other writers of earlier states
	Stopped     string           `json:",omitempty"` // Markdown
	Remarks     []string         `json:",omitempty"` // Markdown
}

// Step is one unit's part in a run.
type Step struct {
	Unit    string
	Outcome Outcome `json:",omitempty"`
	Why     string  `json:",omitempty"` // Markdown
	Repeat  bool    `json:",omitempty"` // it is applied, but has changes again
	Retries int     `json:",omitempty"`
}

// Outcome is how a step ended. It is empty until then.
type Outcome string

// The outcomes.
const (
	Succeeded  Outcome = "applied"
	NotNeeded  Outcome = "not needed"
	Broke      Outcome = "failed"
	NotStarted Outcome = "not started"
)

func (r *Run) stop(why string) {
	if r.Stopped == "" {
		r.Stopped = why
	}
}

func (r *Run) ended() bool {
	for _, step := range r.Steps {
		if step.Outcome == "" {
			return false
		}
	}
	return true
}

// runOf returns the run that has yet to deal with the unit, if any.
func (p *Pull) runOf(unit *Unit) *Run {
	for _, run := range p.Runs {
		if step := run.Steps[unit.State]; step != nil && step.Outcome == "" {
			return run
		}
	}
	return nil
}

// Commanded says whether an /apply waits for the unit.
func (p *Pull) Commanded(unit *Unit) bool { return p.runOf(unit) != nil }

// AppliesAutomatically says whether any environment needs no command.
func (p *Pull) AppliesAutomatically() bool {
	return slices.ContainsFunc(p.Gates.Environments, func(e config.Environment) bool { return e.AutoApply })
}

// start accepts a request that the gate has passed, and locks its states all at once.
func (c *Case) start(id int64, by string, r request) {
	run := &Run{ID: id, By: by, Environment: r.environment, At: r.at, Started: c.Now, Emergency: r.emergency, Steps: map[State]*Step{}}
	for _, unit := range r.units {
		run.Steps[unit.State] = &Step{Unit: unit.ID(), Repeat: unit.Status == Done}
		unit.Commanded = unit.showing().Content
		if unit.unapplied() {
			c.lock(unit, by)
		}
	}
	if !r.emergency {
		run.Inspections = map[State]string{}
		for _, unit := range c.earlier(r.environment) {
			if unit.inspectable() {
				run.Inspections[unit.State] = c.newJob()
			}
		}
	}
	c.Pull.Runs = append(c.Pull.Runs, run)
	c.Pull.Replies = append(c.Pull.Replies, &Reply{Command: id, Reaction: "rocket"})
	c.audit(Entry{Who: by, Action: "apply " + r.environment, Detail: strings.Join(ids(r.units), ", ")})
	c.refresh() // the run may find plans expired
}

// inspectable says whether promotion rests on what this pull request applied to the unit's state.
func (u *Unit) inspectable() bool { return u.Touched && (u.Status == Done || u.Status == Unchanged) }

func (c *Case) lock(unit *Unit, by string) {
	account := c.Ledger.open(unit)
	if account.Holder == c.Pull.Number {
		return
	}
	if account.Holder != 0 {
		c.audit(Entry{Who: by, Action: "take over lock", Unit: unit.ID(), Detail: fmt.Sprintf("from #%d", account.Holder)})
	}
	account.Holder, account.HeldBy = c.Pull.Number, by
}

// drive asks for the apply of each unit that may go now, and withdraws it from any that may not. A grant is given
// only for an apply that is asked for, so the gate is checked again right before each one.
func (c *Case) drive(run *Run) {
	r := request{environment: run.Environment, at: run.At, emergency: run.Emergency}
	reasons := c.environmentRules(r)
	if final := lasting(reasons); len(final) > 0 {
		run.stop(strings.Join(texts(final), " "))
	}
	for state := range run.Inspections {
		if unit := c.units[state]; unit == nil || !unit.inspectable() || run.Stopped != "" {
			delete(run.Inspections, state)
		}
	}
	for state, step := range run.Steps {
		if c.units[state] == nil && step.Outcome == "" {
			step.Outcome = NotNeeded
		}
	}
	hold := len(reasons) > 0 || len(run.Inspections) > 0
	waves := map[int][]*Unit{}
	for _, unit := range c.inWaveOrder(run) {
		step, wave := run.Steps[unit.State], c.graph.waves[unit.State]
		if _, known := waves[wave]; !known && !run.Emergency {
			waves[wave] = c.beforeWave(run.Environment, wave)
		}
		r.units = []*Unit{unit}
		if ready := c.advanceStep(run, step, r, waves[wave]); !ready || hold {
			unit.Applying = nil
		} else if unit.Applying == nil || unit.Applying.Plan.Job != unit.Plan.Job {
			c.lock(unit, run.By)
			unit.Applying = &Attempt{Job: c.newJob(), Source: unit.Plan.Source, Plan: unit.Plan, Fingerprint: unit.Fingerprint, Run: run.ID}
		}
	}
}

// inWaveOrder returns the run's units that have not begun, each after all that it waits for.
func (c *Case) inWaveOrder(run *Run) []*Unit {
	units := filter(c.Pull.Units, func(u *Unit) bool { return c.Pull.runOf(u) == run && !u.granted() })
	slices.SortStableFunc(units, func(a, b *Unit) int { return c.graph.waves[a.State] - c.graph.waves[b.State] })
	return units
}

// advanceStep says whether the unit may be applied now. If it never will be in this run, the step gets its outcome.
func (c *Case) advanceStep(run *Run, step *Step, r request, earlierWaves []*Unit) bool {
	unit := r.units[0]
	leave := func(why string) bool {
		step.Outcome, step.Why = NotStarted, why
		return false
	}
	if unit.Settled() && (!step.Repeat || unit.Status != Done || !unit.unapplied()) {
		step.Outcome = NotNeeded
		return false
	}
	if run.Stopped != "" {
		return leave(run.Stopped)
	}
	coming := func(other *Unit) bool { return c.Pull.runOf(other) != nil || other.rechecking() }
	stuck := func(other *Unit) bool { return !coming(other) }
	upstreams := filter(c.pendingUpstreams(unit.State), func(upstream *Unit) bool { return !c.skips(r, upstream) })
	switch {
	case slices.ContainsFunc(upstreams, stuck):
		return leave(fmt.Sprintf("Upstream %s is not applied.", unitList(filter(upstreams, stuck))))
	case slices.ContainsFunc(earlierWaves, stuck):
		return leave("An earlier wave is not applied.")
	case len(upstreams) > 0 || len(earlierWaves) > 0:
		return false
	case unit.Status == Waiting:
		return leave(cmp.Or(c.waitsForLater(r.units), "Waits for "+unitList(c.waitsFor(unit))+"."))
	case unit.Status == Planning, unit.Status == Done && unit.Plan.Stale:
		return false
	}
	if reasons := c.unitRules(r, unit); len(reasons) > 0 {
		return leave(strings.Join(texts(reasons), " "))
	}
	return unit.unapplied() && !c.Ledger.busy(unit)
}

// startAutomaticRuns applies environments whose gate is open, where the config asks for it. Each content is tried once.
func (c *Case) startAutomaticRuns() {
	if c.Pull.Unshown() {
		return
	}
	for _, environment := range c.environments() {
		if !c.Pull.Gates.Environment(environment).AutoApply {
			continue
		}
		r := request{environment: environment, units: c.pendingIn(environment)}
		untried := func(u *Unit) bool { return u.Status == Planned && u.Commanded != u.Plan.Content }
		needsPerson := func(u *Unit) bool { return u.Failure != nil || u.Status == Planning || c.Pull.runOf(u) != nil }
		if !slices.ContainsFunc(r.units, untried) || slices.ContainsFunc(r.units, needsPerson) || len(c.judge(r)) > 0 {
			continue
		}
		for _, unit := range r.units {
			if n := len(unit.Shown); n > 0 && !unit.Shown[n-1].From.Before(r.at) {
				r.at = unit.Shown[n-1].From.Add(time.Nanosecond)
			}
		}
		c.Pull.Jobs++
		c.start(-int64(c.Pull.Jobs), automatic, r)
	}
}

// automatic stands in for the commenter of an automatic run.
const automatic = "auto_apply"

func (c *Case) pendingIn(environment string) []*Unit {
	return filter(c.Pull.Units, func(u *Unit) bool { return u.Spec.Environment == environment && !u.Settled() })
}
