package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/queue"
)

// watched is a job that the pull request waited for when the pass began.
type watched struct {
	deploy.Work
	status queue.Status
	result *deploy.Result
}

// lost says whether an apply's one attempt no longer holds its job.
func (w watched) lost() bool { return w.Granted != "" && w.status.Attempt != w.Granted }

// watchJobs asks for results only after statuses: a worker stores its result before it lets go of its job.
func (p *pass) watchJobs(ctx context.Context) ([]watched, error) {
	work := p.pull.Work()
	if len(work) == 0 {
		return nil, nil
	}
	jobs, ids := make([]watched, len(work)), make([]string, len(work))
	for i := range work {
		ids[i] = work[i].Job
	}
	statuses, err := p.Queue.Jobs.Status(ctx, ids...)
	if err != nil {
		return nil, err
	}
	var ended []*watched
	var names []string
	for i := range work {
		if jobs[i] = (watched{Work: work[i], status: statuses[i]}); statuses[i].State == queue.Gone || jobs[i].lost() {
			ended, names = append(ended, &jobs[i]), append(names, job.ResultName(work[i].Job, work[i].Granted))
		}
	}
	results, err := p.Records.Results(ctx, names)
	for i, result := range results {
		ended[i].result = result
	}
	return jobs, err
}

func (p *pass) reportResults(c *deploy.Case, jobs []watched) {
	for _, w := range jobs {
		switch {
		case w.result != nil:
			c.Report(w.Work, w.result)
			if w.Kind == deploy.PlanJob {
				p.durations.Add(w.Unit.State, w.result.Seconds)
			}
		case w.lost() && !w.Lost:
			p.log.Error("an apply was interrupted", "job", w.Job, "unit", w.Unit.ID())
			c.Interrupt(w.Work)
		}
	}
}

// answers are the replies to workers, by where each waits.
type answers map[string]job.Answer

func (a answers) anyGranted() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a)), func(answer job.Answer) bool { return answer.Value != nil })
}

func (p *pass) decideGrants(c *deploy.Case, jobs []watched) answers {
	decided := answers{}
	for _, request := range p.mail.requests {
		holds := slices.ContainsFunc(jobs, func(w watched) bool { return w.Job == request.Job && w.status.Attempt == request.Attempt })
		decided[request.ReplyTo] = job.Answer{Refusal: "the gate is no longer open"}
		if holds && c.Grant(request.Job, request.Attempt) {
			decided[request.ReplyTo] = job.Answer{Value: job.Grant(p.key, request.Job, request.Attempt)}
		}
	}
	if decided.anyGranted() {
		c.Advance()
	}
	return decided
}

func (r *Reviewer) answer(ctx context.Context, decided answers) error {
	for replyTo, answer := range decided {
		if err := r.Queue.Replies.Send(ctx, replyTo, job.Pack(r.db, job.AnswerPurpose+replyTo, answer)); err != nil {
			return err
		}
	}
	return nil
}

// dispatch makes the queue hold what the record wants: it submits what is missing, and cancels what is outdated.
func (p *pass) dispatch(ctx context.Context, before []watched) error {
	live := map[string]bool{}
	for _, w := range before {
		if w.status.State != queue.Gone {
			live[w.Job] = true
		}
	}
	var missing []deploy.Work
	for _, work := range p.pull.Work() {
		if !live[work.Job] && work.Granted == "" {
			missing = append(missing, work)
		}
		if !work.Lost {
			delete(live, work.Job)
		}
	}
	p.noteUnserved(before, live)
	if len(live) > 0 {
		if err := p.Queue.Jobs.Cancel(ctx, slices.Collect(maps.Keys(live))...); err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	p.sortByUrgency(missing)
	jobs := make([]queue.Job, len(missing))
	for i, work := range missing {
		order, priority := p.order(work), queue.Apply
		if work.Kind == deploy.PlanJob && !order.Prompt {
			priority = queue.Plan
		}
		jobs[i] = p.seal(order, priority)
	}
	p.log.Info("jobs queued", "count", len(jobs), "first", jobs[0].ID)
	return p.Queue.Jobs.Submit(ctx, jobs...)
}

func (p *pass) noteUnserved(before []watched, cancelled map[string]bool) {
	if slices.ContainsFunc(before, func(w watched) bool { return w.status.State == queue.Running || w.result != nil }) {
		return
	}
	for _, w := range before {
		if environment := w.Unit.Spec.Environment; w.status.State == queue.Queued && !cancelled[w.Job] && !slices.Contains(p.unserved, environment) {
			p.unserved = append(p.unserved, environment)
		}
	}
}

// sortByUrgency puts the slowest first, so that none is left to run alone at the end, and among those alike the
// environments where a mistake costs most.
func (p *pass) sortByUrgency(work []deploy.Work) {
	slowness := func(w deploy.Work) int {
		seconds, _ := p.durations.Peek(w.Unit.State)
		return int(math.Log2(1 + seconds/4))
	}
	risk := func(w deploy.Work) int { return slices.Index(p.pull.Environments, w.Unit.Spec.Environment) }
	slices.SortStableFunc(work, func(a, b deploy.Work) int { return cmp.Or(slowness(b)-slowness(a), risk(b)-risk(a)) })
}

func (p *pass) order(work deploy.Work) job.Order {
	order := job.Order{
		Kind: work.Kind, Job: work.Job, Mailbox: p.mail.box, Repo: p.pull.Repo, CloneURL: p.pull.CloneURL,
		Source: work.Source, Unit: work.Unit.Spec, Inputs: work.Unit.Inputs(), Destroy: work.Unit.Destroy,
		Branch: p.pull.Facts.Branch, BaseBranch: p.pull.Facts.Base,
		Pins: fmt.Sprintf("%s/%d", p.pull.Nonce, p.pull.Resolution),
	}
	switch work.Kind {
	case deploy.PlanJob:
		order.Keep, order.Prompt = p.pull.Gates.Expiry(), p.pull.Commanded(work.Unit)
		order.PoliciesCommit, order.PoliciesDir = p.pull.Commits.Default, p.pull.Gates.Policies.Dir
	case deploy.ApplyJob:
		order.Plan, order.Bundle, order.Digest, order.Resolved = work.Plan.Job, work.Plan.Bundle, work.Plan.Digest, work.Plan.Resolved
	case deploy.UnlockJob:
		order.LockID = work.Unit.Unlock.LockID
	}
	return order
}

// seal gives each kind of work its own group, so that the end of a round of plans is noticed while applies run.
func (r *Reviewer) seal(order job.Order, priority queue.Priority) queue.Job {
	return queue.Job{
		ID: order.Job, Lane: order.Unit.Environment, Group: order.Mailbox + "/" + string(order.Kind), Priority: priority, Payload: order.Seal(r.db, r.key),
	}
}

// products names what the record refers to in the store.
func (p *pass) products() map[string]bool {
	names := map[string]bool{}
	for _, plan := range p.pull.Plans() {
		names[job.ResultName(plan.Job, "")] = true
	}
	for _, work := range p.pull.Work() {
		names[job.ResultName(work.Job, work.Granted)] = true
	}
	for _, unit := range p.pull.Units {
		if plan := unit.Plan; plan != nil && plan.Bundle != "" && (!plan.Spent || unit.Applying != nil) {
			names[job.BundleName(plan.Bundle)] = true
		}
	}
	return names
}

// discard deletes what the record referred to before this pass and no longer does, and on merging what it pinned.
func (p *pass) discard(ctx context.Context, before map[string]bool) error {
	for name := range p.products() {
		delete(before, name)
	}
	names := slices.Collect(maps.Keys(before))
	if p.pull.Facts.Merged && p.pull.Announce {
		pins, err := p.db.Names(ctx, job.PinPrefix(p.pull.Nonce))
		if err != nil {
			return err
		}
		names = append(names, pins...)
	}
	if len(names) == 0 {
		return nil
	}
	return p.db.Delete(ctx, names...)
}
