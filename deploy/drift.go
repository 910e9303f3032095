package deploy

// Drift is what plans of the default branch have found.
type Drift struct {
	Changes     *ChangeSet
	Units       []DriftUnit
	Held        int // how many units were left out because an open pull request has applied them
	Unplannable int // how many were left out because they cannot be planned
}

// DriftUnit is a unit of the default branch that can be checked for drift.
type DriftUnit struct {
	*Candidate
	MergedUnapplied int     // the pull request that was merged without applying it, if any
	Result          *Result // of its plan, which the caller fills in
}

// NewDrift selects the units to plan. Those that an open pull request has applied differ on purpose.
func NewDrift(changes *ChangeSet, ledger *Ledger) *Drift {
	drift := &Drift{Changes: changes}
	for _, candidate := range changes.Candidates {
		switch account := ledger.Account(candidate.State); {
		case account.Holder != 0:
			drift.Held++
		case candidate.Spec.Problem != "" || candidate.Spec.LocalState:
			drift.Unplannable++
		default:
			drift.Units = append(drift.Units, DriftUnit{Candidate: candidate, MergedUnapplied: account.Unapplied})
		}
	}
	return drift
}

// Differs says whether the unit's plan has changes.
func (u DriftUnit) Differs() bool { return u.Result.Summary.HasChanges() }

// NeedsAttention says whether anything differs, became risky, or could not be checked.
func (d *Drift) NeedsAttention() bool {
	inOrder := func(u DriftUnit) bool {
		return !u.Differs() && !u.Result.Summary.HasRiskyDrift() && u.Result.Error == ""
	}
	return d.Changes.Obstacle != "" || !every(d.Units, inOrder)
}
