package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/wording"
	"github.com/terrace/terrace/webhook"
)

// These are the steps that the table tests are written in. Terrace hears of each at once, and publishes the result.

const noApprovals = "environments: [{name: dev, approvals: 0}, {name: prod, approvals: 0}]\n"

// A story is one row of a table: a repository's terrace.yaml, and what happens in it.
type story struct {
	yaml string
	play func(*world)
}

func play(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) { s.play(newWorld(t, s.yaml)) })
	}
}

func same[T any](w *world, what string, got, want T) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(value{})); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (p *pull) reconcile(happened func(*deploy.Evaluation)) *pull {
	p.t.Helper()
	p.ask()
	p.evaluate(happened)
	p.publish()
	p.evaluate(nil) // auto_apply starts only once its content is on show
	p.publish()
	return p
}

// open has ana open a pull request with new code for the units, and lets the workers finish.
func (w *world) open(ids ...string) *pull { return w.newPull().push(ana, ids...).finish() }

func (p *pull) push(by deploy.Member, ids ...string) *pull {
	p.t.Helper()
	p.record.SawPush(p.commit(by, ids...))
	return p.reconcile(nil)
}

// moveBase gives units new code on the default branch, as when a module that they use changes there.
func (p *pull) moveBase(ids ...string) *pull {
	version, adjust := p.next(), p.adjust
	for _, id := range ids {
		p.main[id] = version
	}
	p.adjust = func(c *deploy.Candidate) {
		if adjust != nil {
			adjust(c)
		}
		if slices.Contains(ids, c.Spec.ID) {
			c.Fingerprint += "0"
		}
	}
	return p.reconcile(nil)
}

func (p *pull) addReview(by deploy.Member, state deploy.ReviewState) {
	review := deploy.Review{ID: int64(p.next()), By: by, State: state, Commit: p.facts.Head, At: p.tick()}
	p.facts.Reviews = append(p.facts.Reviews, review)
}

func (p *pull) review(by deploy.Member, state deploy.ReviewState) *pull {
	p.t.Helper()
	p.addReview(by, state)
	return p.reconcile(nil)
}

func (p *pull) approve(by deploy.Member) *pull { return p.review(by, deploy.Approved) }

// write returns a comment that Terrace has yet to hear of.
func (p *pull) write(by deploy.Member, text string) deploy.Command {
	parsed, err := webhook.ParseCommand(text)
	command := deploy.Command{
		ID: int64(p.next()), By: by, At: p.tick(), Seen: p.now, Verb: deploy.Verb(parsed.Verb), Args: parsed.Args,
		Emergency: parsed.Emergency, Reason: parsed.Reason, State: parsed.State, LockID: parsed.LockID,
	}
	if err != nil {
		command.Mistake = err.Error()
	}
	return command
}

// said is a command with its pull request, which has the reply.
type said struct {
	*pull
	id int64
}

func (p *pull) deliver(command deploy.Command) said {
	p.t.Helper()
	return said{p.reconcile(func(e *deploy.Evaluation) { e.Command(command) }), command.ID}
}

func (p *pull) say(by deploy.Member, text string) said { return p.deliver(p.write(by, text)) }

func (s said) reply() *deploy.Reply { return s.replies[s.id] }

func (s said) answered(want deploy.ReplyKind) *pull {
	s.t.Helper()
	if got := s.reply(); got == nil || got.Kind != want {
		s.t.Fatalf("the reply is %+v, want %s", got, want)
	}
	return s.pull
}

func kinds(reasons []deploy.Reason) (list []deploy.ReasonKind) {
	for _, reason := range reasons {
		list = append(list, reason.Kind)
	}
	return list
}

// refused expects exactly these reasons.
func (s said) refused(want ...deploy.ReasonKind) *pull {
	s.t.Helper()
	s.answered(deploy.ReplyRefused)
	same(s.world, "the reasons", kinds(s.reply().Reasons), want)
	return s.pull
}

// ends lets the workers finish, and expects each step of the run to end with the given outcome or first reason.
func (s said) ends(want map[string]string) *pull {
	s.t.Helper()
	s.finish()
	s.answered(deploy.ReplyRunEnded)
	got := map[string]string{}
	for _, step := range s.reply().Run.Steps {
		if got[step.Unit] = string(step.Outcome); len(step.Why) > 0 {
			got[step.Unit] = string(step.Why[0].Kind)
		}
	}
	same(s.world, "the steps", got, want)
	return s.pull
}

// applies expects the run to apply exactly these units.
func (s said) applies(ids ...string) *pull {
	s.t.Helper()
	want := map[string]string{}
	for _, id := range ids {
		want[id] = string(deploy.StepApplied)
	}
	return s.ends(want)
}

// finish lets the workers do all jobs well, and those that follow.
func (p *pull) finish() *pull {
	p.t.Helper()
	return p.finishThose(func(deploy.Work) bool { return true })
}

func (p *pull) finishPlans() *pull {
	p.t.Helper()
	return p.finishThose(func(work deploy.Work) bool { return work.Kind.Plans() })
}

func (p *pull) finishThose(chosen func(deploy.Work) bool) *pull {
	p.t.Helper()
	for range 100 {
		all := p.record.Work()
		i := slices.IndexFunc(all, func(work deploy.Work) bool { return !work.Lost && chosen(work) })
		switch {
		case i < 0:
			return p
		case all[i].Kind == deploy.ApplyJob && all[i].Granted == "":
			p.tryGrant(all[i].Job)
		default:
			p.reconcile(func(e *deploy.Evaluation) { e.Report(all[i], p.resultOf(all[i])) })
		}
	}
	p.t.Fatal("the work does not end")
	return p
}

func (p *pull) tryGrant(job string) (granted bool) {
	p.reconcile(func(e *deploy.Evaluation) {
		e.Advance()
		granted = e.Grant(job, "attempt")
	})
	return granted
}

func (p *pull) job(kind deploy.Kind, id string) deploy.Work {
	p.t.Helper()
	for _, work := range p.record.Work() {
		if work.Kind == kind && work.Unit.ID() == id {
			return work
		}
	}
	p.t.Fatalf("%s has no %s job", id, kind)
	return deploy.Work{}
}

// begin has a worker begin a unit's apply.
func (p *pull) begin(id string) *pull {
	p.t.Helper()
	if !p.tryGrant(p.job(deploy.ApplyJob, id).Job) {
		p.t.Fatalf("%s was not granted", id)
	}
	return p
}

func (p *pull) report(kind deploy.Kind, id string, result deploy.Result) *pull {
	p.t.Helper()
	return p.reconcile(func(e *deploy.Evaluation) { e.Report(p.job(kind, id), &result) })
}

func (p *pull) fail(id string) *pull {
	return p.begin(id).report(deploy.ApplyJob, id, deploy.Result{Error: "the cloud said no"})
}

func (p *pull) interrupt(id string) *pull {
	return p.begin(id).reconcile(func(e *deploy.Evaluation) { e.Interrupt(p.job(deploy.ApplyJob, id)) })
}

func (p *pull) close(state deploy.PullState) *pull {
	p.t.Helper()
	p.end(state)
	p.evaluateAndPublish()
	return p
}

// evaluateAndPublish keeps the change set that the last ask read.
func (p *pull) evaluateAndPublish() {
	p.record.Observe(p.facts)
	p.evaluate(nil)
	p.publish()
}

func (p *pull) unit(id string) *deploy.Unit {
	if i := slices.IndexFunc(p.record.Units, func(u *deploy.Unit) bool { return u.ID() == id }); i >= 0 {
		return p.record.Units[i]
	}
	return nil
}

// is expects a unit to have a status. The empty one stands for not being part of the pull request.
func (p *pull) is(id string, want deploy.Status) *pull {
	p.t.Helper()
	var got deploy.Status
	if unit := p.unit(id); unit != nil {
		got = unit.Status
	}
	same(p.world, "the status of "+id, got, want)
	return p
}

func (p *pull) checks(plan, apply deploy.CheckKind) *pull {
	p.t.Helper()
	gotPlan, gotApply := p.ledger.Checks(p.record, p.verdict)
	if gotPlan.Kind != plan || gotApply.Kind != apply {
		p.t.Fatalf("the checks say %q and %q", wording.TitleCheck(gotPlan).Title, wording.TitleCheck(gotApply).Title)
	}
	return p
}

func (p *pull) green() *pull {
	p.t.Helper()
	return p.checks(deploy.CheckPlanned, deploy.CheckApplied)
}

func (p *pull) notices(want ...deploy.ReasonKind) *pull {
	p.t.Helper()
	same(p.world, "the notices", kinds(p.verdict.Notices), want)
	return p
}

func (p *pull) nextIn(environment string, want deploy.Next) *pull {
	p.t.Helper()
	isIt := func(v deploy.EnvironmentVerdict) bool { return v.Name == environment }
	got := p.verdict.Environments[slices.IndexFunc(p.verdict.Environments, isIt)]
	same(p.world, "what is next in "+environment, got.Next, want)
	return p
}

// recorded returns the audit trail's events of one kind.
func (w *world) recorded(action deploy.Action) []deploy.Event {
	return slices.DeleteFunc(slices.Clone(w.events), func(e deploy.Event) bool { return e.Action != action })
}

// granted returns the units whose applies have begun so far, in order.
func (w *world) granted() string {
	var ids []string
	for _, event := range w.recorded(deploy.GrantGiven) {
		ids = append(ids, event.Units...)
	}
	return strings.Join(ids, " ")
}

func (w *world) grantedOnly(want string) {
	w.t.Helper()
	same(w, "the grants", w.granted(), want)
}

// failPlans makes the plans of these units fail.
func (w *world) failPlans(ids ...string) {
	w.planResult = func(id string, result *deploy.Result) {
		if slices.Contains(ids, id) {
			*result = deploy.Result{Error: "invalid"}
		}
	}
}

// edit changes one unit in every change set.
func (w *world) edit(id string, change func(*deploy.Candidate)) {
	before := w.adjust
	w.adjust = func(c *deploy.Candidate) {
		if before != nil {
			before(c)
		}
		if c.Spec.ID == id {
			change(c)
		}
	}
}
