package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

var reported = map[Status]summarizer.Status{
	Held: summarizer.Waiting, Planning: summarizer.Planning, Failed: summarizer.Failed, Waiting: summarizer.Waiting,
	Validated: summarizer.Validated, Planned: summarizer.Planned, Applying: summarizer.Applying,
	Interrupted: summarizer.Interrupted, Rescued: summarizer.ApplyFailed, Removed: summarizer.Removed,
	Waiving: summarizer.Skipped, Waived: summarizer.Skipped, Unchanged: summarizer.Planned, Done: summarizer.Applied,
}

// Input is the pull request as the summarizer takes it.
func (p *Pull) Input() summarizer.Input {
	input := summarizer.Input{
		Environments: p.Verdicts, Notices: p.Notices, Commit: p.Facts.Head, Risks: p.Risks, Noise: p.Noise, Running: p.Running,
	}
	names := map[State]string{}
	for _, unit := range p.Units {
		names[unit.State] = unit.ID()
		input.Pushed = input.Pushed || unit.Previous != ""
	}
	for _, unit := range p.Units {
		input.Units = append(input.Units, unit.report(names))
	}
	return input
}

func (u *Unit) report(names map[State]string) summarizer.Unit {
	report := u.Describe(names)
	report.Status, report.Note, report.Previous, report.OtherPulls = reported[u.Status], u.note(), u.Previous, u.Others
	plan := u.Plan
	switch {
	case u.granted():
		plan = u.Applying.Plan
	case u.Status == Done && u.unapplied():
		report.Recurring = true
	case u.Status == Done:
		plan = u.Applied.Plan
	case u.Status == Failed && u.Spec.Problem != "":
		report.Error = u.Spec.Problem
	case u.Status == Failed:
		report.Error = plan.Error
	case u.Failure != nil && (u.Status == Planned || u.Status == Rescued):
		report.Status, report.Error = summarizer.ApplyFailed, u.Failure.Error
	}
	if plan != nil && plan.Result != nil && plan.Error == "" {
		report.Plan, report.Extras = plan.Result.Summary, plan.Result.Extras
		for _, violation := range plan.Result.Violations {
			violation.Waived = u.PolicyWaiver == plan.Content
			report.Violations = append(report.Violations, violation)
		}
	}
	return report
}

func (u *Unit) note() string {
	switch {
	case u.Waiver != nil:
		return fmt.Sprintf("/%s by %s%s%s", u.Waiver.Verb, u.Waiver.By, when(u.Waiver.Reason != "", ": "+u.Waiver.Reason), when(u.Status == Waiving, " (needs approval)"))
	case u.Status == Held:
		return "Not planned before a writer comments /plan."
	case u.Status == Waiting:
		return "Planned once " + strings.Join(u.WaitsFor[:min(len(u.WaitsFor), maxListed)], ", ") + " is applied."
	case u.Status == Interrupted:
		return strings.TrimSpace("Its worker was lost during the apply. " + u.Note)
	case u.Failure != nil && u.Status == Planned:
		return fmt.Sprintf("Its apply failed after %s. What is shown is what remains.", plural(len(u.Failure.Done), "change"))
	case u.Status == Planned && u.Live != nil && !u.Changed:
		return "Takes back a change that this pull request applied and no longer holds."
	case u.Status == Planned || u.Status == Planning || u.Note == otherWriter:
		return u.Note
	}
	return ""
}

// versions returns the modules and providers whose version differs from the base's.
func (c *Candidate) versions() []summarizer.Version {
	var versions []summarizer.Version
	add := func(version summarizer.Version) {
		if version.From != version.To && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	for _, old := range c.BaseModules {
		for _, now := range c.Spec.Modules {
			if old.Address == now.Address && old.Source == now.Source {
				add(summarizer.Version{Kind: "module", Source: now.Source, From: old.Version, To: now.Version})
			}
		}
	}
	for _, old := range c.BaseProviders {
		for _, now := range c.Spec.Providers {
			if old.Source == now.Source {
				add(summarizer.Version{Kind: "provider", Source: now.Source, From: providerVersion(old), To: providerVersion(now)})
			}
		}
	}
	return versions
}

func providerVersion(p planner.Provider) string { return cmp.Or(p.Locked, p.Constraint) }

// running returns, for each module or provider that the pull request bumps, the version that the same layers are on
// in every environment.
func (c *Case) running() []summarizer.Running {
	var running []summarizer.Running
	for _, unit := range c.Pull.Units {
		for _, bump := range unit.versions() {
			for _, sibling := range c.graph.layers[unit.Spec.Layer] {
				modules, providers := sibling.Spec.Modules, sibling.Spec.Providers
				if other := c.units[sibling.State]; sibling.Changed && (other == nil || other.Applied == nil) {
					modules, providers = sibling.BaseModules, sibling.BaseProviders
				}
				add := func(source, version string) {
					on := summarizer.Running{Source: source, Environment: sibling.Spec.Environment, Version: version}
					if source == bump.Source && !slices.Contains(running, on) {
						running = append(running, on)
					}
				}
				for _, module := range modules {
					add(module.Source, module.Version)
				}
				for _, provider := range providers {
					add(provider.Source, providerVersion(provider))
				}
			}
		}
	}
	return running
}
