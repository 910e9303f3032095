package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/queue"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/webhook"
)

// driftMailbox names a repository's drift record and its mailbox.
func driftMailbox(repo int64) string { return fmt.Sprintf("drift/%d", repo) }

// Drift is the last round of plans of a repository's default branch.
type Drift struct {
	Repo     github.RepoID
	CloneURL string
	Branch   string // the default one
	Commit   string
	Every    time.Duration // the schedule at that commit
	Started  time.Time
	Nonce    string // names the round's jobs; empty once it has ended
	Rounds   int    // how many have ended
	Report   string // as text
	Drifted  bool
	Problem  string `json:",omitempty"` // why the issue could not be written
}

// CheckDrift has a server start a round now, whatever the schedule, or joins the one under way, and waits for its end.
func (r *Reviewer) CheckDrift(ctx context.Context, repo github.RepoID) (Drift, error) {
	before, err := record.Load(ctx, r.Records, driftMailbox(repo.ID), Drift{})
	if err == nil {
		err = r.post(ctx, driftMailbox(repo.ID), webhook.Event{Name: driftEvent, Repo: repo})
	}
	for err == nil {
		time.Sleep(200 * time.Millisecond)
		var now *record.Stored[Drift]
		if now, err = record.Load(ctx, r.Records, driftMailbox(repo.ID), Drift{}); err == nil && now.Value.Rounds > before.Value.Rounds {
			return now.Value, nil
		}
	}
	return Drift{}, err
}

func (r *Reviewer) lookForDrift(ctx context.Context, mail mail) (time.Duration, error) {
	stored, err := record.Load(ctx, r.Records, mail.box, Drift{})
	if err != nil {
		return 0, err
	}
	drift := &stored.Value
	if drift.Nonce == "" {
		if len(mail.looks) == 0 {
			return 0, nil
		}
		if err := r.startDrift(ctx, drift, mail); err != nil {
			return 0, err
		}
		if err := r.Records.Save(ctx, stored); err != nil || drift.Nonce == "" {
			return 0, err
		}
	}
	if err := r.continueDrift(ctx, drift, mail.box); err != nil {
		return 0, err
	}
	if drift.Nonce != "" {
		return 10 * watchEvery, nil
	}
	return 0, r.Records.Save(ctx, stored)
}

// startDrift begins a round if one was asked for or is due.
func (r *Reviewer) startDrift(ctx context.Context, drift *Drift, mail mail) error {
	asked := false
	for _, event := range mail.looks {
		drift.Repo, asked = event.Repo, asked || event.Name == driftEvent
	}
	repo := r.App.Repo(drift.Repo)
	info, err := repo.Info(ctx)
	if err != nil {
		return err
	}
	commit, err := repo.BranchTip(ctx, info.DefaultBranch)
	if gone(err) && !asked {
		return nil // an empty repository
	} else if err != nil {
		return err
	}
	if commit != drift.Commit {
		if drift.Every, err = driftSchedule(ctx, repo, commit); err != nil {
			return err
		}
	}
	if drift.Commit = commit; asked || drift.Every > 0 && time.Since(drift.Started) >= drift.Every {
		drift.CloneURL, drift.Started, drift.Nonce = info.CloneURL, time.Now(), rand.Text()
		drift.Branch = info.DefaultBranch
	}
	return nil
}

// driftSchedule reads only terrace.yaml, so that a repository without drift checks is never cloned for them.
func driftSchedule(ctx context.Context, repo *github.Repo, commit string) (time.Duration, error) {
	data, err := repo.File(ctx, commit, config.File)
	if errors.Is(err, github.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	cfg, _ := config.Parse(data) // every pull request reports a broken one
	return cfg.Drift.Every, nil
}

// continueDrift queues the plans that lack a result, and reports once none does.
func (r *Reviewer) continueDrift(ctx context.Context, drift *Drift, mailbox string) error {
	repo := place{r.App.Repo(drift.Repo), drift.CloneURL}
	survey, err := r.changeSet(ctx, repo, record.Commits{Base: drift.Commit, Default: drift.Commit})
	if err != nil {
		return err
	}
	ledger, err := r.Records.Ledger(ctx, drift.Repo.ID)
	if err != nil {
		return err
	}
	candidates := deploy.DriftCandidates(survey, ledger.Value)
	ids, names := make([]string, len(candidates)), make([]string, len(candidates))
	for i, candidate := range candidates {
		ids[i] = hash(drift.Nonce, string(candidate.State))
		names[i] = job.ResultName(ids[i], "")
	}
	results, err := r.Records.Results(ctx, names)
	if err != nil {
		return err
	}
	var jobs []queue.Job
	for i, candidate := range candidates {
		if results[i] != nil {
			continue
		}
		jobs = append(jobs, r.seal(job.Order{
			Kind: deploy.PlanJob, Job: ids[i], Mailbox: mailbox, Repo: drift.Repo, CloneURL: drift.CloneURL,
			Source: survey.Source, Unit: candidate.Spec, Inputs: candidate.Inputs(),
			Branch: drift.Branch, BaseBranch: drift.Branch,
		}, queue.Background))
	}
	if len(jobs) > 0 {
		return r.Queue.Jobs.Submit(ctx, jobs...)
	}
	input, drifted := deploy.DriftInput(survey, ledger.Value, candidates, results)
	if err := r.reportDrift(ctx, repo, drift, summarizer.Build(input), drifted); err != nil || len(names) == 0 {
		return err
	}
	return r.db.Delete(ctx, names...)
}

func (r *Reviewer) reportDrift(ctx context.Context, repo place, drift *Drift, report *summarizer.Report, drifted bool) error {
	drift.Report, drift.Drifted, drift.Problem = report.Text(false), drifted, ""
	err := repo.PutIssue(ctx, "drift", "Terrace: infrastructure differs from the default branch", report.Markdown(commentBudget), drifted)
	if status := github.Status(err); status == 403 || status == 404 || status == 410 {
		drift.Problem = "the drift issue could not be written. Turn issues on, and give the App write access to them: " + err.Error()
		r.Log.Error(drift.Problem, "repo", drift.Repo.String())
	} else if err != nil {
		return err
	}
	drift.Nonce = ""
	drift.Rounds++
	return nil
}
