package deploy

import (
	"slices"
	"time"
)

// maxShowings bounds a unit's history. Forgetting an old showing can only cost an approval, never grant one.
const maxShowings = 16

// Showing is a stretch of time in which the comment showed one content of a unit. It lasts until the next.
type Showing struct {
	Content string    `json:",omitempty"`
	Waiting string    `json:",omitempty"` // its fingerprint, if it was listed as waiting
	From    time.Time // by GitHub's clock, which also times reviews and commands
	Head    int       // index in Pull.Heads
}

// showing returns what the comment shows of a unit now.
func (u *Unit) showing() Showing {
	var showing Showing
	switch {
	case u.Waiver != nil:
		showing.Content = digest(u.Waiver.Verb, u.Fingerprint, u.Waiver.By, u.Waiver.Reason)
	case u.Plan != nil && u.Status != Interrupted:
		showing.Content = u.Plan.Content
	}
	if u.Status == Waiting {
		showing.Waiting = u.Fingerprint
	}
	return showing
}

// Contents is a hash of all that is on show. Hidden in the comment, it makes GitHub time every change of content,
// also one that only a masked value holds.
func (p *Pull) Contents() string {
	parts := []string{p.Facts.Head}
	for _, unit := range p.Units {
		showing := unit.showing()
		parts = append(parts, showing.Content, showing.Waiting)
	}
	return digest(parts...)
}

// Unshown says whether there is content of which MarkShown has not been told.
func (p *Pull) Unshown() bool {
	return p.head().Shown.IsZero() || slices.ContainsFunc(p.Units, (*Unit).unshown)
}

func (u *Unit) unshown() bool {
	var last Showing
	if len(u.Shown) > 0 {
		last = u.Shown[len(u.Shown)-1]
	}
	now := u.showing()
	return now.Content != last.Content || now.Waiting != last.Waiting
}

// MarkShown notes that the comment has shown the present contents since the given time.
func (p *Pull) MarkShown(at time.Time) {
	if p.head().Shown.IsZero() {
		p.head().Shown = at
	}
	for state, shown := range p.Dropped {
		if last := shown[len(shown)-1]; last.Content != "" || last.Waiting != "" {
			p.Dropped[state] = append(shown, Showing{From: at})
		}
	}
	for _, unit := range p.Units {
		if unit.unshown() {
			showing := unit.showing()
			showing.From, showing.Head = at, len(p.Heads)-1
			unit.Shown = append(unit.Shown[max(0, len(unit.Shown)-maxShowings+1):], showing)
		}
	}
}

// shownAt returns what was on show at a time. GitHub's times are whole seconds, so within the second of an edit
// the reader is taken to have seen the older text.
func (u *Unit) shownAt(at time.Time) (Showing, bool) {
	for _, showing := range slices.Backward(u.Shown) {
		if showing.From.Before(at) {
			return showing, true
		}
	}
	return Showing{}, false
}

// covers says whether someone who saw that showing has seen what the unit would do now.
func (c *Case) covers(showing Showing, unit *Unit) bool {
	if content := unit.showing().Content; content != "" && showing.Content == content {
		return true
	}
	if unit.Waiver != nil || unit.Plan == nil {
		return false
	}
	return slices.Contains(unit.Plan.Finishes, showing.Content) || showing.Waiting == unit.Fingerprint && c.carries(unit)
}

// carries says whether approval of a waiting unit extends to its plan: the option is on, and the plan only creates
// what the same layer has just created in the environment before.
func (c *Case) carries(unit *Unit) bool {
	summary := unit.Plan.summary()
	if !c.Pull.Gates.Environment(unit.Spec.Environment).CarryApproval || summary == nil || !summary.CreateOnly() {
		return false
	}
	return slices.ContainsFunc(c.predecessors(unit), func(candidate *Candidate) bool {
		before := c.units[candidate.State]
		return before != nil && before.Applied != nil && before.Applied.Plan.summary() != nil &&
			before.Applied.Plan.summary().Shape() == summary.Shape()
	})
}

// wasOnShow says whether the unit's content was on show at a time.
func (c *Case) wasOnShow(unit *Unit, at time.Time) bool {
	showing, ok := unit.shownAt(at)
	return ok && c.covers(showing, unit)
}
