package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer"
)

// pushers are the people who pushed some content.
type pushers struct {
	ids     []int64
	unknown bool // a webhook was missed
}

// approvalGaps says what the unit's content lacks to be approved. It is empty if nothing.
func (c *Case) approvalGaps(unit *Unit) []string {
	rules := c.Pull.Gates.Environment(unit.Spec.Environment)
	needed := rules.RequiredApprovals()
	if needed == 0 {
		return nil
	}
	var gaps []string
	if c.Pull.Facts.Draft {
		gaps = append(gaps, "The pull request is a draft. Mark it ready for review.")
	}
	for _, reviews := range c.standingReviews() {
		if review := reviews[0]; review.State == ChangesRequested {
			gaps = append(gaps, fmt.Sprintf("%s requested changes. They can approve, or a writer can dismiss the review.", name(review.By.Login)))
		}
	}
	pushed := c.pushers(unit)
	if pushed.unknown {
		needed++
	}
	approvers, discounted := c.approvers(unit, pushed)
	if len(approvers) < needed {
		gaps = append(gaps, c.tooFewApprovals(needed, len(approvers), pushed, discounted))
	}
	require := func(names []string, whose string) {
		if len(names) == 0 || slices.ContainsFunc(approvers, func(m Member) bool { return m.is(names...) }) {
			return
		}
		gap := fmt.Sprintf("Needs an approval from %s: %s.", whose, codeList(names))
		if !c.anyEligible(names, pushed) {
			gap += " **No eligible approver exists**: each of them wrote this change, or is no user or team that Terrace can see. Name someone else on the default branch."
		}
		gaps = append(gaps, gap)
	}
	require(rules.Approvers, "one of the environment's approvers")
	for _, owners := range unit.Owners {
		require(owners, "a code owner")
	}
	return gaps
}

// standingReviews returns for each human writer their last verdict, followed by the approvals that directly
// precede it if it is one too. An approval does not come back from behind a dismissal.
func (c *Case) standingReviews() [][]Review {
	var standing [][]Review
	for _, review := range c.Pull.Facts.Reviews {
		if !review.By.Writer || review.By.Bot || !slices.Contains([]string{Approved, ChangesRequested, Dismissed}, review.State) {
			continue
		}
		switch i := slices.IndexFunc(standing, func(own []Review) bool { return own[0].By.ID == review.By.ID }); {
		case i < 0:
			standing = append(standing, []Review{review})
		case review.State == Approved && standing[i][0].State == Approved:
			standing[i] = slices.Insert(standing[i], 0, review)
		default:
			standing[i] = []Review{review}
		}
	}
	return standing
}

// approvers returns those whose approval covers the unit's content, and why other approvals do not.
func (c *Case) approvers(unit *Unit, pushed pushers) (approvers []Member, discounted []string) {
	for _, reviews := range c.standingReviews() {
		switch by := reviews[0].By; {
		case reviews[0].State != Approved:
		case !c.eligible(by.Person, pushed):
			discounted = append(discounted, name(by.Login)+" wrote or pushed this change")
		case !slices.ContainsFunc(reviews, func(review Review) bool { return c.reviewCovers(review, unit) }):
			discounted = append(discounted, name(by.Login)+" approved before this content was on show")
		default:
			approvers = append(approvers, by)
		}
	}
	for _, review := range c.Pull.Facts.Reviews {
		why := name(review.By.Login) + " has no write access"
		if review.By.Bot {
			why = name(review.By.Login) + " is a bot"
		}
		if review.State == Approved && (review.By.Bot || !review.By.Writer) && !slices.Contains(discounted, why) {
			discounted = append(discounted, why)
		}
	}
	return approvers, discounted
}

func (c *Case) eligible(person Person, pushed pushers) bool {
	return !person.Bot && person.ID != c.Pull.Facts.Author.ID && !slices.Contains(pushed.ids, person.ID)
}

// reviewCovers also demands a commit no older than the showing: a page left open submits its old commit.
func (c *Case) reviewCovers(review Review, unit *Unit) bool {
	showing, ok := unit.shownAt(review.At)
	if !ok || !c.covers(showing, unit) {
		return false
	}
	commit := c.Pull.Reviewed[review.ID]
	return slices.ContainsFunc(c.Pull.Heads[showing.Head:], func(head Head) bool { return head.Commit == commit })
}

func (c *Case) tooFewApprovals(needed, have int, pushed pushers, discounted []string) string {
	text := "Needs an approval from someone with write access."
	if needed > 1 {
		text = fmt.Sprintf("Needs %d approvals from people with write access, and has %d.", needed, have)
	}
	if pushed.unknown {
		text += " That is one more than usual, because Terrace did not hear who pushed it."
	}
	if len(discounted) > 0 {
		text += " Not counted: " + strings.Join(discounted[:min(len(discounted), maxListed)], "; ") + "."
	}
	if writers := c.Pull.Facts.Writers; writers != nil {
		if eligible := count(writers, func(p Person) bool { return c.eligible(p, pushed) }); eligible < needed {
			text += fmt.Sprintf(" **No eligible approver exists**%s. Give someone else write access, or lower `approvals` in `terrace.yaml` on the default branch.",
				when(eligible > 0, fmt.Sprintf(" beyond %d", eligible)))
		}
	}
	return text
}

func (c *Case) anyEligible(names []string, pushed pushers) bool {
	excluded := []Person{c.Pull.Facts.Author}
	for _, push := range c.Pull.Pushes {
		if slices.Contains(pushed.ids, push.By.ID) {
			excluded = append(excluded, push.By)
		}
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "@") && !slices.Contains(c.Pull.Facts.MissingTeams, name) &&
			!slices.ContainsFunc(excluded, func(p Person) bool { return Member{Person: p}.is(name) })
	})
}

// LacksApproval says whether a refusal may come down to too few approvals, and so be helped by Facts.Writers.
func (p *Pull) LacksApproval() bool {
	return slices.ContainsFunc(p.Verdicts, func(v summarizer.Environment) bool { return strings.HasPrefix(v.Next, approveFirst) })
}

func isTeam(name string) bool { return strings.HasPrefix(name, "@") && strings.Contains(name, "/") }

// pushers returns who pushed the unit's code, or that of the upstreams whose changed outputs reach it.
func (c *Case) pushers(unit *Unit) pushers {
	var edits []int
	for causes, i := []*Unit{unit}, 0; i < len(causes); i++ {
		edits = union(edits, slices.Concat(c.Pull.Edits[string(causes[i].State)], c.Pull.Edits[causes[i].Spec.ID]))
		causes = append(causes, filter(c.changedUpstreams(&causes[i].Candidate), func(u *Unit) bool { return !slices.Contains(causes, u) })...)
	}
	var all pushers
	for _, head := range edits {
		if _, known := c.pushersOf[head]; !known {
			c.pushersOf[head] = c.Pull.pushersOf(head)
		}
		all = pushers{union(all.ids, c.pushersOf[head].ids), all.unknown || c.pushersOf[head].unknown}
	}
	return all
}

// pushersOf walks the pushes back from a head to the one surveyed before it.
func (p *Pull) pushersOf(head int) pushers {
	start := ""
	for _, earlier := range p.Heads[:head] {
		if earlier.Surveyed {
			start = earlier.Commit
		}
	}
	var found pushers
	visited := map[string]bool{start: true, "": true}
	for queue := []string{p.Heads[head].Commit}; len(queue) > 0; queue = queue[1:] {
		if visited[queue[0]] {
			continue
		}
		visited[queue[0]] = true
		explained := false
		for _, push := range p.Pushes {
			if push.To == queue[0] {
				explained, found.ids, queue = true, append(found.ids, push.By.ID), append(queue, push.From)
			}
		}
		found.unknown = found.unknown || !explained
	}
	return found
}
