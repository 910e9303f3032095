package summarizer

import "github.com/terrace/terrace/internal/english"

// What a report says when a repository is not set up as its code is deployed.

// addProblems notes each cause apart. Its text is the same for all of its units, although it may name some of them.
func (s *remarkSet) addProblems(u *unit) {
	for _, problem := range u.Problems {
		r := Remark{Kind: RemarkPlanFailed, Error: problem, URL: u.URL}
		s.buckets.add([4]string{string(r.Kind), "", "", problem}, unitRemark{u, r})
	}
}

// emptyStates returns the units that should be deployed and yet would create everything, or nil.
func (e *unitIndex) emptyStates() *Scope {
	var units []*unit
	for _, u := range e.units {
		if u.Existing && u.Plan != nil && u.Plan.NewState && u.counts().Create > 0 && u.Status != Applied {
			units = append(units, u)
		}
	}
	if len(units) == 0 {
		return nil
	}
	scope := e.scope(units)
	return &scope
}

func (r *Report) emptyStateAlarm() string {
	if r.EmptyStates == nil {
		return ""
	}
	return english.Plural(len(r.EmptyStates.Units), "empty state")
}

func (p *page) emptyStates() {
	if p.report.EmptyStates != nil {
		p.add(p.emptyStateLine())
	}
}

func (p *page) emptyStateLine() string {
	named := p.failures
	return "🔴 " + p.bold("Would create everything") + " · " + p.unitNames(*p.report.EmptyStates, &named) +
		": the code is not new, but the state is empty. Unless it was never applied, the backend settings or the " +
		"workspace are wrong, and applying would build a second copy."
}
