package summarizer

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// page is one rendering of a report, at one level of detail.
type page struct {
	markup
	detail
	report      *Report
	blocks      []string
	unread      []Group        // outputs that no other layer reads, which go in a fold
	legend      bool           // the table of layers is shown
	uncondensed int            // bytes of failures and of the caller's Markdown, which condensing does not touch
	cut         map[string]int // what was left out, by noun
}

// render writes the page in the order that a reviewer needs: what is dangerous, what to do next, and what changes.
func (r *Report) render(m markup, d detail, rest string) *page {
	p := &page{markup: m, detail: d, report: r, cut: map[string]int{}}
	p.add(p.heading(r.Title))
	p.emptyStates()
	p.progress()
	p.addUncondensed(p.nextStep)
	p.chainList()
	p.riskList()
	p.addUncondensed(p.failureList)
	p.environmentTable()
	p.addUncondensed(p.gate)
	p.remarkList()
	p.differenceList()
	p.diffs()
	p.layerTable()
	p.folds()
	p.footer(rest)
	return p
}

func (p *page) String() string { return strings.Join(p.blocks, "\n\n") + "\n" }

func (p *page) add(blocks ...string) { p.blocks = append(p.blocks, blocks...) }

// capture returns what write adds, instead of adding it.
func (p *page) capture(write func()) string {
	start := len(p.blocks)
	write()
	text := strings.Join(p.blocks[start:], "\n\n")
	p.blocks = p.blocks[:start]
	return text
}

func (p *page) addUncondensed(write func()) {
	if text := p.capture(write); text != "" {
		p.add(text)
		p.uncondensed += len(text)
	}
}

func (p *page) folded(title string, write func()) {
	if body := p.capture(write); body != "" {
		p.add(p.fold(title, body))
	}
}

// first returns as many items as the limit allows, and notes the rest as cut.
func first[T any](p *page, items []T, limit int, noun string) []T {
	if len(items) <= limit {
		return items
	}
	p.cut[noun] += len(items) - limit
	return items[:limit]
}

// listOf adds a list of the first items.
func listOf[T any](p *page, items []T, noun string, word func(T) string) {
	var lines []string
	for _, item := range first(p, items, p.items, noun) {
		lines = append(lines, word(item))
	}
	if len(lines) > 0 {
		p.add(p.list(lines))
	}
}

// at is a scope as the start of a line, or nothing when the report has one unit.
func (p *page) at(s Scope) string {
	if len(p.report.Units) == 1 && p.report.Units[0].Environment == "" {
		return ""
	}
	return where(p, s, 3) + ": "
}

func (p *page) progress() {
	const width = 20
	if r := p.report; r.Planning > 0 {
		done := width * (len(r.Units) - r.Planning) / len(r.Units)
		bar := p.code(strings.Repeat("█", done) + strings.Repeat("░", width-done))
		p.add(bar + " " + english.Plural(r.Planning, "plan") + " to go. What follows is not complete yet.")
	}
}

func (p *page) footer(rest string) {
	var parts, cut []string
	for _, noun := range slices.Sorted(maps.Keys(p.cut)) {
		if n := p.cut[noun]; n > 0 {
			cut = append(cut, english.Plural(n, noun))
		}
	}
	if len(cut) > 0 {
		parts = append(parts, "Cut to fit: "+strings.Join(cut, ", ")+"; "+p.trusted(rest))
	} else if p.report.URL != "" {
		parts = append(parts, p.link("Full report", p.report.URL))
	}
	if left := p.report.leftOut(); left != "" {
		parts = append(parts, "Only in each unit's own diff: "+left)
	}
	if commit := p.report.Commit; commit != "" {
		parts = append(parts, "Planned at "+p.code(strings.TrimSuffix(diff.Clip(commit, 7), "…")))
	}
	if p.legend {
		parts = append(parts, "+ create, "+p.text("~")+" update, ± replace, − destroy")
	}
	if len(parts) > 0 {
		p.add(p.small(strings.Join(parts, " · ")))
	}
}

// leftOut counts the lines that say too little to be in any grouped diff.
func (r *Report) leftOut() string {
	blanks, unknowns := 0, 0
	for _, groups := range [][]Group{r.Risks, r.Changes, r.Creates, r.Reverts, r.Noise} {
		for _, g := range groups {
			if blanks += g.Blanks; g.Action != plan.Update {
				unknowns += len(g.AfterApply)
			}
		}
	}
	var parts []string
	if blanks > 0 {
		parts = append(parts, english.Plural(blanks, "empty value"))
	}
	if unknowns > 0 {
		parts = append(parts, english.Plural(unknowns, "attribute")+" known after apply")
	}
	return strings.Join(parts, ", ")
}
