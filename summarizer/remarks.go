package summarizer

import (
	"cmp"
	"slices"
	"strings"
)

// The kinds of failure.
const (
	RemarkApplyFailed RemarkKind = "Apply failed"
	RemarkInterrupted RemarkKind = "Apply was interrupted"
	RemarkPlanFailed  RemarkKind = "Plan failed"
	RemarkPolicy      RemarkKind = "Policy not met"
)

// The other kinds of remark.
const (
	RemarkRemoved    RemarkKind = "Removed from the code"
	RemarkBeyond     RemarkKind = "More than its preview showed"
	RemarkPreview    RemarkKind = "Preview"
	RemarkCheck      RemarkKind = "Check failed"
	RemarkWarning    RemarkKind = "Policy warning"
	RemarkIncomplete RemarkKind = "Incomplete plan"
	RemarkOtherTool  RemarkKind = "Moves between Terraform and OpenTofu"
	RemarkStateOnly  RemarkKind = "Only the state changes"
	RemarkUnmasked   RemarkKind = "Values hidden"
	RemarkWaived     RemarkKind = "Policy waived"
	RemarkWaiting    RemarkKind = "Waiting"
	RemarkValidated  RemarkKind = "Only validated"
	RemarkSkipped    RemarkKind = "Skipped"
	RemarkApplying   RemarkKind = "Applying"
	RemarkNote       RemarkKind = "Note"
	RemarkApplied    RemarkKind = "Applied"
	RemarkDrift      RemarkKind = "Changed outside Terraform"
)

// remarkIcons lists the kinds in the order they are shown.
var remarkIcons = []struct {
	kind RemarkKind
	icon string
}{
	{RemarkApplyFailed, "❌"}, {RemarkInterrupted, "❌"}, {RemarkPlanFailed, "❌"}, {RemarkPolicy, "⛔"},
	{RemarkBeyond, "✋"},
	{RemarkRemoved, "⚠️"}, {RemarkCheck, "⚠️"}, {RemarkWarning, "⚠️"}, {RemarkIncomplete, "⚠️"},
	{RemarkOtherTool, "⚠️"}, {RemarkStateOnly, "ℹ️"},
	{RemarkUnmasked, "⚠️"}, {RemarkWaived, "⚠️"}, {RemarkWaiting, "⏸️"}, {RemarkValidated, "⚠️"},
	{RemarkPreview, "🔭"},
	{RemarkSkipped, "⏭️"}, {RemarkApplying, "⏳"}, {RemarkNote, "ℹ️"}, {RemarkApplied, "✅"}, {RemarkDrift, "ℹ️"},
}

func (k RemarkKind) rank() int {
	for i, entry := range remarkIcons {
		if entry.kind == k {
			return i
		}
	}
	return len(remarkIcons) - 1
}

var statusRemarks = map[Status]RemarkKind{
	ApplyFailed: RemarkApplyFailed, Interrupted: RemarkInterrupted, Failed: RemarkPlanFailed, Removed: RemarkRemoved,
	Waiting: RemarkWaiting, Validated: RemarkValidated, Skipped: RemarkSkipped, Applying: RemarkApplying,
	Applied: RemarkApplied,
}

func (s Status) failure() bool { return s == Failed || s == ApplyFailed || s == Interrupted }

func (u *unit) failed() bool {
	return u.Status.failure() || u.Status == Planned && u.Plan != nil && u.Plan.Errored
}

// remarkSet gathers remarks that are the same but for their units' names.
type remarkSet struct{ buckets[[4]string, unitRemark] }

type unitRemark struct {
	unit *unit
	Remark
}

func (s *remarkSet) add(u *unit, r Remark) {
	r.Error, r.URL = strings.TrimSpace(r.Error), u.URL
	s.buckets.add([4]string{string(r.Kind), r.Subject, u.anonymise(r.Note), u.anonymise(r.Error)}, unitRemark{u, r})
}

func (e *unitIndex) merge(s remarkSet) []Remark {
	var all []Remark
	for key, same := range s.all {
		r := same[0].Remark
		units := make([]*unit, len(same))
		for i, other := range same {
			units[i] = other.unit
			if other.Note != same[0].Note {
				r.Note = key[2]
			}
		}
		r.Scope = e.scope(units)
		all = append(all, r)
	}
	slices.SortStableFunc(all, func(a, b Remark) int {
		return cmp.Or(a.Kind.rank()-b.Kind.rank(), len(b.Scope.Units)-len(a.Scope.Units))
	})
	return all
}

func (e *unitIndex) failures() []Remark {
	var s remarkSet
	for _, u := range e.units {
		if u.Status == Failed && len(u.Problems) > 0 {
			s.addProblems(u)
		} else if u.failed() {
			r := Remark{Kind: cmp.Or(statusRemarks[u.Status], RemarkPlanFailed), Note: u.Note, Error: u.Error}
			if u.Plan != nil && u.Plan.Errored && r.Note == "" {
				r.Note = "Planning stopped with an error, so the changes listed are partial and cannot be applied."
			}
			s.add(u, r)
		}
		for _, v := range u.Violations {
			if !v.Warning && !v.Waived {
				s.add(u, Remark{Kind: RemarkPolicy, Subject: v.Policy, Note: v.Message})
			}
		}
	}
	return e.merge(s)
}

func (e *unitIndex) remarks() []Remark {
	var s remarkSet
	for _, u := range e.units {
		routine := u.Status == Applied || u.Status == Applying || statusRemarks[u.Status] == ""
		if !u.failed() && (u.Note != "" || u.Error != "" || !routine) {
			note := u.Note
			if u.Status == Waiting && u.Plan.HasChanges() {
				note = strings.TrimSpace(note + " (the changes shown are provisional)")
			}
			s.add(u, Remark{Kind: cmp.Or(statusRemarks[u.Status], RemarkNote), Note: note, Error: u.Error})
		}
		if remark, ok := u.previewRemark(); ok {
			s.add(u, remark)
		}
		for _, v := range u.Violations {
			if v.Waived {
				s.add(u, Remark{Kind: RemarkWaived, Subject: v.Policy, Note: v.Message})
			} else if v.Warning {
				s.add(u, Remark{Kind: RemarkWarning, Subject: v.Policy, Note: v.Message})
			}
		}
		if u.Plan == nil {
			continue
		}
		for _, check := range u.Plan.Checks {
			s.add(u, Remark{Kind: RemarkCheck, Subject: check.Address, Note: check.Message})
		}
		for _, remark := range stateRemarks(u.Plan.StateEdits) {
			s.add(u, remark)
		}
		if u.Plan.Incomplete {
			note := "It is targeted or defers changes, so another plan must follow its apply."
			s.add(u, Remark{Kind: RemarkIncomplete, Note: note})
		}
		if u.Plan.Unmasked {
			note := "The plan does not say which values are sensitive. Terraform 0.15 and later do."
			s.add(u, Remark{Kind: RemarkUnmasked, Note: note})
		}
	}
	return e.merge(s)
}

func (e *unitIndex) drift() []Remark {
	var s remarkSet
	for _, u := range e.units {
		if !u.Plan.HasChanges() {
			continue
		}
		for _, d := range u.Plan.Drift {
			if len(d.Risks) > 0 { // it is among the risks
				continue
			}
			note := "deleted"
			if !d.Deleted {
				note = strings.Join(d.Attributes, ", ")
			}
			s.add(u, Remark{Kind: RemarkDrift, Subject: d.Address, Note: note})
		}
	}
	return e.merge(s)
}
