package reconcile

import (
	"context"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/wording"
)

// groupLife outlasts the longest that a merge queue waits for checks.
const groupLife = 12 * time.Hour

// reconcileGroup gives a merge queue's candidate both checks. Nothing is planned for it: it passes only if it is what
// was applied.
func (r *Reconciler) reconcileGroup(ctx context.Context, mail mail) error {
	stored, err := r.Records.MergeGroup(ctx, mail.box)
	if err != nil {
		return err
	}
	for _, event := range mail.events {
		if g := event.Group; g != nil {
			stored.Value.Repo, stored.Value.Group = event.Repo, record.GroupCommits{Head: g.Head, Base: g.Base, Pull: g.Pull}
		}
	}
	if stored.Value.Group.Head == "" {
		return nil
	}
	stored.ExpireAfter(groupLife)
	if err := r.Records.Save(ctx, stored); err != nil {
		return err
	}
	repo, group := r.App.Repo(stored.Value.Repo), stored.Value.Group
	verdict, err := r.judgeGroup(ctx, repo, group)
	if err != nil {
		return err
	}
	check := github.Check{
		Commit: group.Head, Conclusion: string(verdict.Conclusion),
		Title: wording.TitleCheck(verdict).Title, Summary: wording.GroupSummary(verdict),
	}
	for _, check.Name = range []string{deploy.PlanCheck, deploy.ApplyCheck} {
		if _, err := repo.PutCheck(ctx, check); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) judgeGroup(ctx context.Context, repo *github.Repo, g record.GroupCommits) (deploy.Check, error) {
	info, err := repo.Info(ctx)
	if err != nil {
		return deploy.Check{}, err
	}
	commits := record.Commits{Head: g.Head, Base: g.Base}
	if commits.Default, err = repo.BranchTip(ctx, info.DefaultBranch); err != nil {
		return deploy.Check{}, err
	}
	changes, err := r.changeSet(ctx, place{repo, info.CloneURL}, commits)
	if err != nil {
		return deploy.Check{}, err
	}
	ledger, err := r.Records.Ledger(ctx, repo.ID().ID)
	if err != nil {
		return deploy.Check{}, err
	}
	var open []*deploy.Pull
	for number := range ledger.Value.Pulls {
		stored, err := r.Records.Pull(ctx, repo.ID().ID, number)
		if err != nil {
			return deploy.Check{}, err
		}
		open = append(open, stored.Value.Pull)
	}
	return deploy.JudgeGroup(changes, ledger.Value, g.Pull, open), nil
}
