package deploy

import (
	"fmt"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Rule is one condition of the gate.
type Rule string

// The rules, in the order in which a refusal lists them.
const (
	RuleOpen     Rule = "open"
	RulePlanned  Rule = "planned"
	RuleShown    Rule = "shown"
	RuleApproval Rule = "approval"
	RulePolicy   Rule = "policy"
	RuleChecks   Rule = "checks"
	RuleOrder    Rule = "order"
	RuleSoak     Rule = "soak"
	RuleVersion  Rule = "version"
	RuleUpstream Rule = "upstream"
	RuleWave     Rule = "wave"
	RuleLock     Rule = "lock"
)

var ruleOrder = []Rule{RuleOpen, RulePlanned, RuleShown, RuleApproval, RulePolicy, RuleChecks, RuleOrder, RuleSoak, RuleVersion, RuleUpstream, RuleWave, RuleLock}

// Reason is an unmet rule, in Markdown, with its remedy.
type Reason struct {
	Rule Rule
	Text string
	// Passing marks a doubt that plans under way will settle. It holds an apply back without refusing it.
	Passing bool
}

// request is a wish to apply.
type request struct {
	environment string
	units       []*Unit
	at          time.Time // when it was written; zero to judge by what is on show now
	emergency   bool
}

// judge returns every rule that the request does not meet.
func (c *Case) judge(r request) []Reason {
	reasons := slices.Concat(c.environmentRules(r), c.selectionRules(r))
	var order []Reason
	units := map[Reason][]*Unit{}
	for _, unit := range r.units {
		for _, reason := range c.unitRules(r, unit) {
			if units[reason] == nil {
				order = append(order, reason)
			}
			units[reason] = append(units[reason], unit)
		}
	}
	for _, reason := range order {
		// What holds for every unit alike needs no names, unless it is about the units themselves.
		if concerned := units[reason]; reason.Rule != RuleApproval && reason.Rule != RuleShown || len(concerned) < count(r.units, (*Unit).needsApproval) {
			reason.Text = unitList(concerned) + ": " + reason.Text
		}
		reasons = append(reasons, reason)
	}
	slices.SortStableFunc(reasons, func(a, b Reason) int { return slices.Index(ruleOrder, a.Rule) - slices.Index(ruleOrder, b.Rule) })
	return reasons
}

// lasting drops the reasons that may pass by themselves.
func lasting(reasons []Reason) []Reason {
	return filter(reasons, func(r Reason) bool { return !r.Passing })
}

func texts(reasons []Reason) []string {
	list := make([]string, len(reasons))
	for i, reason := range reasons {
		list[i] = reason.Text
	}
	return list
}

// environmentRules are those that hold for an environment as a whole.
func (c *Case) environmentRules(r request) []Reason {
	reasons := c.pullRules()
	for _, check := range c.Pull.Gates.Environment(r.environment).Checks {
		if !slices.Contains([]string{"success", "neutral", "skipped"}, c.Pull.Facts.Checks[check]) {
			reasons = append(reasons, Reason{Rule: RuleChecks, Text: fmt.Sprintf("The check %s must pass first.", code(check))})
		}
	}
	if !r.emergency {
		reasons = append(reasons, c.promotionRules(r.environment)...)
	}
	return reasons
}

func (c *Case) pullRules() []Reason {
	var reasons []Reason
	unmet := func(text string) { reasons = append(reasons, Reason{Rule: RuleOpen, Text: text}) }
	switch pull := c.Pull; {
	case !pull.Facts.Open:
		unmet("The pull request is closed." + when(!pull.Facts.Merged, " Reopen it to go on."))
	case pull.Obstacle != "":
		unmet(pull.Obstacle)
	case !pull.mayRun():
		unmet("This commit's code has not been cleared to run. A writer can read it, then comment `/plan`.")
	}
	if !c.Pull.baseAllowed() {
		unmet(c.Pull.BaseProblem())
	}
	return reasons
}

func (p *Pull) baseAllowed() bool {
	return p.Facts.Base == p.Facts.DefaultBranch || slices.ContainsFunc(p.Gates.Branches, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, p.Facts.Base)
	})
}

// BaseProblem says, in Markdown, why nothing may be applied from the base branch. It is empty if it may.
func (p *Pull) BaseProblem() string {
	if p.baseAllowed() {
		return ""
	}
	return fmt.Sprintf("Nothing is applied from pull requests into %s. Change the base to %s, or list the branch under `branches` in `terrace.yaml` there.",
		code(p.Facts.Base), code(p.Facts.DefaultBranch))
}

// selectionRules refuse a request that leaves out units which must go first.
func (c *Case) selectionRules(r request) []Reason {
	selected := map[*Unit]bool{}
	lastWave := 0
	for _, unit := range r.units {
		selected[unit], lastWave = true, max(lastWave, c.graph.waves[unit.State])
	}
	left := func(unit *Unit) bool { return !selected[unit] && !unit.rechecking() }
	var upstreams []*Unit
	for _, unit := range r.units {
		for _, upstream := range c.pendingUpstreams(unit.State) {
			if left(upstream) && !c.skips(r, upstream) && !slices.Contains(upstreams, upstream) {
				upstreams = append(upstreams, upstream)
			}
		}
	}
	var reasons []Reason
	if len(upstreams) > 0 {
		reasons = append(reasons, Reason{Rule: RuleUpstream, Text: fmt.Sprintf("Upstream %s must be applied first: %s.",
			unitList(upstreams), command("/apply", upstreams[0].Spec.Environment))})
	}
	if earlier := filter(c.beforeWave(r.environment, lastWave), left); len(earlier) > 0 && !r.emergency {
		reasons = append(reasons, Reason{Rule: RuleWave, Text: fmt.Sprintf("An earlier wave is not applied: %s. %s takes the waves in order.",
			unitList(earlier), command("/apply", r.environment))})
	}
	return reasons
}

// skips says whether an emergency passes over an upstream: one in an earlier environment, which is a matter of
// order, unless the request would read outputs that are about to change.
func (c *Case) skips(r request, upstream *Unit) bool {
	return r.emergency && upstream.Spec.Environment != r.environment && c.graph.rank(upstream.Spec.Environment) >= 0 &&
		!slices.ContainsFunc(r.units, func(u *Unit) bool { return slices.Contains(c.waitsFor(u), upstream) })
}

// beforeWave returns the units of earlier waves that are not settled.
func (c *Case) beforeWave(environment string, wave int) []*Unit {
	if wave == 0 {
		return nil
	}
	return filter(c.Pull.Units, func(u *Unit) bool {
		return u.Spec.Environment == environment && c.graph.waves[u.State] < wave && u.holdsUp()
	})
}

// needsApproval says whether the unit has content that would be applied as it stands.
func (u *Unit) needsApproval() bool {
	return u.Status == Waiving || u.Plan != nil && u.Plan.Changes && slices.Contains([]Status{Planned, Planning, Done}, u.Status) && !u.rechecking()
}

// unitRules are those that hold for each unit. Their texts leave out its name, so that equal ones can be joined.
func (c *Case) unitRules(r request, unit *Unit) []Reason {
	var reasons []Reason
	unmet := func(rule Rule, text string) { reasons = append(reasons, Reason{Rule: rule, Text: text}) }
	if text := c.notPlanned(unit); text != "" {
		unmet(RulePlanned, text)
	}
	if unit.needsApproval() {
		if !r.at.IsZero() && !c.wasOnShow(unit, r.at) {
			unmet(RuleShown, "These changes were not on show when the command was written. Read the summary, then comment again.")
		}
		for _, gap := range c.approvalGaps(unit) {
			unmet(RuleApproval, gap)
		}
		if unit.Waiver == nil && unit.Plan.Violations > 0 && unit.PolicyWaiver != unit.Plan.Content {
			unmet(RulePolicy, "A policy fails. Fix it, or have a policy owner comment `/waive LAYER@ENV REASON`.")
		}
	}
	if !r.emergency {
		for _, text := range c.versionsOutOfOrder(unit) {
			unmet(RuleVersion, text)
		}
	}
	if account := c.Ledger.Account(unit.State); account.Holder != 0 && account.Holder != c.Pull.Number && !r.emergency {
		unmet(RuleLock, fmt.Sprintf("Locked by #%d, where %s applied. Merge or close it, or comment `/unlock` there.", account.Holder, name(account.HeldBy)))
	}
	return reasons
}

// notPlanned says why a unit has nothing that could be applied, if so.
func (c *Case) notPlanned(unit *Unit) string {
	const skip = "`/skip LAYER@ENV REASON`"
	switch unit.Status {
	case Planning:
		if unit.Plan == nil || unit.Plan.Error != "" {
			return "Still being planned. Comment again once the summary shows the result."
		}
	case Failed:
		return "The plan failed. Push a fix, try again with `/plan`, or let it stop blocking with " + skip + "."
	case Validated:
		return "Its state would stay on a worker's disk and be lost. Give it a remote backend, or apply it by hand and use " + skip + "."
	case Interrupted:
		return "Its apply was interrupted. Check what it did, then `/plan`, approve and apply again."
	case Rescued:
		return "Terraform could not save its state. An operator must restore it with `terrace rescue`."
	case Removed:
		return "Removed from the code, but still live. Comment `/destroy LAYER` to plan its destruction, or `/abandon LAYER` to leave it running."
	case Waiving:
		return fmt.Sprintf("Its `/%s` is not approved yet.", unit.Waiver.Verb)
	}
	return ""
}
