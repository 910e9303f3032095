package deploy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/terrace/terrace/summarizer"
)

const (
	maxWaysOutShown = 8
	approveFirst    = "approve, then "
)

// conclude writes down the one verdict that the comment, the checks, the pages and other pull requests all read.
func (c *Case) conclude() {
	pull := c.Pull
	pull.Verdicts = nil
	for _, environment := range c.environments() {
		pull.Verdicts = append(pull.Verdicts, c.verdict(environment))
	}
	c.updateReplies()
	pull.Plan, pull.Apply, pull.Notices, pull.Running = pull.planCheck(), c.applyCheck(), c.notices(), c.running()

	others := map[State][]int{}
	for _, number := range slices.Sorted(maps.Keys(c.Ledger.Pulls)) {
		for _, state := range c.Ledger.Pulls[number].States {
			if number != pull.Number && c.units[state] != nil {
				others[state] = append(others[state], number)
			}
		}
	}
	presence := Presence{Head: pull.Facts.Head, Plan: pull.Plan.Conclusion, Apply: pull.Apply.Conclusion}
	for _, unit := range pull.Units {
		unit.Others, unit.WaitsFor = others[unit.State], nil
		if unit.Status == Waiting {
			unit.WaitsFor = ids(c.waitsFor(unit))
		}
		presence.States, presence.Reads = append(presence.States, unit.State), append(presence.Reads, unit.states()[1:]...)
	}
	presence.Reads = union(presence.Reads, nil)
	if pull.Facts.Open {
		c.Ledger.enter(pull.Number, &presence)
	} else {
		c.leave()
	}
}

// leave takes a closed pull request out of the ledger.
func (c *Case) leave() {
	if _, present := c.Ledger.Pulls[c.Pull.Number]; present && c.Pull.Facts.Merged {
		for _, unit := range c.mergedUnapplied() {
			c.Ledger.open(unit).Unapplied = c.Pull.Number
		}
		for _, unit := range c.Pull.Units {
			if account := c.Ledger.States[unit.State]; account != nil {
				account.Unmerged = nil
			}
		}
	}
	c.Ledger.enter(c.Pull.Number, nil)
	c.Ledger.release(c.Pull.Number)
}

func (c *Case) mergedUnapplied() []*Unit {
	return filter(c.Pull.Units, func(u *Unit) bool { return !u.Settled() && c.Pull.baseAllowed() })
}

// verdict says what an environment waits for, before anyone tries.
func (c *Case) verdict(environment string) summarizer.Environment {
	verdict := summarizer.Environment{Name: environment}
	r := request{environment: environment, units: c.pendingIn(environment)}
	all := filter(c.Pull.Units, func(u *Unit) bool { return u.Spec.Environment == environment })
	switch {
	case len(r.units) == 0 && has(all, Done):
		verdict.Next = "✅ applied"
	case len(r.units) == 0 && has(all, Waived):
		verdict.Next = "✅ skipped"
	case len(r.units) == 0:
		verdict.Next = "✅ no changes"
	case slices.ContainsFunc(r.units, func(u *Unit) bool { return c.Pull.runOf(u) != nil }):
		verdict.Next = "⏳ applying"
	case !c.Pull.Facts.Open:
		verdict.Next = "not applied"
	case has(r.units, Held):
		verdict.Next = "needs a writer's `/plan`"
	case has(r.units, Planning):
		verdict.Next = "⏳ planning"
	default:
		reasons := c.judge(r)
		verdict.Next = c.next(r, reasons)
		// The table says what comes first, and a notice what is wrong with the pull request itself.
		verdict.Blockers = texts(filter(reasons, func(reason Reason) bool { return reason.Rule != RuleOrder && reason.Rule != RuleOpen }))
		if advice := c.waitsForLater(r.units); advice != "" {
			verdict.Blockers = slices.Insert(verdict.Blockers, 0, advice)
		}
		verdict.Blockers = verdict.Blockers[:min(len(verdict.Blockers), maxListed)]
	}
	return verdict
}

// next puts the most pressing unmet rule in a few words.
func (c *Case) next(r request, reasons []Reason) string {
	unmet := func(rule Rule) bool {
		return slices.ContainsFunc(reasons, func(reason Reason) bool { return reason.Rule == rule })
	}
	apply := command("/apply", r.environment)
	switch {
	case has(r.units, Interrupted):
		return "❌ interrupted"
	case has(r.units, Failed):
		return "❌ fix the plan"
	case unmet(RuleOpen), unmet(RulePlanned) && !has(r.units, Waiving):
		return "blocked"
	case len(withStatus(r.units, Waiving)) == len(r.units):
		return "approve"
	case unmet(RuleOrder):
		owed := filter(c.earlier(r.environment), func(u *Unit) bool { return u.holdsUp() || c.overwritten(u) })
		last := slices.MaxFunc(owed, c.graph.compare)
		return "waits for " + code(last.Spec.Environment)
	case unmet(RuleApproval):
		return approveFirst + apply
	case unmet(RuleSoak):
		return "soaks until " + clock(c.soakEnds(r.environment))
	case unmet(RuleLock):
		return "🔒 locked"
	case len(reasons) > 0, len(withStatus(r.units, Waiting)) == len(r.units):
		return "blocked"
	case slices.ContainsFunc(r.units, func(u *Unit) bool { return u.Failure != nil }):
		return "❌ failed; to finish: " + apply
	case c.Pull.Gates.Environment(r.environment).RequiredApprovals() > 0:
		return "approved: " + apply
	default:
		return "ready: " + apply
	}
}

func (c *Case) notices() []string {
	pull := c.Pull
	var notices []string
	switch touched := filter(pull.Units, func(u *Unit) bool { return u.Touched && (u.Changed || !u.Settled()) }); {
	case pull.Facts.Merged && len(c.mergedUnapplied()) > 0:
		notices = append(notices, fmt.Sprintf("⚠️ **Merged, but not applied:** %s. To apply them, comment `/plan LAYER` on another pull request.", unitList(c.mergedUnapplied())))
	case !pull.Facts.Open && !pull.Facts.Merged && len(touched) > 0:
		notices = append(notices, fmt.Sprintf("⚠️ **Closed, but live:** %s had changes applied that were never merged. Reopen this pull request, "+
			"or comment `/plan LAYER` on another to plan them back.", unitList(touched)))
	case pull.Facts.Open:
		if pull.Obstacle != "" || !pull.mayRun() && slices.ContainsFunc(pull.Units, func(u *Unit) bool { return !u.Settled() }) {
			notices = append(notices, "⛔ "+c.pullRules()[0].Text)
		}
		if !pull.baseAllowed() && len(pull.Units) > 0 {
			notices = append(notices, "⛔ "+pull.BaseProblem())
		}
		if c.Survey != nil && len(pull.Units) > 0 {
			notices = append(notices, c.Survey.Warnings...)
		}
	}
	// Nobody looks at the comment of a closed pull request, so its notice is also posted once, as a reply.
	if _, present := c.Ledger.Pulls[pull.Number]; present && !pull.Facts.Open && len(notices) > 0 {
		pull.Jobs++
		pull.Replies = append(pull.Replies, &Reply{Command: -int64(pull.Jobs), Text: notices[0], Final: true})
	}
	if earlier := len(pull.WaysOut) - maxWaysOutShown; earlier > 0 {
		return append(append(notices, pull.WaysOut[earlier:]...), fmt.Sprintf("The audit trail has %d earlier exceptions.", earlier))
	}
	return append(notices, pull.WaysOut...)
}
