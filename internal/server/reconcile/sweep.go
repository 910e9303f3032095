package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/webhook"
)

const (
	sweepMailbox = "sweep"
	// GitHub keeps deliveries for three days, and lists one only some time after it was tried.
	redeliveryReach   = 72 * time.Hour
	redeliveryOverlap = 10 * time.Minute
)

func repoMailbox(repo int64) string { return fmt.Sprintf("repo/%d", repo) }

// sweep asks for the webhooks that never arrived, and has every repository looked at in case that misses any.
func (r *Reviewer) sweep(ctx context.Context) (time.Duration, error) {
	started := time.Now()
	last, err := record.Load(ctx, r.Records, "sweep", started.Add(-time.Hour))
	if err != nil {
		return 0, err
	}
	since := started.Add(-min(started.Sub(last.Value)+redeliveryOverlap, redeliveryReach))
	redelivered, redeliveryErr := r.App.Redeliver(ctx, since)
	if redeliveryErr == nil {
		last.Value = started
		redeliveryErr = r.Records.Save(ctx, last)
	}
	repos, listErr := r.App.Repositories(ctx)
	for _, repo := range repos {
		if err := r.post(ctx, repoMailbox(repo.ID), webhook.Event{Name: sweepEvent, Repo: repo}); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(redeliveryErr, listErr); err != nil {
		r.Log.Warn("the sweep was not complete", "error", err)
		return min(r.Sweep, retryAfter*3), nil
	}
	r.Log.Debug("swept", "repositories", len(repos), "redelivered", redelivered)
	return r.Sweep, nil
}

// lookAtRepo passes each event that names no pull request on to those it may concern.
func (r *Reviewer) lookAtRepo(ctx context.Context, mail mail) error {
	if len(mail.looks) == 0 {
		return nil
	}
	repo := mail.looks[len(mail.looks)-1].Repo
	open, err := r.App.Repo(repo).OpenPulls(ctx)
	if err != nil {
		return err
	}
	ledger, err := r.Records.Ledger(ctx, repo.ID)
	if err != nil {
		return err
	}
	for _, event := range mail.looks {
		concerned := map[int]bool{}
		for _, pull := range open {
			concerned[pull.Number] = event.Name == sweepEvent || event.Name != "push" && event.Head == pull.Head ||
				event.Name == "push" && (event.Branch == pull.Base || event.Branch == pull.DefaultBranch)
		}
		for number := range ledger.Value.Pulls {
			if _, stillOpen := concerned[number]; !stillOpen {
				concerned[number] = event.Name == sweepEvent
			}
		}
		var mailboxes []string
		for number, concerns := range concerned {
			if concerns {
				mailboxes = append(mailboxes, record.PullName(repo.ID, number))
			}
		}
		switch {
		case event.Name == sweepEvent:
			mailboxes = append(mailboxes, driftMailbox(repo.ID))
		case event.Action == "rerequested" && len(mailboxes) == 0:
			mailboxes = append(mailboxes, groupMailbox(repo.ID, event.Head))
		}
		for _, mailbox := range mailboxes {
			if err := r.post(ctx, mailbox, event.Event); err != nil {
				return err
			}
		}
	}
	return nil
}
