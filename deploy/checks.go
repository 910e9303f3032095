package deploy

import (
	"fmt"
	"maps"
	"slices"
)

// The names of the two checks, which branch protection requires.
const (
	PlanCheck  = "terrace/plan"
	ApplyCheck = "terrace/apply"
)

// Conclusion is a check's result, in GitHub's words.
type Conclusion string

// The conclusions.
const (
	Pending Conclusion = ""
	Success Conclusion = "success"
	Failing Conclusion = "failure"
)

// Check is what terrace/plan or terrace/apply says.
type Check struct {
	Conclusion Conclusion
	Title      string
}

// planning says whether a plan is owed or under way.
func (p *Pull) planning() bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Planning != nil || u.Status == Planning })
}

func (p *Pull) planCheck() Check {
	failed := len(withStatus(p.Units, Failed))
	switch {
	case p.Obstacle != "":
		return Check{Failing, "Cannot be planned"}
	case len(p.Units) == 0:
		return Check{Success, "No layer is affected"}
	case has(p.Units, Held):
		return Check{Pending, "Waiting for a writer's /plan"}
	case p.planning():
		return Check{Pending, "Planning"}
	case failed > 0:
		return Check{Failing, fmt.Sprintf("%d of %s failed", failed, plural(len(p.Units), "plan"))}
	default:
		return Check{Success, plural(len(p.Units), "unit") + " planned"}
	}
}

func (c *Case) applyCheck() Check {
	p := c.Pull
	broken := func(u *Unit) bool {
		return !u.Settled() && (u.Failure != nil || u.Status == Interrupted || u.Status == Rescued)
	}
	switch owed := filter(p.Units, func(u *Unit) bool { return !u.Settled() }); {
	case !p.baseAllowed():
		return Check{Failing, "Nothing is applied from this base branch"}
	case p.Obstacle != "":
		return Check{Pending, "Waiting for a plan"}
	case len(p.Units) == 0:
		return Check{Success, "No layer is affected"}
	case slices.ContainsFunc(owed, broken):
		return Check{Failing, "An apply failed or was interrupted"}
	case len(owed) > 0:
		next := slices.MinFunc(owed, c.graph.compare)
		return Check{Pending, "Waiting for the apply of " + next.Spec.Environment}
	case slices.ContainsFunc(p.Units, c.overwritten):
		return Check{Pending, "Another pull request is applying one of its units"}
	default:
		return Check{Success, "Everything is applied or has no changes"}
	}
}

// sharing returns the other open pull requests with the same head commit.
func (l *Ledger) sharing(pull *Pull) []int {
	return filter(slices.Sorted(maps.Keys(l.Pulls)), func(number int) bool { return number != pull.Number && l.Pulls[number].Head == pull.Facts.Head })
}

// Checks returns what the head commit's checks say: the worst over its open pull requests, since GitHub attaches
// checks to commits.
func (l *Ledger) Checks(pull *Pull) (plan, apply Check) {
	plan, apply = pull.Plan, pull.Apply
	severity := func(c Conclusion) int { return slices.Index([]Conclusion{Success, Pending, Failing}, c) }
	for _, number := range l.sharing(pull) {
		other := l.Pulls[number]
		title := fmt.Sprintf("Held by #%d, which has the same commit", number)
		if severity(other.Plan) > severity(plan.Conclusion) {
			plan = Check{other.Plan, title}
		}
		if severity(other.Apply) > severity(apply.Conclusion) {
			apply = Check{other.Apply, title}
		}
	}
	return plan, apply
}

// JudgeGroup passes a merge group only if what was applied is what will merge: each unit that the group changes is
// settled, at the group's fingerprint, in one of the open pull requests. own is the one the group was made for.
func JudgeGroup(survey *Survey, ledger *Ledger, own *Pull, open []*Pull) (Check, string) {
	if survey.Obstacle != "" {
		return Check{Failing, "Cannot be checked"}, survey.Obstacle
	}
	if own != nil && own.Apply.Conclusion != Success {
		return Check{Failing, "The pull request is not applied"}, fmt.Sprintf("#%d has work left: %s.", own.Number, code(own.Apply.Title))
	}
	settled := map[[2]string]bool{}
	for _, pull := range open {
		for _, unit := range pull.Units {
			if unit.Settled() && !ledger.overtook(unit) && pull.baseAllowed() {
				settled[[2]string{string(unit.State), unit.Fingerprint}] = true
			}
		}
	}
	var differing []string
	for _, candidate := range survey.Candidates {
		if candidate.Changed && !settled[[2]string{string(candidate.State), candidate.Fingerprint}] {
			differing = append(differing, candidate.ID())
		}
	}
	if len(differing) > 0 {
		return Check{Failing, "What would merge is not what was applied"},
			fmt.Sprintf("%s would merge with code that was never applied. Let the changes ahead of it merge, apply the new plans, then queue it again.", codeList(differing))
	}
	return Check{Success, "What will merge is what was applied"}, "Every unit that this group changes is applied or has no changes."
}

// overtook says whether the unit's state was applied after its record last looked.
func (l *Ledger) overtook(unit *Unit) bool {
	account := l.Account(unit.State)
	switch unit.Status {
	case Done:
		return account.Running != "" || account.Applies != unit.Applied.Seen[unit.State]
	case Unchanged:
		return account.Running != "" || account.Applies != unit.Plan.Seen[unit.State]
	}
	return false
}
