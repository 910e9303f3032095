package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer"
)

// Kind is what a job does.
type Kind string

// The kinds of job.
const (
	PlanJob    Kind = "plan"
	ApplyJob   Kind = "apply"
	InspectJob Kind = "inspect" // reads the state's version
	UnlockJob  Kind = "unlock"  // frees Terraform's lock
)

// maxStaleRetries bounds how often one command plans a unit again because Terraform refused its saved plan.
const maxStaleRetries = 2

// Work is a job that should be queued or running.
type Work struct {
	Kind    Kind
	Job     string
	Unit    *Unit
	Source  Source
	Plan    *Plan  // of an apply
	Granted string // of an apply that has begun
	Lost    bool   // it was given up, and only a late result is looked for
}

// Result is what a worker reports. It holds no secret.
type Result struct {
	Error   string  `json:",omitempty"`
	File    string  `json:",omitempty"`
	Line    int     `json:",omitempty"`
	Seconds float64 `json:",omitempty"`

	Summary    *summarizer.Plan       `json:",omitempty"`
	Resolved   string                 `json:",omitempty"`
	Bundle     string                 `json:",omitempty"`
	Validated  bool                   `json:",omitempty"`
	Violations []summarizer.Violation `json:",omitempty"`
	Extras     []summarizer.Extra     `json:",omitempty"`

	Stale        bool     `json:",omitempty"` // the saved plan was refused, and nothing changed
	Version      string   `json:",omitempty"`
	Done, Failed []string `json:",omitempty"`
	Rescued      bool     `json:",omitempty"` // errored.tfstate is in the store
}

// Work lists the jobs that the pull request waits for.
func (p *Pull) Work() []Work {
	var work []Work
	for _, unit := range p.Units {
		if a := unit.Planning; a != nil {
			work = append(work, Work{Kind: PlanJob, Job: a.Job, Unit: unit, Source: a.Source})
		}
		if a := unit.Applying; a != nil {
			work = append(work, Work{Kind: ApplyJob, Job: a.Job, Unit: unit, Source: a.Source, Plan: a.Plan, Granted: a.Granted})
		}
		if a := unit.Lost; a != nil {
			work = append(work, Work{Kind: ApplyJob, Job: a.Job, Unit: unit, Granted: a.Granted, Lost: true})
		}
		if unit.Unlock != nil {
			work = append(work, Work{Kind: UnlockJob, Job: unit.Unlock.Job, Unit: unit, Source: unit.Source})
		}
		for _, run := range p.Runs {
			if job, ok := run.Inspections[unit.State]; ok {
				work = append(work, Work{Kind: InspectJob, Job: job, Unit: unit, Source: unit.Source})
			}
		}
	}
	return work
}

// Busy says whether work is under way or about to be.
func (p *Pull) Busy() bool {
	return len(p.Runs) > 0 || p.planning() || slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Unlock != nil })
}

// Grant lets one attempt at an apply job begin, and spends its plan. Call it right after Advance on fresh facts,
// and store the case durably before the worker hears of it.
func (c *Case) Grant(job, attempt string) bool {
	i := slices.IndexFunc(c.Pull.Units, func(u *Unit) bool { return u.Applying != nil && u.Applying.Job == job })
	if i < 0 || attempt == "" {
		return false
	}
	unit := c.Pull.Units[i]
	apply := unit.Applying
	if apply.Granted == "" {
		apply.Granted, apply.Plan.Spent, unit.Plan.Spent = attempt, true, true
		unit.Promised = nil
		unit.Touched, unit.LastApply, unit.Live, unit.Applied, unit.Failure = true, job, nil, nil, nil
		c.Ledger.open(unit).Running = job
		approvers, _ := c.approvers(unit, c.pushers(unit))
		entry := Entry{Who: c.Pull.runOf(unit).By, Action: "grant", Unit: unit.ID(), Content: apply.Plan.Content}
		for _, approver := range approvers {
			entry.Approvers = append(entry.Approvers, approver.Login)
		}
		c.audit(entry)
	}
	return apply.Granted == attempt
}

// Report takes in the result of a job that Work listed.
func (c *Case) Report(work Work, result *Result) {
	switch unit := work.Unit; {
	case work.Kind == PlanJob:
		c.planned(unit, result)
	case work.Kind == InspectJob:
		c.inspected(work, result)
	case work.Kind == UnlockJob:
		c.unlocked(unit, result)
	case work.Lost:
		c.reportedLate(unit, result)
	default:
		c.applied(unit, result)
	}
}

func (c *Case) planned(unit *Unit, result *Result) {
	attempt := unit.Planning
	plan := &Plan{
		Job: attempt.Job, Source: attempt.Source, At: c.Now, Seen: attempt.Seen, Policies: attempt.Policies, Result: result,
		Error: result.Error, File: result.File, Line: result.Line, Validated: result.Validated, Resolved: result.Resolved, Bundle: result.Bundle,
		Violations: count(result.Violations, func(v summarizer.Violation) bool { return !v.Warning }),
	}
	if summary := result.Summary; summary != nil && plan.Error == "" {
		plan.Changes, plan.NewState, plan.Outputs, plan.Digest = summary.HasChanges(), summary.NewState, summary.ChangedOutputs(), summary.Digest
		plan.Content = digest(unit.Fingerprint, unit.Spec.Environment, result.Resolved, summary.Digest)
		if failure := unit.Failure; failure != nil && failure.Plan != nil && failure.Plan.Resolved == plan.Resolved &&
			failure.Plan.summary() != nil && summary.RemainderOf(failure.Plan.summary()) {
			plan.Finishes = append(slices.Clone(failure.Plan.Finishes), failure.Plan.Content)
		}
	} else if !plan.Validated {
		plan.Error = cmp.Or(plan.Error, "The worker reported no plan.")
	}
	if plan.clean() {
		unit.Failure, unit.Behind = nil, false
	}
	if plan.Content != "" {
		c.keepReaders(unit, plan)
	}
	unit.Planning, unit.Plan = nil, plan
}

// keepReaders deals with outputs that are already as the pull request wants them, because a person or another pull
// request applied them. The new plan no longer shows them, but their readers are still behind.
func (c *Case) keepReaders(unit *Unit, plan *Plan) {
	account := c.Ledger.Account(unit.State)
	if unit.Changed {
		unit.Published = union(unit.Published, account.Unmerged)
	}
	arrived := filter(unit.Promised, func(output string) bool { return !slices.Contains(plan.Outputs, output) })
	if unit.Promised = plan.Outputs; len(arrived) == 0 {
		return
	}
	c.Ledger.wrote(unit, arrived)
	if plan.Seen[unit.State] == account.Applies {
		plan.Seen = withSeen(plan.Seen, unit.State, account.Applies+1)
	}
}

func withSeen(seen map[State]int, state State, applies int) map[State]int {
	updated := map[State]int{}
	maps.Copy(updated, seen)
	updated[state] = applies
	return updated
}

func (c *Case) applied(unit *Unit, result *Result) {
	apply := unit.Applying
	current := apply.Fingerprint == unit.Fingerprint
	if apply.Granted != "" {
		c.closeAccount(unit, apply, result)
	}
	unit.Applying = nil
	step := c.stepOf(unit, apply)
	switch {
	case result.Stale && step.Retries < maxStaleRetries:
		step.Retries++
		unit.replan("Planned again: " + result.Error)
	case result.Error != "":
		step.Outcome, step.Why = Broke, describeFailure(result)
		if current {
			unit.Applied, unit.Failure = nil, &Failure{Plan: apply.Plan, Error: result.Error, Done: result.Done, Failed: result.Failed}
			unit.replan("")
		}
	default:
		step.Outcome, unit.AppliedAt, unit.Version = Succeeded, c.Now, result.Version
		if current {
			seen := withSeen(apply.Plan.Seen, unit.State, c.Ledger.Account(unit.State).Applies)
			unit.Applied, unit.Behind, unit.Note = &Applied{Plan: apply.Plan, Seen: seen}, false, ""
		}
	}
}

func (c *Case) stepOf(unit *Unit, apply *Attempt) *Step {
	i := slices.IndexFunc(c.Pull.Runs, func(run *Run) bool { return run.ID == apply.Run })
	return c.Pull.Runs[i].Steps[unit.State]
}

// closeAccount enters the end of an apply in the ledger. Even a failed one may have written the state.
func (c *Case) closeAccount(unit *Unit, apply *Attempt, result *Result) {
	outputs := apply.Plan.Outputs
	if result.Stale {
		outputs = nil
	}
	account := c.Ledger.wrote(unit, outputs)
	if account.Running == apply.Job {
		account.Running = ""
	}
	if result.Rescued {
		account.Rescued = apply.Job
	}
	action := "applied"
	if result.Error != "" {
		action = "apply failed"
	} else if apply.Fingerprint == unit.Fingerprint {
		account.Unapplied = 0
		account.noteRan(slices.Concat(unit.BaseModules, unit.Spec.Modules))
	}
	detail, _, _ := strings.Cut(strings.TrimSpace(result.Error), "\n")
	c.audit(Entry{Who: "terrace", Action: action, Unit: unit.ID(), Commit: apply.Source.Head, Content: apply.Plan.Content, Detail: detail})
}

// Interrupt gives up on an apply whose worker was lost after its grant. It is never tried again.
func (c *Case) Interrupt(work Work) {
	unit, apply := work.Unit, work.Unit.Applying
	c.closeAccount(unit, apply, &Result{Error: "interrupted: its worker was lost"})
	step := c.stepOf(unit, apply)
	step.Outcome, step.Why = Broke, "**Interrupted**: "+interruptedRemedy
	unit.Applying, unit.Lost, unit.Interrupted = nil, apply, true
	unit.Shown = nil // no earlier approval may cover what comes next, even if it looks the same
	unit.replan("")
}

const interruptedRemedy = "its worker was lost during the apply, so some changes may be live without being in the state. " +
	"Check them, free Terraform's lock if it is held (`/unlock --state UNIT LOCK_ID`), then `/plan`, approve and apply again."

// reportedLate takes in the word of a worker that was given up for lost. The unit still needs its fresh plan.
func (c *Case) reportedLate(unit *Unit, result *Result) {
	c.closeAccount(unit, unit.Lost, result)
	unit.Lost, unit.Note = nil, "Its worker has since reported that the apply "+cmp.Or(when(result.Error != "", "failed."), "finished.")
}

const otherWriter = "Something else wrote its state since it was applied, so it was planned again."

func (c *Case) inspected(work Work, result *Result) {
	unit := work.Unit
	for _, run := range c.Pull.Runs {
		if run.Inspections[unit.State] != work.Job {
			continue
		}
		delete(run.Inspections, unit.State)
		switch {
		case result.Error != "":
			run.stop(fmt.Sprintf("The state of %s could not be read, so it may not be as it was applied:\n\n%s", code(unit.ID()), fence(result.Error)))
		case result.Version != unit.Version:
			c.Ledger.wrote(unit, nil) // so that readers and other pull requests plan again too
			unit.Applied, unit.Version = nil, result.Version
			unit.replan(otherWriter)
			run.Remarks = append(run.Remarks, fmt.Sprintf("Something else wrote the state of %s since it was applied, so it is planned again first.", code(unit.ID())))
		}
	}
}
