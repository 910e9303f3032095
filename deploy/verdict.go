package deploy

import (
	"slices"
	"time"

	"github.com/terrace/terrace/summarizer"
)

// Verdict is what an evaluation concludes. The comment, the checks and the pages all show this one value.
type Verdict struct {
	Environments []EnvironmentVerdict // in promotion order
	Rules        *RuleVerdict         // nil unless the pull request loosens the gate
	Notices      []Reason
	Paused       Reason               // why auto_apply waits for a person, if it has anything to apply
	Versions     []summarizer.Running // what each environment runs of the modules and providers that change
	Plan, Apply  Check
	// ChangesIn is how long it is until the clock alone changes the verdict. It is zero if it never will.
	ChangesIn time.Duration
}

// EnvironmentVerdict says what an environment waits for, before anyone tries.
type EnvironmentVerdict struct {
	Name     string
	Next     Next
	WaitsFor string    // for NextWaitForEarlier: the environment
	Until    time.Time // for NextSoak
	Blockers []Reason
}

// Next is the most pressing thing about an environment.
type Next int

// What can come next.
const (
	NextNoChanges Next = iota
	NextApplied
	NextSkipped
	NextApplying
	NextNeverApplied // the pull request has ended
	NextClearance
	NextPlanning
	NextInterrupted
	NextFixPlan
	NextPlanAgain
	NextBlocked
	NextApproveSkip
	NextWaitForEarlier
	NextApprove
	NextSoak
	NextLocked
	NextFinishFailed
	NextApplyApproved
	NextApply
)

func (e *Evaluation) conclude() Verdict {
	e.finishReplies()
	verdict := Verdict{
		Rules: e.ruleVerdict(), Notices: e.notices(), Versions: e.versionsInUse(), ChangesIn: e.nextSoakEnd(),
	}
	for _, environment := range e.environments() {
		verdict.Environments = append(verdict.Environments, e.environmentVerdict(environment))
	}
	automatic := func(u *Unit) bool { return e.Pull.Config.Environment(u.Spec.Environment).AutoApply }
	if e.Pull.Facts.Open() && slices.ContainsFunc(unsettled(e.Pull.Units), automatic) {
		verdict.Paused = e.Pull.Paused
	}
	verdict.Plan, verdict.Apply = e.Pull.planCheck(), e.applyCheck(verdict.Rules)
	e.completeStandings()
	e.updatePresence(verdict)
	return verdict
}

func (e *Evaluation) environmentVerdict(environment string) EnvironmentVerdict {
	verdict := EnvironmentVerdict{Name: environment}
	all := inEnvironment(e.Pull.Units, environment)
	r := request{environment: environment, units: unsettled(all)}
	switch {
	case len(r.units) == 0:
		verdict.Next = nextOfSettled(all)
	case slices.ContainsFunc(r.units, e.Pull.InRun):
		verdict.Next = NextApplying
	case !e.Pull.Facts.Open():
		verdict.Next = NextNeverApplied
	case anyWithStatus(r.units, Held):
		verdict.Next = NextClearance
	case slices.ContainsFunc(r.units, (*Unit).undecided):
		verdict.Next = NextPlanning
	default:
		reasons := e.judge(r)
		verdict.Next, verdict.Blockers = e.next(r, reasons), e.blockers(r, reasons)
	}
	switch verdict.Next {
	case NextSoak:
		verdict.Until = e.soakEnds(environment)
	case NextWaitForEarlier:
		owed := filter(e.earlier(environment), func(u *Unit) bool { return u.holdsUp() || e.beingOverwritten(u) })
		verdict.WaitsFor = slices.MaxFunc(owed, e.graph.compare).Spec.Environment
	}
	return verdict
}

func nextOfSettled(units []*Unit) Next {
	switch {
	case anyWithStatus(units, Done) || slices.ContainsFunc(withStatus(units, Unchanged), (*Unit).Touched):
		return NextApplied
	case anyWithStatus(units, Skipped):
		return NextSkipped
	default:
		return NextNoChanges
	}
}

// blockers leaves out promotion order, which Next tells, and what is wrong with the pull request, which notices tell.
func (e *Evaluation) blockers(r request, reasons []Reason) []Reason {
	blockers := filter(reasons, func(why Reason) bool { return why.Rule() != RuleOrder && why.Rule() != RuleOpen })
	if advice := e.needsLaterState(r.units); !advice.IsZero() {
		return slices.Insert(blockers, 0, advice)
	}
	return blockers
}

func (e *Evaluation) next(r request, reasons []Reason) Next {
	unmet := func(rule Rule) bool {
		return slices.ContainsFunc(reasons, func(reason Reason) bool { return reason.Rule() == rule })
	}
	some := func(status Status) bool { return anyWithStatus(r.units, status) }
	all := func(status Status) bool { return len(withStatus(r.units, status)) == len(r.units) }
	switch {
	case some(Interrupted):
		return NextInterrupted
	case some(Failed):
		return NextFixPlan
	case some(Cancelled):
		return NextPlanAgain
	case unmet(RuleOpen), unmet(RulePlanned) && !some(SkipPending):
		return NextBlocked
	case all(SkipPending):
		return NextApproveSkip
	case unmet(RuleOrder):
		return NextWaitForEarlier
	case unmet(RuleApproval):
		return NextApprove
	case unmet(RuleSoak):
		return NextSoak
	case unmet(RuleLock):
		return NextLocked
	case len(reasons) > 0, all(Waiting):
		return NextBlocked
	case slices.ContainsFunc(r.units, (*Unit).applyBroke):
		return NextFinishFailed
	case e.Pull.Config.Environment(r.environment).RequiredApprovals() > 0:
		return NextApplyApproved
	default:
		return NextApply
	}
}

func (e *Evaluation) notices() []Reason {
	pull := e.Pull
	if !pull.Facts.Open() {
		return e.closingNotices()
	}
	var notices []Reason
	if pull.Obstacle != "" || !pull.mayRun() && len(unsettled(pull.Units)) > 0 {
		notices = append(notices, pull.whyNotRun())
	}
	if len(pull.Units) == 0 {
		return notices
	}
	if !pull.baseAllowed() {
		notices = append(notices, pull.BaseProblem())
	}
	return append(notices, e.Changes.Warnings...)
}
