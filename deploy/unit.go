package deploy

import (
	"cmp"
	"time"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// Unit is a candidate that is part of a pull request, with its progress.
type Unit struct {
	Candidate
	Source   Source // the code it is planned from
	Status   Status
	Note     string   `json:",omitempty"` // why it was planned again
	Others   []int    `json:",omitempty"` // other open pull requests on its state
	WaitsFor []string `json:",omitempty"`

	Requested   bool `json:",omitempty"` // added by /plan LAYER
	Destroy     bool `json:",omitempty"` // removed, and /destroy was given
	Touched     bool `json:",omitempty"` // an apply has started, so it stays until the pull request ends
	Interrupted bool `json:",omitempty"` // until someone asks for a fresh plan
	// Behind marks a unit that was settled until a later environment applied. It is owed, but holds up nothing:
	// that would stop the very promotion it waits for.
	Behind bool `json:",omitempty"`

	Planning *Attempt `json:",omitempty"`
	Plan     *Plan    `json:",omitempty"` // the last one at this fingerprint
	Applying *Attempt `json:",omitempty"`
	Applied  *Applied `json:",omitempty"`
	Failure  *Failure `json:",omitempty"`
	Lost     *Attempt `json:",omitempty"` // an interrupted apply, whose result may yet arrive
	Live     *Live    `json:",omitempty"`
	Unlock   *Unlock  `json:",omitempty"`

	AppliedAt    time.Time `json:",omitzero"`
	LastApply    string    `json:",omitempty"` // the job last granted, for its log
	Published    []string  `json:",omitempty"` // outputs that have changed for this pull request's sake
	Promised     []string  `json:",omitempty"` // outputs that its last plan would change
	Version      string    `json:",omitempty"` // of its state after its last apply, to notice other writers
	Previous     string    `json:",omitempty"` // the digest before the last push
	Shown        []Showing `json:",omitempty"`
	Waiver       *Waiver   `json:",omitempty"`
	PolicyWaiver string    `json:",omitempty"` // the content whose violations an owner waived
	Commanded    string    `json:",omitempty"` // the content that a run last took on
}

// Attempt is a job that has been asked for.
type Attempt struct {
	Job         string
	Source      Source
	Seen        map[State]int `json:",omitempty"` // of a plan
	Policies    string        `json:",omitempty"` // of a plan
	Plan        *Plan         `json:",omitempty"` // of an apply
	Fingerprint string        `json:",omitempty"` // of an apply
	Run         int64         `json:",omitempty"` // of an apply
	Granted     string        `json:",omitempty"` // the one worker's attempt that may apply
}

// Plan is what the gate needs to know of a finished plan.
type Plan struct {
	Job      string
	Source   Source
	At       time.Time
	Seen     map[State]int // the applies it has seen of its own and its upstreams' states
	Policies string        `json:",omitempty"`

	Error      string `json:",omitempty"`
	File       string `json:",omitempty"` // where the error is
	Line       int    `json:",omitempty"`
	Validated  bool   `json:",omitempty"`
	Changes    bool   `json:",omitempty"`
	NewState   bool   `json:",omitempty"`
	Violations int    `json:",omitempty"`

	Content  string   `json:",omitempty"` // what an approval covers
	Finishes []string `json:",omitempty"` // contents whose failed applies it only completes
	Digest   string   `json:",omitempty"`
	Resolved string   `json:",omitempty"`
	Bundle   string   `json:",omitempty"` // the saved plan's hash
	Outputs  []string `json:",omitempty"`

	Spent bool `json:",omitempty"`
	Stale bool `json:",omitempty"`

	// Result is stored apart, being large. The caller fills it in for every plan that Plans lists.
	Result *Result `json:"-"`
}

func (p *Plan) summary() *summarizer.Plan {
	if p == nil || p.Result == nil {
		return nil
	}
	return p.Result.Summary
}

// Applied is a successful apply at the unit's present fingerprint.
type Applied struct {
	Plan *Plan
	Seen map[State]int
}

// Live is the code that a unit was last applied from, kept once the pull request has moved on from it.
type Live struct {
	Spec   planner.Unit
	Source Source
}

// Failure is an apply that failed.
type Failure struct {
	Plan         *Plan
	Error        string   `json:",omitempty"`
	Done, Failed []string `json:",omitempty"`
}

// Waiver lets a unit stop blocking without an apply, once it is approved.
type Waiver struct {
	Verb, By, Reason string
	Taken            bool `json:",omitempty"` // it has been approved at some time
}

// Unlock is a request to free Terraform's own lock.
type Unlock struct {
	Job, LockID string
	Command     int64
}

// Plans lists every plan in the record.
func (p *Pull) Plans() []*Plan {
	plans := make([]*Plan, 0, len(p.Units))
	add := func(plan *Plan) {
		if plan != nil {
			plans = append(plans, plan)
		}
	}
	for _, unit := range p.Units {
		add(unit.Plan)
		if unit.Applying != nil {
			add(unit.Applying.Plan)
		}
		if unit.Applied != nil {
			add(unit.Applied.Plan)
		}
		if unit.Failure != nil {
			add(unit.Failure.Plan)
		}
	}
	return plans
}

// ID is the unit's name in comments and commands.
func (c *Candidate) ID() string { return cmp.Or(c.Alias, c.Spec.ID) }

func (u *Unit) granted() bool { return u.Applying != nil && u.Applying.Granted != "" }

// unapplied says whether its plan has changes that nobody has begun to apply.
func (u *Unit) unapplied() bool { return u.Plan != nil && u.Plan.Changes && !u.Plan.Spent }

// replan keeps the plan on show but asks for another.
func (u *Unit) replan(why string) {
	if u.Plan != nil {
		u.Plan.Stale, u.Note = true, why
	}
}
