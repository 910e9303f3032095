package record

import (
	"maps"
	"slices"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
)

// pullV1 is a pull request in format 1, which is read and never written. That format held flags where there is now a
// phase, and finished Markdown where there are now reasons and events. The Markdown is carried over as it is.
type pullV1 struct {
	pullBasics
	Facts   factsV1      `json:"Facts"`
	Pushes  []storedPush `json:"Pushes"` // without kinds
	Units   []unitV1     `json:"Units"`
	Runs    []runV1      `json:"Runs"`
	Replies []replyV1    `json:"Replies"`
	WaysOut []string     `json:"WaysOut"`
}

func (v pullV1) load() *Pull {
	p := v.pullBasics.load()
	p.Facts, p.Units, p.Runs = v.Facts.load(), each(v.Units, unitV1.load), each(v.Runs, runV1.load)
	p.Pushes = each(v.Pushes, func(push storedPush) deploy.Push {
		if push.Kind = deploy.ToOwnBranch; push.From == "" {
			push.Kind = deploy.Opening
		}
		return push.load()
	})
	p.Replies = each(v.Replies, func(reply replyV1) *deploy.Reply { return reply.load(p.Runs) })
	p.Overrides = each(v.WaysOut, func(text string) deploy.Event {
		return deploy.Event{Action: deploy.QuotedOverride, Text: text}
	})
	return p
}

type factsV1 struct {
	storedFacts
	Open   bool              `json:"Open"`
	Merged bool              `json:"Merged"`
	Checks map[string]string `json:"Checks"`
}

func (v factsV1) load() deploy.Facts {
	facts := v.storedFacts.load()
	switch {
	case v.Open:
		facts.State = deploy.Open
	case v.Merged:
		facts.State = deploy.Merged
	default:
		facts.State = deploy.Closed
	}
	for _, name := range slices.Sorted(maps.Keys(v.Checks)) {
		if github.Passes(v.Checks[name]) {
			facts.PassedChecks = append(facts.PassedChecks, name)
		}
	}
	return facts
}

type unitV1 struct {
	storedCandidate
	Source      deploy.Source      `json:"Source"`
	Note        string             `json:"Note"`
	Requested   bool               `json:"Requested"`
	Destroy     bool               `json:"Destroy"`
	Interrupted bool               `json:"Interrupted"`
	Behind      bool               `json:"Behind"`
	Planning    *storedPendingPlan `json:"Planning"`
	Plan        *planV1            `json:"Plan"`
	Applying    *applyV1           `json:"Applying"`
	Applied     *appliedV1         `json:"Applied"`
	Failure     *failureV1         `json:"Failure"`
	Lost        *applyV1           `json:"Lost"`
	Live        *storedLive        `json:"Live"`
	Unlock      *storedUnlock      `json:"Unlock"`
	AppliedAt   time.Time          `json:"AppliedAt"`
	LastApply   string             `json:"LastApply"`
	Published   []string           `json:"Published"`
	Promised    []string           `json:"Promised"`
	Version     string             `json:"Version"`
	Previous    string             `json:"Previous"`
	Shown       storedVersions     `json:"Shown"`
	Skip        *storedSkip        `json:"Waiver"`
	Waived      string             `json:"PolicyWaiver"` // the content whose policy failures are accepted
	Commanded   string             `json:"Commanded"`
}

func (v unitV1) load() *deploy.Unit {
	unit := &deploy.Unit{
		Candidate: v.storedCandidate.load(), Source: v.Source, Phase: v.phase(),
		Progress: v.progress(), History: v.history(),
	}
	if unit.Phase == deploy.PhaseApplying {
		unit.Running = optional(v.Applying, applyV1.load)
	} else {
		unit.Queued = optional(v.Applying, applyV1.load)
	}
	return unit
}

func (v unitV1) phase() deploy.Phase {
	needsPlan := v.Plan == nil || v.Plan.Stale
	switch {
	case v.Applying != nil && v.Applying.Granted != "":
		return deploy.PhaseApplying
	case v.Interrupted:
		return deploy.PhaseInterrupted
	case v.Applied != nil && needsPlan:
		return deploy.PhaseRechecking
	case v.Applied != nil:
		return deploy.PhaseApplied
	case needsPlan:
		return deploy.PhaseUnplanned
	default:
		return deploy.PhasePlanned
	}
}

func (v unitV1) progress() deploy.Progress {
	progress := deploy.Progress{
		Planning: (*deploy.PendingPlan)(v.Planning), Plan: optional(v.Plan, planV1.load), Skip: (*deploy.Skip)(v.Skip),
		Destroy: v.Destroy, PlannedOutputs: v.Promised, Trailing: v.Behind,
	}
	if v.Note != "" {
		progress.Note = deploy.Reason{Kind: deploy.Quoted, Text: v.Note}
	}
	if v.Plan != nil && v.Waived != "" && v.Waived == v.Plan.Content {
		progress.Waiver = &deploy.Waiver{Content: v.Waived}
	}
	if v.Applied != nil {
		progress.Applied = &deploy.Applied{Plan: new(v.Applied.Plan.load()), Seen: v.Applied.Seen}
	}
	if f := v.Failure; f != nil {
		progress.Failure = &deploy.Failure{Plan: new(f.Plan.load()), Error: f.Error, Done: f.Done}
		if f.Plan.Spent {
			progress.Partial = []*deploy.Plan{progress.Failure.Plan}
		}
	}
	return progress
}

// completeWaivers needs the plans' results. A waiver of format 1 did not list its policy failures, so it is kept for
// those of the stored plan, which the comment shows as waived.
func completeWaivers(pull *deploy.Pull) {
	for _, unit := range pull.Units {
		if unit.Waiver != nil && len(unit.Waiver.Violations) == 0 {
			unit.Waiver = unit.Plan.Waiver()
		}
	}
}

func (v unitV1) history() deploy.History {
	history := deploy.History{
		Requested: v.Requested, Lost: optional(v.Lost, applyV1.load), LastGrant: deploy.Grant{Job: v.LastApply},
		AppliedAt: v.AppliedAt, Live: (*deploy.Live)(v.Live), Unlock: (*deploy.Unlock)(v.Unlock),
		StateVersion: v.Version, ChangedOutputs: v.Published,
		Published: v.Shown.load(), PreviousDigest: v.Previous, Commanded: v.Commanded,
	}
	if v.Plan != nil && v.Plan.Spent {
		history.LastGrant.Plan = v.Plan.Job
	}
	if v.Failure != nil {
		history.Hold, history.FailedAt = deploy.HoldAfterFailure, v.Failure.Failed
	}
	if v.Interrupted {
		history.Hold = deploy.HoldAfterInterruption
	}
	if !v.AppliedAt.IsZero() || v.Failure != nil || v.Interrupted {
		history.Applies = 1 // at least
	}
	return history
}

type planV1 struct {
	storedPlan
	Validated bool `json:"Validated"`
	Changes   bool `json:"Changes"`
	Spent     bool `json:"Spent"`
	Stale     bool `json:"Stale"`
}

func (v planV1) load() deploy.Plan {
	switch {
	case v.Error != "":
		v.Kind = deploy.PlanFailed
	case v.Validated:
		v.Kind = deploy.PlanValidated
	case v.Changes:
		v.Kind = deploy.PlanChanges
	default:
		v.Kind = deploy.PlanClean
	}
	return deploy.Plan(v.storedPlan)
}

type applyV1 struct {
	Job         string `json:"Job"`
	Plan        planV1 `json:"Plan"`
	Fingerprint string `json:"Fingerprint"`
	Run         int64  `json:"Run"`
	Granted     string `json:"Granted"`
}

func (v applyV1) load() deploy.Apply {
	return deploy.Apply{Job: v.Job, Plan: new(v.Plan.load()), Fingerprint: v.Fingerprint, Run: v.Run, Attempt: v.Granted}
}

type appliedV1 struct {
	Plan planV1      `json:"Plan"`
	Seen deploy.Seen `json:"Seen"`
}

type failureV1 struct {
	Plan   planV1   `json:"Plan"`
	Error  string   `json:"Error"`
	Done   []string `json:"Done"`
	Failed []string `json:"Failed"`
}

type runV1 struct {
	ID          int64                   `json:"ID"`
	By          string                  `json:"By"`
	Environment string                  `json:"Environment"`
	At          time.Time               `json:"At"`
	Started     time.Time               `json:"Started"`
	Emergency   bool                    `json:"Emergency"`
	Steps       map[deploy.State]stepV1 `json:"Steps"`
	Inspections map[deploy.State]string `json:"Inspections"`
	Stopped     string                  `json:"Stopped"`
	Remarks     []string                `json:"Remarks"`
}

func (v runV1) load() *deploy.Run {
	run := &deploy.Run{
		ID: v.ID, By: v.By, Environment: v.Environment, Emergency: v.Emergency,
		At: v.At, Started: v.Started, Moved: v.Started,
		Steps: eachValue(v.Steps, stepV1.load), Inspections: v.Inspections,
		Stopped: quoted(v.Stopped), Remarks: quoted(v.Remarks...),
	}
	if run.Automatic() {
		run.By = ""
	}
	return run
}

type stepV1 struct {
	Unit    string         `json:"Unit"`
	Outcome deploy.Outcome `json:"Outcome"`
	Why     string         `json:"Why"`
	Repeat  bool           `json:"Repeat"`
	Retries int            `json:"Retries"`
}

func (v stepV1) load() *deploy.Step {
	return &deploy.Step{Unit: v.Unit, Outcome: v.Outcome, Why: quoted(v.Why), Repeat: v.Repeat, Retries: v.Retries}
}

type replyV1 struct {
	Command int64  `json:"Command"`
	Text    string `json:"Text"`
	Final   bool   `json:"Final"`
	Plans   int    `json:"Plans"`
}

func (v replyV1) load(runs []*deploy.Run) *deploy.Reply {
	reply := &deploy.Reply{Command: v.Command}
	switch {
	case v.Final:
		reply.Kind, reply.Reasons = deploy.ReplyNotice, quoted(v.Text)
	case v.Plans > 0:
		reply.Kind, reply.Count = deploy.ReplyPlanning, v.Plans
	case slices.ContainsFunc(runs, func(run *deploy.Run) bool { return run.ID == v.Command }):
		reply.Kind = deploy.ReplyRunning
	default:
		reply.Kind = deploy.ReplyFreeingLock
	}
	return reply
}

func quoted(texts ...string) []deploy.Reason {
	var reasons []deploy.Reason
	for _, text := range texts {
		if text != "" {
			reasons = append(reasons, deploy.Reason{Kind: deploy.Quoted, Text: text})
		}
	}
	return reasons
}
