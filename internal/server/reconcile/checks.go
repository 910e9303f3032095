package reconcile

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/summarizer"
)

// publishChecks writes the checks that differ from what GitHub has. Until the comment is written, some must wait.
func (p *pass) publishChecks(ctx context.Context, report func() *summarizer.Report, commented bool) error {
	published := p.pull.Published.Checks
	if !p.pull.Facts.Open {
		clear(published)
		return nil
	}
	plan, apply := p.ledger.Value.Checks(p.pull.Pull)
	subject := p.checkSubject()
	for _, check := range []github.Check{
		{Name: deploy.ApplyCheck, Conclusion: string(apply.Conclusion), Title: apply.Title},
		{Name: deploy.PlanCheck, Conclusion: string(plan.Conclusion), Title: plan.Title},
	} {
		written := published[check.Name]
		if written.For != subject {
			written = record.Written{For: subject}
		}
		describesPlans := check.Name == deploy.PlanCheck && check.Conclusion != github.InProgress && (len(p.pull.Units) > 0 || p.pull.Obstacle != "")
		state := hash(check.Conclusion, check.Title)
		if describesPlans {
			state = hash(state, p.pull.Contents(), p.pull.Obstacle)
		}
		blocks := check.Conclusion == github.InProgress || check.Name == deploy.ApplyCheck && check.Conclusion == github.Failure
		if !commented && !blocks || written.Hash == state {
			continue
		}
		check.ID, check.Commit, check.URL, check.ExternalID = written.ID, p.pull.Facts.Head, p.pageURL(), strconv.Itoa(p.pull.Number)
		check.Summary = p.checkSummary()
		if describesPlans {
			check.Summary, check.Annotations = report().Details(github.MaxCheckText), p.annotations(report())
		}
		id, err := p.repo.PutCheck(ctx, check)
		if err != nil {
			return err
		}
		published[check.Name] = record.Written{ID: id, Hash: state, For: subject}
	}
	return nil
}

// checkSubject changes when the check runs written so far no longer decide.
func (p *pass) checkSubject() string {
	return fmt.Sprint(p.pull.Facts.Head, " ", p.ledger.Value.Pulls[p.pull.Number].Inherited)
}

func (p *pass) checkSummary() string {
	if reason := p.pull.BaseProblem(); reason != "" {
		return reason
	}
	if len(p.pull.Units) == 0 && p.pull.Obstacle == "" {
		return "No layer reads a file that this pull request changes."
	}
	return "Terrace's comment on the pull request shows each environment and what it waits for."
}

// annotations mark the lines of errors, then of risky resources.
func (p *pass) annotations(report *summarizer.Report) []github.Annotation {
	var annotations []github.Annotation
	seen := map[string]bool{}
	add := func(annotation github.Annotation) {
		if at := fmt.Sprint(annotation.Path, ":", annotation.Line); annotation.Path != "" && !seen[at] {
			seen[at], annotations = true, append(annotations, annotation)
		}
	}
	units := map[string]*deploy.Unit{}
	for _, unit := range p.pull.Units {
		if units[unit.ID()] = unit; unit.Status == deploy.Failed && unit.Plan != nil {
			message := strings.ToValidUTF8(unit.Plan.Error[:min(len(unit.Plan.Error), 2000)], "")
			add(github.Annotation{Path: unit.Plan.File, Line: max(unit.Plan.Line, 1), Level: "failure", Title: unit.ID(), Message: message})
		}
	}
	for _, danger := range report.Dangers() {
		if unit := units[danger.Unit]; unit != nil && unit.Repo != nil && !unit.Removed && len(annotations) < github.MaxAnnotations {
			if file, line, ok := unit.Repo.Locate(unit.Spec.ID, danger.Module, danger.Type, danger.Name); ok {
				add(github.Annotation{Path: file, Line: line, Title: danger.Address + " in " + danger.Unit, Message: danger.Reason})
			}
		}
	}
	return annotations
}
