package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

func (p *page) differenceList() {
	list := p.capture(func() {
		listOf(p, p.report.Differences, "difference", func(d Difference) string {
			what := choose(len(d.Addresses) == 1, " is ", " are ") + participle(d.Action)
			if d.Attribute != "" {
				what = choose(len(d.Addresses) == 1, " changes ", " change ") + p.code(diff.Clip(d.Attribute, maxName))
			}
			return layerNames(p, d.Layers, 3) + ": " + enumerate(d.Addresses, 2, p.code) + what + " in " +
				p.bold(enumerate(d.In, 4, p.text)) + ", but not in " + enumerate(d.NotIn, 4, p.text) + "."
		})
	})
	if list != "" {
		p.add(p.bold("Environments differ"), list)
	}
}

// diffs shows what the pull request asks for, and then what undoes drift.
func (p *page) diffs() {
	r := p.report
	risky, rest := p.topRisks()
	risky = slices.DeleteFunc(risky, Group.fullyExplained)
	for _, g := range rest {
		if g.Action != plan.Delete && len(g.Attributes) > 0 {
			p.cut["diff"]++
		}
	}
	shown := slices.Concat(first(p, risky, p.groups, "diff"), first(p, r.Changes, p.groups, "diff"))
	spelled := len(r.Creates) <= p.groups
	if spelled {
		shown = append(shown, r.Creates...)
	}
	read := slices.IndexFunc(r.Outputs, func(g Group) bool { return len(g.ReadBy) == 0 })
	if read < 0 || len(shown)+len(r.Creates)+len(r.Risks) == 0 {
		read = len(r.Outputs)
	}
	p.groupDiffs(append(shown, first(p, r.Outputs[:read], p.groups, "output")...))
	p.alsoChanged(r.Changes[min(len(r.Changes), p.groups):])
	if !spelled {
		p.inventoryTable()
	}
	if list := p.capture(func() { listOf(p, r.Bookkeeping, "state change", p.bookkeepingLine) }); list != "" {
		p.add(p.bold("State and later steps"), list)
	}
	p.groupDiffs(first(p, slices.DeleteFunc(slices.Clone(r.Outside), Group.fullyExplained), p.groups, "diff"))
	if len(r.Reverts) > 0 {
		p.add("↩️ " + p.bold("Not from this pull request") + ": applying also undoes what was done outside Terraform.")
		p.groupDiffs(first(p, r.Reverts, p.groups, "diff"))
	}
	p.unread = r.Outputs[read:]
}

// alsoChanged names the resources whose diffs are cut.
func (p *page) alsoChanged(groups []Group) {
	var addresses []string
	for _, g := range groups {
		addresses = append(addresses, g.Addresses...)
	}
	if len(addresses) > 0 && p.items > 0 {
		p.add("Also changed, with no room for the diff: " + enumerate(addresses, p.items, p.code) + ".")
	}
}

func every(Group) bool { return true }

// groupDiffs puts the groups that have the same scope into one block.
func (p *page) groupDiffs(groups []Group) {
	var byScope buckets[string, Group]
	for _, g := range groups {
		byScope.add(strings.Join(g.Scope.Units, "\n"), g)
	}
	for _, same := range byScope.all {
		var lines []string
		for i, g := range same {
			if i > 0 && (!g.isOutput() || !same[i-1].isOutput()) {
				lines = append(lines, "")
			}
			lines = append(lines, p.groupLines(g)...)
		}
		if at := strings.TrimSuffix(p.at(same[0].Scope), ": "); same[0].isOutside() {
			p.add(strings.TrimSuffix(p.bold("Already changed outside Terraform")+": "+at, ": "))
		} else if at != "" {
			alike := len(same[0].Scope.Layers) > 1 && len(same) == 1 && same[0].uniform()
			p.add(p.bold(choose(alike, "The same change", "Changes")) + " to " + at)
		}
		p.add(p.verbatim("diff", lines))
	}
}

// uniform reports whether all of a group's resources are known to change in the same way.
func (g Group) uniform() bool {
	hidden := func(l diff.Line) bool { return strings.Contains(l.After, diff.Sensitive) }
	varies := func(a Attribute) bool {
		v := a.Variants[0]
		return v.Where != "" || v.Olds > 1 || slices.ContainsFunc(v.Lines, hidden)
	}
	inSome := func(name string) bool { return strings.Contains(name, " (in ") }
	unknownsVary := g.Action == plan.Update && slices.ContainsFunc(g.AfterApply, inSome)
	return !g.Omitted && !unknownsVary && !slices.ContainsFunc(g.Attributes, varies)
}

// sign is the character by which a diff block colours a line.
func sign(action plan.Action) string {
	switch {
	case action == plan.Delete:
		return "-"
	case action.Known() && action.Creates() && !action.Destroys():
		return "+"
	case action == plan.Keep || action == plan.ReadLater || action == plan.Forget:
		return "#"
	}
	return "!"
}

// groupHeader names a group's resources, one to a line, and says what is done to them.
func (p *page) groupHeader(g Group) []string {
	done := participle(g.Action)
	if g.isOutside() {
		done = "changed outside Terraform"
	}
	if g.Count > 1 {
		done = english.Number(g.Count) + " " + done
	}
	if g.Note != "" && len(g.Risks) == 0 {
		done += "; " + diff.Clip(g.Note, maxName)
	}
	addresses := g.Addresses
	if len(addresses) > p.variants {
		shown := max(p.variants-1, 1)
		p.cut["resource name"] += len(addresses) - shown
		addresses = append(addresses[:shown:shown], "… and "+english.Number(len(addresses)-shown)+" more")
	}
	var lines []string
	for _, address := range addresses {
		lines = append(lines, sign(g.Action)+" "+diff.Clip(address, maxName))
	}
	lines[len(lines)-1] += "  (" + done + ")"
	return lines
}

func (g Group) isOutput() bool { return strings.HasPrefix(g.Addresses[0], "output.") }

// outputLines needs no header, since each line's path starts with the output's name.
func (p *page) outputLines(g Group) []string {
	lines := p.groupBody(g)
	for i, line := range lines {
		if line[0] != '#' {
			lines[i] = line[:2] + "output." + line[4:]
		}
	}
	if len(lines) == 0 {
		lines = []string{sign(g.Action) + " " + diff.Clip(g.Addresses[0], maxName)}
	}
	if len(g.ReadBy) > 0 {
		lines = append(lines, "#   read by "+layerNames(terminal{}, g.ReadBy, 3))
	}
	return lines
}

func (p *page) groupLines(g Group) []string {
	if g.isOutput() {
		return p.outputLines(g)
	}
	lines := p.groupBody(g)
	switch {
	case len(g.AfterApply) > 0 && g.Action == plan.Update:
		lines = append(lines, "#   known after apply: "+enumerate(g.AfterApply, max(p.lines/2, 3), markdown.Visible))
	case len(lines) == 0 && g.Action == plan.Update:
		lines = append(lines, "#   no value changes, only what is marked sensitive")
	}
	return append(p.groupHeader(g), lines...)
}

func (p *page) groupBody(g Group) []string {
	limit := p.lines
	if g.Action == plan.Create && len(g.Risks) == 0 && limit < everything.lines {
		limit = (limit + 1) / 2 // the pull request's own diff shows a new resource
	}
	width := p.width
	if len(g.Risks) > 0 {
		width = max(width, commentLevels[0].width) // the end of a firewall rule matters as much as its start
	}
	var body []string
	for _, a := range g.byWeight() {
		body = append(body, p.attributeLines(a, width)...)
	}
	if len(body) > limit+1 {
		p.cut["line"] += len(body) - limit
		body = append(body[:limit], "#   … "+english.Plural(len(body)-limit, "more line"))
	} else if g.Omitted {
		body = append(body, "#   … and more lines than a summary keeps")
	}
	return body
}

// byWeight puts first the attributes that force a replacement or show a risk.
func (g Group) byWeight() []Attribute {
	weight := func(a Attribute) int {
		showsRisk := func(f risk.Finding) bool { return f.Attribute == a.Name }
		if a.Variants[0].Lines[0].Forces || slices.ContainsFunc(g.Risks, showsRisk) {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(g.Attributes), func(a, b Attribute) int { return weight(b) - weight(a) })
}

func (p *page) attributeLines(a Attribute, width int) []string {
	var lines []string
	shown := a.Variants
	if len(shown) > p.variants {
		shown = shown[:max(p.variants-1, 1)]
	}
	for _, v := range shown {
		for _, line := range v.Lines {
			text, whole := diffLine(line, width, diff.Clip(v.Where, maxName))
			if lines = append(lines, text); !whole {
				p.cut["long value"]++
			}
		}
		p.cut["old value"] += v.Olds
	}
	if rest := a.Variants[len(shown):]; len(rest) > 0 {
		count := 0
		for _, v := range rest {
			count += v.Count
		}
		p.cut["value"] += len(rest)
		values, resources := english.Plural(len(rest), "other value"), english.Plural(count, "resource")
		lines = append(lines, "#   "+diff.Clip(a.Name, maxName)+": "+values+" in "+resources)
	}
	return lines
}

var driftNotes = map[diff.Drift]string{
	diff.Undoes: "undoes an outside change", diff.Overwrites: "overwrites an outside change",
}

// diffLine also reports whether the line still shows all that differs.
func diffLine(line diff.Line, width int, where string) (string, bool) {
	mark := map[byte]string{'+': "+", '-': "-", '~': "!"}[line.Sign()]
	if line.Before == "" || line.After == "" {
		width *= 2
	}
	values, whole := line.Values(width)
	text := mark + "   " + diff.Clip(line.Path, max(width, 100)) + ": " + values
	notes := []string{where, driftNotes[line.Drift]}
	if line.Forces {
		notes = append(notes, "forces replacement")
	}
	if notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" }); len(notes) > 0 {
		text += "  # " + strings.Join(notes, "; ")
	}
	return text, whole
}

func (p *page) bookkeepingLine(g Group) string {
	words, be := subject(p, g, 3)
	switch {
	case g.From != "":
		words += " " + be + " moved from " + p.code(diff.Clip(g.From, maxName))
	case g.Action == plan.Keep:
		words += " " + be + " " + p.text(g.Note)
	case g.Note != "":
		words += " would be " + participle(g.Action) + ", but " + be + " " + p.text(diff.Clip(g.Note, maxName))
	default:
		words += " " + be + " " + participles[g.Action]
	}
	return p.at(g.Scope) + words + "."
}

// folds holds what few reviewers need.
func (p *page) folds() {
	r := p.report
	p.folded(english.Plural(sum(p.unread, every), "output change"), func() {
		p.groupDiffs(first(p, p.unread, p.groups/2, "output"))
	})
	p.folded("Recurring diffs and known noise in "+english.Plural(sum(r.Noise, every), "resource"), func() {
		p.groupDiffs(first(p, r.Noise, p.groups, "diff"))
	})
	p.folded("Changed outside Terraform, and read by these changes", func() {
		listOf(p, r.Drift, "drifted resource", func(d Remark) string {
			return p.at(d.Scope) + p.code(diff.Clip(d.Subject, maxName)) + " (" + p.text(diff.Clip(d.Note, maxName)) + ")"
		})
	})
	var quiet []string
	for _, row := range r.Layers {
		if row.Quiet {
			quiet = append(quiet, row.Layers...)
		}
	}
	if len(quiet) > 0 && len(r.Units) > 1 {
		p.add(p.fold(english.Plural(len(quiet), "layer")+" without changes", enumerate(sortedSet(quiet), p.names, p.code)))
	}
	p.folded("Output of extra steps", p.extraSteps)
}

func (p *page) extraSteps() {
	var same buckets[Extra, string]
	for _, u := range p.report.Units {
		for _, extra := range u.Extras {
			same.add(extra, u.ID)
		}
	}
	for _, extra := range first(p, same.keys, min(p.extras, p.items), "step output") {
		p.add(p.bold(p.text(diff.Clip(extra.Name, maxName)))+" · "+enumerate(same.get(extra), 3, p.code),
			p.verbatim("", p.clipLines(extra.Text, p.extras)))
	}
}
