package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/webhook"
)

// groupLife outlasts the longest that a merge queue waits for checks.
const groupLife = 12 * time.Hour

func groupMailbox(repo int64, head string) string { return fmt.Sprintf("group/%d/%s", repo, head) }

// lookAtGroup gives a merge queue's candidate both checks. Nothing is planned for it: it passes only if it is what
// was applied.
func (r *Reviewer) lookAtGroup(ctx context.Context, mail mail) error {
	stored, err := record.Load(ctx, r.Records, mail.box, webhook.Event{})
	if err != nil {
		return err
	}
	for _, event := range mail.looks {
		if event.Group != nil {
			stored.Value = event.Event // kept for the re-run button, whose event does not say what the commit is
		}
	}
	if stored.Value.Group == nil {
		return nil
	}
	stored.ExpireAfter(groupLife)
	if err := r.Records.Save(ctx, stored); err != nil {
		return err
	}
	repo, group := r.App.Repo(stored.Value.Repo), stored.Value.Group
	verdict, summary, err := r.judgeGroup(ctx, repo, group)
	if err != nil {
		return err
	}
	for _, name := range []string{deploy.PlanCheck, deploy.ApplyCheck} {
		check := github.Check{Name: name, Commit: group.Head, Conclusion: string(verdict.Conclusion), Title: verdict.Title, Summary: summary}
		if _, err := repo.PutCheck(ctx, check); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reviewer) judgeGroup(ctx context.Context, repo *github.Repo, group *webhook.Group) (verdict deploy.Check, summary string, err error) {
	info, err := repo.Info(ctx)
	if err != nil {
		return verdict, "", err
	}
	commits := record.Commits{Head: group.Head, Base: group.Base}
	if commits.Default, err = repo.BranchTip(ctx, info.DefaultBranch); err != nil {
		return verdict, "", err
	}
	survey, err := r.changeSet(ctx, place{repo, info.CloneURL}, commits)
	if err != nil {
		return verdict, "", err
	}
	ledger, err := r.Records.Ledger(ctx, repo.ID().ID)
	if err != nil {
		return verdict, "", err
	}
	var own *deploy.Pull
	var open []*deploy.Pull
	for number := range ledger.Value.Pulls {
		stored, err := r.Records.Pull(ctx, repo.ID().ID, number)
		if err != nil {
			return verdict, "", err
		}
		if open = append(open, stored.Value.Pull); number == group.Pull {
			own = stored.Value.Pull
		}
	}
	verdict, summary = deploy.JudgeGroup(survey, ledger.Value, own, open)
	return verdict, summary, nil
}
