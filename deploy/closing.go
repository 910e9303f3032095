package deploy

import "slices"

// updatePresence tells the ledger where the pull request stands. One that has ended stays there until its last apply
// has, because only then is it known what it leaves behind.
func (e *Evaluation) updatePresence(verdict Verdict) {
	pull := e.Pull
	if pull.Facts.Open() || slices.ContainsFunc(pull.Units, (*Unit).applying) {
		presence := Presence{Head: pull.Facts.Head, Plan: verdict.Plan.Conclusion, Apply: verdict.Apply.Conclusion}
		for _, unit := range pull.Units {
			presence.States = append(presence.States, unit.State)
			presence.Reads = append(presence.Reads, unit.states()[1:]...)
		}
		presence.Reads = union(presence.Reads, nil)
		e.Ledger.enter(pull.Number, presence)
		return
	}
	if e.Ledger.has(pull.Number) {
		e.leave(verdict)
	}
	e.Ledger.release(pull.Number)
}

// leave takes a pull request that has ended out of the ledger.
func (e *Evaluation) leave(verdict Verdict) {
	if e.Pull.Facts.State == Merged {
		e.noteMerge(verdict.Rules)
	}
	// Nobody reads the comment of a pull request that has ended, so its notice is also posted once, as a reply.
	if len(verdict.Notices) > 0 {
		e.reply(Command{ID: e.newCommandID()}, Reply{Kind: ReplyNotice, Reasons: verdict.Notices})
	}
	e.Ledger.leave(e.Pull.Number)
}

func (e *Evaluation) noteMerge(rules *RuleVerdict) {
	unapplied := e.mergedUnapplied()
	for _, unit := range unapplied {
		e.Ledger.edit(unit).Unapplied = e.Pull.Number
	}
	if len(unapplied) > 0 {
		e.emit(Event{Action: MergedWithout, Units: ids(unapplied)})
	}
	for _, unit := range e.Pull.Units {
		if account := e.Ledger.States[unit.State]; account != nil {
			account.Unmerged = nil
		}
	}
	if rules != nil {
		event := Event{Action: RulesMerged, Environment: rules.Environment, Content: e.Pull.Rules.Change.Content}
		if len(rules.Gaps) == 0 {
			event.Approvers = e.approverLogins(e.ruleSubject())
		}
		e.emit(event)
	}
}

func (e *Evaluation) mergedUnapplied() []*Unit {
	if !e.Pull.baseAllowed() {
		return nil
	}
	return unsettled(e.Pull.Units)
}

// closingNotices says where the live infrastructure and the default branch differ, now that the pull request has ended.
func (e *Evaluation) closingNotices() []Reason {
	kind, units := ClosedWhileApplying, filter(e.Pull.Units, (*Unit).applying)
	switch {
	case len(units) > 0:
	case e.Pull.Facts.State == Merged:
		kind, units = MergedUnapplied, e.mergedUnapplied()
	default:
		differsFromBase := func(u *Unit) bool { return u.Touched() && (u.Changed || !u.Settled()) }
		kind, units = ClosedButLive, filter(e.Pull.Units, differsFromBase)
	}
	if len(units) == 0 {
		return nil
	}
	return []Reason{{Kind: kind, Units: ids(units)}}
}
