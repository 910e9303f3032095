package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/storage/record"
)

const (
	// explainAfter is how long a fetch may keep failing before the pull request is told.
	explainAfter = time.Minute
	// giveUpAfter is how long a repository may stay out of reach before its events are dropped.
	giveUpAfter = 15 * time.Minute
)

func gone(err error) bool {
	return errors.Is(err, github.ErrNotFound) || errors.Is(err, github.ErrUninstalled)
}

// ask reads the pull request, its branches and its reviews from GitHub. The calls are conditional, so they cost no
// quota while nothing changes.
func (p *pass) ask(ctx context.Context) error {
	var reviews []github.Review
	var group errgroup.Group
	defer group.Wait() //nolint:errcheck // read below, unless an earlier error is returned
	group.Go(func() (err error) {
		reviews, err = p.repo.Reviews(ctx, p.pull.Number)
		return err
	})
	pull, err := p.repo.Pull(ctx, p.pull.Number)
	if err != nil {
		return err
	}
	p.pull.CloneURL, p.repo.cloneURL, p.pull.Unsure = pull.CloneURL, pull.CloneURL, false
	facts := deploy.Facts{
		Title: pull.Title, URL: pull.URL, Open: pull.Open, Merged: pull.Merged, Draft: pull.Draft, Author: deploy.Person(pull.Author),
		Head: pull.Head, Branch: pull.HeadBranch, Base: pull.Base, DefaultBranch: pull.DefaultBranch,
	}
	if !pull.Open {
		facts.Reviews = p.pull.Facts.Reviews // they still decide what counts as skipped
		p.pull.Observe(facts)
		return nil
	}
	if p.pull.Commits, err = tips(ctx, p.repo, pull.Head, pull.Base, pull.DefaultBranch); err != nil {
		return err
	}
	if err := p.surveyHead(ctx); err != nil {
		return err
	}
	if err := group.Wait(); err != nil {
		return err
	}
	author, err := p.member(ctx, pull.Author)
	if err != nil {
		return err
	}
	gates := p.survey.Config.Gates
	facts.Trusted = !pull.Fork && (author.Writer || slices.ContainsFunc(gates.TrustedAuthors, func(login string) bool {
		return strings.EqualFold(strings.TrimPrefix(login, "@"), pull.Author.Login)
	}))
	if facts.Reviews, err = p.reviews(ctx, reviews); err != nil {
		return err
	}
	if namesChecks(gates) {
		if facts.Checks, err = p.repo.Checks(ctx, pull.Head); err != nil {
			return err
		}
	}
	facts.MissingTeams = p.missingTeams
	p.pull.Observe(facts)
	return nil
}

func namesChecks(gates config.Gates) bool {
	return slices.ContainsFunc(gates.Environments, func(e config.Environment) bool { return len(e.Checks) > 0 })
}

func tips(ctx context.Context, repo place, head, base, defaultBranch string) (commits record.Commits, err error) {
	commits.Head = head
	if commits.Base, err = repo.BranchTip(ctx, base); err != nil || base == defaultBranch {
		commits.Default = commits.Base
		return commits, err
	}
	commits.Default, err = repo.BranchTip(ctx, defaultBranch)
	return commits, err
}

// surveyHead tells the pull request once fetching has failed for a while, so that no old result stays green.
func (p *pass) surveyHead(ctx context.Context) (err error) {
	if p.survey, err = p.changeSet(ctx, p.repo, p.pull.Commits); err == nil || ctx.Err() != nil {
		return err
	}
	if p.mail.waited() < explainAfter && !p.wasUnsure {
		return err
	}
	p.pull.Unsure = true
	p.survey = &deploy.Survey{
		Source: p.pull.Source, Config: config.Config{Gates: p.pull.Gates},
		Obstacle: "Terrace cannot read the repository, and keeps trying:\n\n" + markdown.Fence(err.Error()),
	}
	return nil
}

func (p *pass) reviews(ctx context.Context, all []github.Review) ([]deploy.Review, error) {
	var reviews []deploy.Review
	for _, review := range all {
		if review.State == github.Commented || review.State == github.Pending || review.User.ID == 0 {
			continue
		}
		by, err := p.member(ctx, review.User)
		if err != nil {
			return nil, err
		}
		reviews = append(reviews, deploy.Review{ID: review.ID, By: by, State: review.State, Commit: review.Commit, At: review.At})
	}
	return reviews, nil
}

// member looks up what someone may do now, once per pass.
func (p *pass) member(ctx context.Context, user github.User) (deploy.Member, error) {
	member, known := p.members[user.ID]
	if known {
		return member, nil
	}
	member.Person = deploy.Person(user)
	if user.Bot || user.ID == 0 {
		return member, nil
	}
	permission, err := p.repo.Permission(ctx, user.Login)
	if err != nil {
		return member, err
	}
	member.Writer, member.Admin = permission >= github.Write, permission == github.Admin
	if member.Writer && p.survey != nil {
		for _, team := range p.survey.Teams() {
			switch in, err := p.repo.InTeam(ctx, team, user.Login); {
			case errors.Is(err, github.ErrNoTeam):
				p.missingTeams = append(p.missingTeams, team)
			case err != nil:
				return member, err
			case in:
				member.Teams = append(member.Teams, team)
			}
		}
	}
	p.members[user.ID] = member
	return member, nil
}

// writers lets a refusal say that nobody could approve. It is only a hint, so it is not waited for.
func (p *pass) writers(ctx context.Context) []deploy.Person {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	users, _ := p.repo.Writers(ctx)
	var writers []deploy.Person
	for _, user := range users {
		writers = append(writers, deploy.Person(user))
	}
	return writers
}
