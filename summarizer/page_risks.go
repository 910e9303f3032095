package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/risk"
)

var riskIcons = map[risk.Kind]string{
	risk.Data: "🔴", risk.Unknown: "🔴", risk.Destroy: "🟠", risk.Replace: "🟠", risk.Access: "🔓", risk.Protection: "🔓",
}

// topRisks splits the risks into those spelled out and the rest. Every kind gets a place, so that
// fifty replacements cannot push an open firewall out of sight.
func (p *page) topRisks() (top, rest []Group) {
	all := p.report.Risks
	firsts := map[risk.Kind]int{}
	for i, g := range slices.Backward(all) {
		firsts[g.Risks[0].Kind] = i
	}
	leads := func(i int) bool { return firsts[all[i].Risks[0].Kind] == i }
	spare := p.risks - len(firsts)
	for i, g := range all {
		switch {
		case leads(i) && len(top) < max(p.risks, min(p.items, 1)*len(risk.Kinds)):
			top = append(top, g)
		case spare > 0:
			top, spare = append(top, g), spare-1
		default:
			rest = append(rest, g)
		}
	}
	return top, rest
}

func (p *page) riskList() {
	top, rest := p.topRisks()
	names := max(p.items/10, fewNames)
	var lines []string
	var long []Group // those whose resources the list cannot all name
	for _, g := range slices.Concat(top, first(p, p.report.Outside, p.risks, "outside change")) {
		if lines = append(lines, p.riskLine(g, names)); len(g.Addresses) > names {
			long = append(long, g)
		}
	}
	if len(lines) > 0 {
		p.add(p.list(lines))
	}
	p.moreRisks(long, rest)
	p.removedBlocks()
	p.movedBlocks()
}

func (p *page) riskLine(g Group, names int) string {
	mark := choose(g.Previewed, previewMark, "")
	return riskIcons[g.Risks[0].Kind] + " " + p.at(g.Scope) + explainRisk(p, g, names) + mark
}

// moreRisks names what the list of risks has no room for. Its title has the counts, whatever is cut.
func (p *page) moreRisks(long, rest []Group) {
	var lines []string
	allowance := 4 * p.items
	for _, g := range slices.Concat(rest[:min(len(rest), p.items)], long, rest[min(len(rest), p.items):]) {
		shown := min(len(g.Addresses), allowance)
		if allowance -= shown; shown < len(g.Addresses) {
			p.cut["risky resource"] += len(g.Addresses) - shown
		}
		if shown > 0 {
			words, _ := subject(p, g, shown)
			reason := p.text(shortReason(g)) + choose(g.Previewed, previewMark, "")
			lines = append(lines, riskIcons[g.Risks[0].Kind]+" "+p.at(g.Scope)+words+" "+reason)
		}
	}
	title := "Each of them by name"
	if len(rest) > 0 {
		title = "More risky changes: " + countByAction(rest)
	}
	if len(lines) > 0 {
		p.add(p.fold(title, p.list(lines)))
	} else if len(rest) > 0 {
		p.add(title + ".")
	}
}

func shortReason(g Group) string {
	if f := g.Risks[0]; f.Kind == risk.Access || f.Kind == risk.Protection {
		return diff.Clip(f.Reason, maxName)
	}
	return participle(g.Action) + choose(g.has(risk.Data), ", with its data", "")
}

func countByAction(groups []Group) string {
	var byAction buckets[string, Group]
	for _, g := range groups {
		byAction.add(participle(g.Action), g)
	}
	var parts []string
	for word, same := range byAction.all {
		parts = append(parts, english.Number(sum(same, every))+" "+word)
	}
	return strings.Join(parts, ", ")
}

func (p *page) movedBlocks() {
	var renames []Rename
	for _, g := range p.report.Risks {
		if !g.Applied {
			renames = append(renames, g.Renames...)
		}
	}
	var lines []string
	for _, r := range first(p, renames, p.items, "moved block") {
		lines = append(lines, movedBlock(diff.Clip(r.From, maxCode), diff.Clip(r.To, maxCode))...)
	}
	p.advise("To rename without destroying, add this to the layer", "", lines)
}

// maxCode is the most bytes of an address in code to paste.
const maxCode = 1000

func movedBlock(from, to string) []string {
	return []string{"moved {", "  from = " + from, "  to   = " + to, "}"}
}

// advise shows code to paste, folded if it is long. Only where may hold markup.
func (p *page) advise(advice, where string, lines []string) {
	switch {
	case len(lines) == 0:
	case len(lines) > 8 && where == "":
		p.add(p.fold(advice, p.verbatim("hcl", lines)))
	default:
		p.add(advice+where+":", p.verbatim("hcl", lines))
	}
}
