package view

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/wording"
	"github.com/terrace/terrace/summarizer"
)

// Tone is how much attention something needs. It is also the name of a style.
type Tone string

// The tones.
const (
	Failed     Tone = "failed"
	Risky      Tone = "risky"
	Busy       Tone = "busy"
	Changed    Tone = "changed"
	Waiting    Tone = "waiting"
	Done       Tone = "done"
	Quiet      Tone = "quiet"
	downstream Tone = "downstream"
	outside    Tone = "outside"
)

var byUrgency = []Tone{Failed, Risky, Busy, Changed, Waiting, Done, Quiet, downstream, outside}

func (t Tone) urgency() int { return slices.Index(byUrgency, t) }

func graver(a, b Tone) Tone { return byUrgency[min(a.urgency(), b.urgency())] }

// Report is a summarizer's report, indexed for the pages. It is safe for concurrent use.
type Report struct {
	*summarizer.Report
	base    string
	units   []*Unit // the most urgent first
	byID    map[string]*Unit
	rows    []Row
	summary func() template.HTML
}

// Unit is a unit with how it is shown.
type Unit struct {
	summarizer.UnitSummary
	Href, Anchor string
	Tone         Tone
	Dangers      []summarizer.Danger
	Lines        func() []string // of its diff
	report       *Report
	anchors      func() []string // of its lines
	risky        map[string]bool // the addresses of its risky changes
}

// NewReport takes the URL of the pull request's page, which is empty if all is in one file.
func NewReport(report *summarizer.Report, base string) *Report {
	r := &Report{Report: report, base: base, byID: make(map[string]*Unit, len(report.Units))}
	for i, summary := range report.Units {
		unit := &Unit{UnitSummary: summary, Anchor: fmt.Sprint("unit-", i), Lines: sync.OnceValue(summary.Diff)}
		unit.report, unit.anchors = r, sync.OnceValue(unit.lineAnchors)
		if unit.Href = "#" + unit.Anchor; base != "" {
			unit.Href = wording.UnitURL(base, unit.ID)
		}
		r.units, r.byID[unit.ID] = append(r.units, unit), unit
	}
	for _, danger := range report.Dangers() {
		r.byID[danger.Unit].Dangers = append(r.byID[danger.Unit].Dangers, danger)
	}
	for _, unit := range r.units {
		unit.Tone, unit.risky = unit.tone(), riskyAddresses(unit.Plan)
	}
	r.rows, r.summary = r.allRows(), sync.OnceValue(r.renderSummary)
	slices.SortStableFunc(r.units, func(a, b *Unit) int { return a.Tone.urgency() - b.Tone.urgency() })
	return r
}

// Unit finds a unit by its id, or returns nil.
func (r *Report) Unit(id string) *Unit { return r.byID[id] }

// Summary is the changes as the comment groups them, in far more detail.
func (r *Report) Summary() template.HTML { return r.summary() }

// renderSummary leaves out what has a better place here: the tables, the gate, and each unit's own diff.
func (r *Report) renderSummary() template.HTML {
	rest := *r.Report
	rest.Title, rest.Environments, rest.Layers, rest.Notices, rest.Commit = "What changes", nil, nil, nil, ""
	rest.Units = slices.Clone(rest.Units)
	for i := range rest.Units {
		rest.Units[i].HasChanges = false
	}
	return markdown.HTML(strings.TrimPrefix(rest.Details(summarizer.MaxComment), "#"))
}

func (u *Unit) tone() Tone {
	switch u.Status {
	case summarizer.Failed, summarizer.ApplyFailed, summarizer.Interrupted:
		return Failed
	case summarizer.Planning, summarizer.Applying:
		return Busy
	case summarizer.Applied:
		return Done
	case summarizer.Waiting, summarizer.Validated:
		return Waiting
	case summarizer.Skipped:
		return Quiet
	}
	switch {
	case u.Plan != nil && u.Plan.Errored, slices.ContainsFunc(u.Violations, blocks):
		return Failed
	case len(u.Dangers) > 0, u.Status == summarizer.Removed, u.Plan.HasRiskyDrift():
		return Risky
	case u.HasChanges:
		return Changed
	}
	return Quiet
}

func blocks(v summarizer.Violation) bool { return !v.Warning && !v.Waived }

// State is the unit's status in a word or two. It is empty where the counts say it all.
func (u *Unit) State() string {
	switch {
	case u.Status != summarizer.Planned:
		return string(u.Status)
	case u.Plan != nil && u.Plan.Errored:
		return "failed"
	case u.Tone == Failed:
		return "breaks a policy"
	case u.Tone == Risky:
		return "risky"
	case !u.HasChanges:
		return "no changes"
	case u.Counts == summarizer.Counts{}:
		return "other changes"
	}
	return ""
}

// Causes are the changed files that the unit reads.
func (u *Unit) Causes() Names { return firstNames(u.Because, 12) }

// Tallies are the unit's counts.
func (u *Unit) Tallies() []Tally { return tallies(u.Counts) }

// Tally is one count that is not zero.
type Tally struct{ Class, Sign, Count, Verb string }

func tallies(c summarizer.Counts) []Tally {
	var all []Tally
	add := func(n int, class, sign, verb string) {
		if n > 0 {
			all = append(all, Tally{class, sign, english.Number(n), verb})
		}
	}
	add(c.Create, "add", "+", "to create")
	add(c.Update, "mod", "~", "to update")
	add(c.Replace, "del", "±", "to replace")
	add(c.Delete, "del", "−", "to destroy")
	add(c.Import+c.Move+c.Forget, "note", "→", "to import, move or forget")
	return all
}
