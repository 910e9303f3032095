package deploy

import (
	"fmt"

	"github.com/terrace/terrace/summarizer"
)

// DriftCandidates returns the default branch's units that can be checked for drift. Those that an open pull request
// has applied differ on purpose.
func DriftCandidates(survey *Survey, ledger *Ledger) []*Candidate {
	return filter(survey.Candidates, func(c *Candidate) bool {
		return c.Spec.Problem == "" && !c.Spec.LocalState && ledger.Account(c.State).Holder == 0
	})
}

// DriftInput is the report on plans of the default branch, and whether anything in it needs attention.
func DriftInput(survey *Survey, ledger *Ledger, candidates []*Candidate, results []*Result) (summarizer.Input, bool) {
	input := summarizer.Input{Commit: survey.Source.Base, Risks: survey.Config.Risks, Noise: survey.Config.Noise}
	var unapplied []string
	drifted := survey.Obstacle != ""
	for i, candidate := range candidates {
		unit, result := candidate.Describe(nil), results[i]
		unit.Status, unit.Plan, unit.Error = summarizer.Planned, result.Summary, result.Error
		differs := result.Summary != nil && result.Summary.HasChanges()
		if result.Error != "" {
			unit.Status = summarizer.Failed
		}
		if pull := ledger.Account(candidate.State).Unapplied; differs && pull != 0 {
			unit.Note, unapplied = fmt.Sprintf("Pull request %d was merged without applying it.", pull), append(unapplied, candidate.ID())
		}
		input.Units, drifted = append(input.Units, unit), drifted || differs || result.Error != ""
	}
	for _, name := range survey.Environments {
		input.Environments = append(input.Environments, summarizer.Environment{Name: name})
	}
	notice := func(show bool, text string) {
		if show {
			input.Notices = append(input.Notices, text)
		}
	}
	held := count(survey.Candidates, func(c *Candidate) bool { return ledger.Account(c.State).Holder != 0 })
	unplannable := len(survey.Candidates) - len(candidates) - held
	notice(survey.Obstacle != "", "⛔ "+survey.Obstacle)
	notice(len(unapplied) > 0, "⚠️ **Merged, but not applied:** "+codeList(unapplied)+".")
	notice(drifted, "This is what applying the default branch would change. To do so, comment `/plan LAYER` on a pull request, then approve and apply.")
	notice(held > 0, fmt.Sprintf("Left out: %s that open pull requests have applied.", plural(held, "unit")))
	notice(unplannable > 0, fmt.Sprintf("Left out: %s that cannot be planned. `terrace layers` says why.", plural(unplannable, "unit")))
	return input, drifted
}
