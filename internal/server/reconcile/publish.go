package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/server/web/view"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/summarizer"
)

const (
	// Progress is shown after this long, then at doubling intervals: a dozen edits last ten hours.
	firstProgress = 8 * time.Second
	commentBudget = github.MaxBody - 100
	summaryMarker = "summary"
)

// publish writes what differs from what GitHub shows. What blocks the merge is written first, so that no fault can
// leave an old result green. The rest turns only after the comment shows why.
func (p *pass) publish(ctx context.Context) error {
	published := &p.pull.Published
	phase := p.phase()
	due := phase != published.Phase || !p.pull.Busy() || p.asked() || p.progressDue()
	if !due {
		return nil
	}
	report := sync.OnceValue(p.report)
	if err := p.publishChecks(ctx, report, false); err != nil {
		return err
	}
	p.react(ctx)
	if err := p.publishComment(ctx, report); err != nil {
		return err
	}
	if err := errors.Join(p.publishChecks(ctx, report, true), p.publishReplies(ctx)); err != nil {
		return err
	}
	if published.Edits++; phase != published.Phase {
		published.Edits = 0
	}
	published.Phase, published.At = phase, time.Now()
	return p.merge(ctx)
}

// phase changes whenever something happens that people wait for.
func (p *pass) phase() string {
	plan, apply := p.ledger.Value.Checks(p.pull.Pull)
	parts := []string{p.checkSubject(), fmt.Sprint(p.pull.Facts.Open), string(plan.Conclusion), string(apply.Conclusion)}
	for _, reply := range p.pull.Replies {
		if !reply.Final || p.pull.Published.Replies[reply.Command].Hash != hash(reply.Text) {
			parts = append(parts, fmt.Sprint(reply.Command, reply.Final))
		}
	}
	for _, unit := range p.pull.Units {
		if unit.Status == deploy.Interrupted {
			parts = append(parts, unit.ID())
		}
	}
	return hash(parts...)
}

// asked says whether a person did something that the comment should answer at once.
func (p *pass) asked() bool {
	return slices.ContainsFunc(p.mail.looks, func(event look) bool { return event.Review != nil || event.Name == "issue_comment" })
}

func (p *pass) progressDue() bool {
	published, quota := p.pull.Published, p.repo.Quota()
	spare := quota.WritesLastHour < github.WritesPerHour/2 && quota.WritesLastMinute < github.WritesPerMinute/2
	return spare && time.Since(published.At) >= firstProgress<<min(published.Edits, 16)
}

func (p *pass) report() *summarizer.Report {
	input := p.pull.Input()
	if input.URL = p.pageURL(); input.URL != "" {
		for i, unit := range input.Units {
			input.Units[i].URL = view.UnitHref(input.URL, unit.ID)
		}
	}
	if len(p.unserved) > 0 {
		input.Notices = append(slices.Clip(input.Notices), "⏳ Waiting for a free worker that takes "+markdown.Code(strings.Join(p.unserved, ", "))+".")
	}
	return summarizer.Build(input)
}

func (p *pass) pageURL() string {
	if p.PublicURL == "" {
		return ""
	}
	return fmt.Sprintf("%s/r/%s/pull/%d", p.PublicURL, p.pull.Repo, p.pull.Number)
}

func (p *pass) publishComment(ctx context.Context, report func() *summarizer.Report) error {
	written := &p.pull.Published.Comment
	if written.ID == 0 && (len(p.pull.Units) == 0 && p.pull.Obstacle == "" || !p.pull.Facts.Open) {
		return nil
	}
	body := report().Markdown(commentBudget) + "\n<!-- " + p.pull.Contents() + " -->"
	if hash(body) == written.Hash && !p.pull.Unshown() {
		// A sweep also notices an edit or deletion whose webhook was lost.
		if !slices.ContainsFunc(p.mail.looks, func(event look) bool { return event.Name == sweepEvent }) {
			return nil
		}
		if intact, err := p.repo.HasComment(ctx, written.ID, summaryMarker, body); intact || err != nil {
			return err
		}
	}
	comment, err := p.repo.PutComment(ctx, p.pull.Number, written.ID, summaryMarker, body)
	if err != nil {
		return err
	}
	*written = record.Written{ID: comment.ID, Hash: hash(body)}
	p.pull.MarkShown(comment.At)
	return nil
}

// react is best effort: the reply says everything.
func (p *pass) react(ctx context.Context) {
	for _, reply := range p.pull.Replies {
		if reply.Command > 0 && reply.Reaction != "" {
			if err := p.repo.React(ctx, reply.Command, reply.Reaction); err != nil {
				p.log.Info("reacting failed", "error", err)
			}
			reply.Reaction = ""
		}
	}
}

func (p *pass) publishReplies(ctx context.Context) error {
	for _, reply := range slices.Clone(p.pull.Replies) {
		if written := p.pull.Published.Replies[reply.Command]; written.Hash != hash(reply.Text) {
			comment, err := p.repo.PutComment(ctx, p.pull.Number, written.ID, fmt.Sprintf("reply-%d", reply.Command), reply.Text)
			if err != nil {
				return err
			}
			p.pull.Published.Replies[reply.Command] = record.Written{ID: comment.ID, Hash: hash(reply.Text)}
		}
		if reply.Final {
			p.recordDeployment(ctx, reply.Deployment)
			delete(p.pull.Published.Replies, reply.Command)
			p.pull.Replies = slices.DeleteFunc(p.pull.Replies, func(other *deploy.Reply) bool { return other == reply })
		}
	}
	return nil
}

// recordDeployment is best effort: a deployment is a record, never a gate.
func (p *pass) recordDeployment(ctx context.Context, deployment *deploy.Deployment) {
	if deployment == nil {
		return
	}
	state := github.Failure
	if deployment.Succeeded {
		state = github.Success
	}
	if err := p.repo.Deployment(ctx, deployment.Commit, deployment.Environment, state, p.pageURL()); err != nil {
		p.log.Warn("recording a deployment failed", "error", err)
	}
}

// merge tries auto_merge once for each head. Branch protection still has the last word.
func (p *pass) merge(ctx context.Context) error {
	pull := p.pull
	plan, apply := p.ledger.Value.Checks(pull.Pull)
	if pull.Gates.AutoMerge == "" || !pull.Facts.Open || pull.Facts.Draft || !pull.Touched() || pull.Published.Merged == pull.Facts.Head ||
		plan.Conclusion != deploy.Success || apply.Conclusion != deploy.Success {
		return nil
	}
	err := p.repo.Merge(ctx, pull.Number, pull.Facts.Head, pull.Gates.AutoMerge)
	if status := github.Status(err); errors.Is(err, github.ErrNotMergeable) || status == 403 || status == 404 {
		text := "Everything is applied, but `auto_merge` failed. Merge by hand.\n\n" + markdown.Fence(err.Error())
		_, err = p.repo.PutComment(ctx, pull.Number, 0, "auto-merge", text)
	}
	if err != nil && !errors.Is(err, github.ErrHeadMoved) {
		return err
	}
	pull.Published.Merged = pull.Facts.Head
	return nil
}

func hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}
