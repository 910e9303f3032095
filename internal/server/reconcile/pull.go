package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/webhook"
)

const (
	// watchEvery is how often a pull request with work under way is looked at, to show progress and notice lost workers.
	watchEvery = 3 * time.Second
	retryAfter = 10 * time.Second
)

// pass is one look at one pull request.
type pass struct {
	*Reviewer
	mail mail
	log  *slog.Logger
	repo place

	stored *record.Stored[*record.Pull]
	pull   *record.Pull
	ledger *record.Stored[*deploy.Ledger]
	survey *deploy.Survey

	members      map[int64]deploy.Member
	missingTeams []string
	unserved     []string // environments whose jobs are queued while none of the pull request's runs
	wasUnsure    bool
}

func (r *Reviewer) lookAtPull(ctx context.Context, mail mail) (time.Duration, error) {
	var repo int64
	var number int
	if _, err := fmt.Sscanf(mail.box, "pull/%d/%d", &repo, &number); err != nil {
		return 0, err
	}
	// Losing the race for the ledger to another pull request only means deciding again.
	for {
		p := &pass{Reviewer: r, mail: mail, members: map[int64]deploy.Member{}}
		again, err := p.run(ctx, repo, number)
		if !errors.Is(err, store.ErrConflict) || ctx.Err() != nil {
			return again, err
		}
	}
}

func (p *pass) run(ctx context.Context, repo int64, number int) (time.Duration, error) {
	if wanted, err := p.gather(ctx, repo, number); err != nil || !wanted {
		return 0, err
	}
	commands, rerun, err := p.commands(ctx)
	if err != nil {
		return 0, err
	}
	jobs, err := p.watchJobs(ctx)
	if err != nil {
		return 0, err
	}
	// The ledger is loaded last, so that others have little time to change it.
	if p.ledger, err = p.Records.Ledger(ctx, repo); err != nil {
		return 0, err
	}
	kept, before := p.products(), p.ledgerHash()
	head := &p.pull.Heads[len(p.pull.Heads)-1]
	surveyed := head.Surveyed

	c := &deploy.Case{Pull: p.pull.Pull, Ledger: p.ledger.Value, Survey: p.survey, Now: time.Now()}
	p.reportResults(c, jobs)
	c.Advance()
	if len(commands)+len(rerun) > 0 {
		for _, command := range commands {
			c.Command(command)
		}
		for _, by := range rerun {
			c.Replan(by)
		}
		p.pull.Facts.Writers = nil
		c.Advance()
	}
	answers := p.decideGrants(c, jobs)
	p.pull.Announce = p.pull.Announce || p.ledgerHash() != before

	if err := p.save(ctx, answers.anyGranted()); err != nil {
		return 0, err
	}
	if head.Surveyed && !surveyed {
		p.countReuse()
	}
	if err := errors.Join(p.answer(ctx, answers), p.dispatch(ctx, jobs), p.discard(ctx, kept)); err != nil {
		return 0, err
	}
	return p.finish(ctx, c)
}

// gather loads the record and brings its facts up to date. It says whether there is anything to decide.
func (p *pass) gather(ctx context.Context, repo int64, number int) (wanted bool, err error) {
	if p.stored, err = p.Records.Pull(ctx, repo, number); err != nil {
		return false, err
	}
	p.pull = p.stored.Value
	p.wasUnsure = p.pull.Unsure
	if !p.stored.Exists() && len(p.mail.looks) == 0 {
		return false, nil
	}
	// A grant must rest on what GitHub says now. Results alone need no call.
	stale := !p.stored.Exists() || !p.stored.Authentic || p.pull.Unsure || len(p.mail.requests) > 0
	var deliveries []string
	for _, event := range p.mail.looks {
		p.pull.Repo, deliveries = event.Repo, append(deliveries, event.Delivery)
		stale = p.note(event.Event) || stale
	}
	p.repo = place{p.App.Repo(p.pull.Repo), p.pull.CloneURL}
	p.log = p.Log.With("repo", p.pull.Repo.String(), "pull", number, "deliveries", deliveries)
	if !p.stored.Authentic {
		p.log.Warn("the record is not signed with this App key, so its approvals no longer count")
		p.pull.Distrust()
	}
	switch {
	case stale:
		err = p.ask(ctx)
	case p.pull.Facts.Open:
		err = p.surveyHead(ctx)
	}
	if err != nil {
		return false, err
	}
	return true, p.Records.Hydrate(ctx, p.pull.Pull)
}

// note takes from an event what only events tell, and says whether GitHub must be asked for the rest.
func (p *pass) note(event webhook.Event) bool {
	switch {
	case event.Name == "pull_request" && (event.Action == "opened" || event.Action == "synchronize"):
		p.pull.SawPush(deploy.Push{From: event.Before, To: event.Head, By: deploy.Person(event.Sender)})
	case event.Review != nil && event.Action == "submitted":
		p.pull.SawReview(event.Review.ID, event.Review.Commit)
	case event.Name == "issue_comment" && event.Comment == nil:
		p.pull.Published.Comment.Hash = ""
	case event.Action == "rerequested":
		clear(p.pull.Published.Checks)
	case event.Name == "check_run" || event.Name == "status":
		return namesChecks(p.pull.Gates)
	}
	return true
}

// commands returns the mail's comment commands, and those who pressed a re-run button.
func (p *pass) commands(ctx context.Context) (commands []deploy.Command, rerun []deploy.Member, err error) {
	for _, event := range p.mail.looks {
		switch {
		case event.Comment != nil:
			by, err := p.member(ctx, event.Comment.Author)
			if err != nil {
				return nil, nil, err
			}
			if command, ok := commandOf(event, by); ok {
				commands = append(commands, command)
			}
		case event.Action == "rerequested" && event.Check != deploy.ApplyCheck && event.Head == p.pull.Facts.Head:
			by, err := p.member(ctx, event.Sender)
			if err != nil {
				return nil, nil, err
			}
			rerun = append(rerun, by)
		}
	}
	if slices.ContainsFunc(commands, func(c deploy.Command) bool { return c.Verb == "apply" && c.By.Writer }) && p.pull.LacksApproval() {
		p.pull.Facts.Writers = p.writers(ctx)
	}
	return commands, rerun, nil
}

func commandOf(event look, by deploy.Member) (deploy.Command, bool) {
	parsed, err := webhook.ParseCommand(event.Comment.Body)
	command := deploy.Command{
		ID: event.Comment.ID, By: by, At: event.Comment.At, Seen: event.Received,
		Verb: parsed.Verb, Args: parsed.Args, Emergency: parsed.Emergency, Reason: parsed.Reason, State: parsed.State, LockID: parsed.LockID,
	}
	if err != nil {
		command.Answer = err.Error()
	} else if parsed.Verb == "help" {
		command.Answer = webhook.Help
	}
	return command, !errors.Is(err, webhook.ErrNotCommand)
}

func (p *pass) ledgerHash() string {
	data, _ := json.Marshal(p.ledger.Value) // plain data always encodes
	return hash(string(data))
}

func (p *pass) save(ctx context.Context, durably bool) error {
	if p.stored.ExpireAfter(0); !p.pull.Facts.Open {
		p.stored.ExpireAfter(record.ClosedLife)
	}
	if durably {
		return p.Records.SaveDurably(ctx, p.stored, p.ledger)
	}
	return p.Records.Save(ctx, p.stored, p.ledger)
}

// finish does what follows from the stored decision. A failure here costs no event: it is tried again from the record.
func (p *pass) finish(ctx context.Context, c *deploy.Case) (time.Duration, error) {
	unshown := p.pull.Unshown()
	failure := errors.Join(p.announce(ctx), p.publish(ctx))
	if err := p.Records.Save(ctx, p.stored); err != nil {
		return 0, err
	}
	waits := []time.Duration{c.NextChange()}
	if failure != nil {
		p.log.Warn("publishing failed and will be tried again", "error", failure)
		if limit, ok := errors.AsType[*github.LimitError](failure); ok {
			waits = append(waits, max(time.Until(limit.RetryAt), time.Second))
		} else if !gone(failure) || p.mail.waited() > 0 {
			waits = append(waits, retryAfter)
		}
	}
	if p.pull.Busy() {
		waits = append(waits, watchEvery)
	}
	if p.pull.Unsure {
		waits = append(waits, explainAfter)
	}
	if unshown && !p.pull.Unshown() && p.pull.AppliesAutomatically() {
		waits = append(waits, time.Millisecond)
	}
	if waits = slices.DeleteFunc(waits, func(d time.Duration) bool { return d == 0 }); len(waits) == 0 {
		return 0, nil
	}
	return slices.Min(waits), nil
}

// announce files the audit entries, and wakes the pull requests that the ledger's change may concern.
func (p *pass) announce(ctx context.Context) error {
	if err := p.Records.File(ctx, p.pull.Repo.ID, p.pull.Outbox); err != nil {
		return err
	}
	for _, entry := range p.pull.Outbox {
		p.log.Info("audit", "action", entry.Action, "who", entry.Who, "unit", entry.Unit, "approvers", entry.Approvers)
	}
	p.pull.Outbox = nil
	if !p.pull.Announce {
		return nil
	}
	for _, number := range p.ledger.Value.Neighbours(p.pull.Pull) {
		if err := p.Queue.Inbox.Wake(ctx, record.PullName(p.pull.Repo.ID, number), 100*time.Millisecond); err != nil {
			return err
		}
	}
	p.pull.Announce = false
	return nil
}

func (p *pass) countReuse() {
	for _, unit := range p.pull.Units {
		if unit.Planning != nil {
			p.Metrics.Plans.WithLabelValues("made").Inc()
		} else if unit.Plan != nil {
			p.Metrics.Plans.WithLabelValues("reused").Inc()
		}
	}
}
