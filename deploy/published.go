package deploy

import (
	"slices"
	"time"
)

// maxPublished bounds a history. Forgetting an old version can only cost an approval, never grant one.
const maxPublished = 16

// Shown is what the comment shows of a unit, or of a change to the rules.
type Shown struct {
	Content    string
	Waiting    string // its fingerprint, if it is listed as waiting, with no preview
	Violations string // a hash of its policy failures, if it has any
}

// PublishedVersion is something that the comment showed, from a time until the next version.
type PublishedVersion struct {
	Shown
	From time.Time // by GitHub's clock, which also times reviews and commands
	Head int       // index in Pull.Heads
}

// Published lists the versions of one thing, oldest first.
type Published []PublishedVersion

func (p Published) last() PublishedVersion {
	if len(p) == 0 {
		return PublishedVersion{}
	}
	return p[len(p)-1]
}

// at returns what was on show at a time. GitHub's times are whole seconds, so within the second of an edit the reader
// is taken to have seen the older text.
func (p Published) at(t time.Time) (PublishedVersion, bool) {
	for _, version := range slices.Backward(p) {
		if version.From.Before(t) {
			return version, true
		}
	}
	return PublishedVersion{}, false
}

// with adds a version, unless it shows the same as the last.
func (p Published) with(version PublishedVersion) Published {
	if p.last().Shown == version.Shown {
		return p
	}
	return append(p[max(0, len(p)-maxPublished+1):], version)
}

// shown returns what the comment would show of the unit now.
func (u *Unit) shown() Shown {
	var shown Shown
	switch {
	case u.Skip != nil:
		shown.Content = digest(string(u.Skip.Verb), u.Fingerprint, u.Skip.By, u.Skip.Reason)
	case u.Phase != PhaseInterrupted:
		proposal := u.proposal()
		shown.Content = proposal.content
		if violations := proposal.result.violations(); len(violations) > 0 {
			shown.Violations = digest(violations...)
		}
	}
	if u.Status == Waiting && u.ShownPreview() == nil {
		shown.Waiting = u.Fingerprint
	}
	return shown
}

// Contents is a hash of all that is on show. It is hidden in the comment, so that every change of content is an edit
// that GitHub times, even one that only a masked value holds.
func (p *Pull) Contents() string {
	parts := []string{p.Facts.Head, p.Rules.shown().Content}
	for _, unit := range p.Units {
		shown := unit.shown()
		parts = append(parts, shown.Content, shown.Waiting, shown.Violations)
	}
	return digest(parts...)
}

// Unpublished says whether there is content of which MarkPublished has not been told.
func (p *Pull) Unpublished() bool {
	differs := func(u *Unit) bool { return u.shown() != u.Published.last().Shown }
	rulesDiffer := p.Rules.shown() != p.Rules.Published.last().Shown
	return p.Head().Shown.IsZero() || rulesDiffer || slices.ContainsFunc(p.Units, differs)
}

// MarkPublished notes that the comment has shown the present contents since the given time.
func (p *Pull) MarkPublished(at time.Time) {
	if p.Head().Shown.IsZero() {
		p.Head().Shown = at
	}
	version := func(shown Shown) PublishedVersion { return PublishedVersion{shown, at, len(p.Heads) - 1} }
	for state, published := range p.Dropped {
		p.Dropped[state] = published.with(version(Shown{}))
	}
	for _, unit := range p.Units {
		unit.Published = unit.Published.with(version(unit.shown()))
	}
	p.Rules.Published = p.Rules.Published.with(version(p.Rules.shown()))
}

// covers says whether someone who saw that has seen all that the unit would do now. Approvals and commands extend
// from one plan to another only through here.
func (e *Evaluation) covers(seen Shown, unit *Unit) bool {
	if content := unit.shown().Content; content != "" && seen.Content == content {
		return true
	}
	if unit.Skip != nil {
		return false
	}
	sawItWaiting := seen.Waiting == unit.Fingerprint && unit.Plan != nil && unit.ShownPreview() == nil
	return slices.Contains(unit.proposal().coveredBy, seen.Content) || sawItWaiting && e.carriesApproval(unit)
}

// carriesApproval says whether approval of a waiting unit extends to its plan: the option is on, and the plan only
// creates what the same layer has just created in the environment before.
func (e *Evaluation) carriesApproval(unit *Unit) bool {
	summary := unit.Plan.Summary()
	if !e.Pull.Config.Environment(unit.Spec.Environment).CarryApproval || !summary.CreateOnly() {
		return false
	}
	return slices.ContainsFunc(e.predecessors(unit), func(candidate *Candidate) bool {
		before := e.units[candidate.State]
		if before == nil || before.Applied == nil {
			return false
		}
		applied := before.Applied.Plan.Summary()
		return applied != nil && applied.Shape() == summary.Shape()
	})
}

// wasOnShow says whether the unit's content was on show at a time.
func (e *Evaluation) wasOnShow(unit *Unit, at time.Time) bool {
	version, ok := unit.Published.at(at)
	return ok && e.covers(version.Shown, unit)
}
