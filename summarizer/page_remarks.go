package summarizer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer/diff"
)

// remarkLine writes a remark without its error.
func (p *page) remarkLine(r Remark) string {
	line := remarkIcons[r.Kind.rank()].icon + " " + p.bold(string(r.Kind))
	if at := p.at(r.Scope); at != "" {
		line += " · " + strings.TrimSuffix(at, ": ")
	}
	if r.Subject != "" {
		line += " · " + p.code(diff.Clip(r.Subject, maxName))
	}
	if r.Note != "" {
		line += ": " + p.text(diff.Clip(r.Note, max(4*p.width, 200)))
	}
	return line
}

func (p *page) remarkWithGist(r Remark) string {
	if r.Error == "" {
		return p.remarkLine(r)
	}
	return p.remarkLine(r) + " (" + p.code(diff.Clip(firstError(r.Error), 2*p.width)) + ")"
}

func (p *page) failureList() {
	failures := p.report.Failures
	named := p.failures
	for _, f := range failures[:min(len(failures), p.errors)] {
		line := p.remarkLine(f)
		if f.URL != "" {
			line += " · " + p.link("log", f.URL)
		}
		p.add(line)
		if f.Error != "" {
			p.add(p.verbatim("", p.clipLines(f.Error, p.errorBytes)))
		}
		if len(f.Scope.Units) > 3 && (f.Scope.Partial || len(f.Scope.Layers) > 3) {
			p.folded("Which units", func() { p.add(p.unitNames(f.Scope, &named)) })
		}
	}
	rest := failures[min(len(failures), p.errors):]
	if len(rest) == 0 {
		return
	}
	var lines, units []string
	for i, f := range rest {
		if i >= 10*p.errors {
			units = append(units, f.Scope.Units...)
			continue
		}
		gist := cmp.Or(firstError(f.Error), f.Note)
		lines = append(lines, p.bold(string(f.Kind))+" · "+p.unitNames(f.Scope, &named)+": "+p.code(diff.Clip(gist, 160)))
	}
	if len(units) > 0 {
		lines = append(lines, p.bold("Failed")+" · "+enumerate(sortedSet(units), named, p.code))
	}
	p.cut["error text"] += len(rest)
	p.add(p.fold("❌ "+english.Plural(len(rest), "more failure"), p.list(lines)))
}

// unitNames lists a scope's units, or its layers if that means the same. Each name uses up one of the allowance.
func (p *page) unitNames(s Scope, allowance *int) string {
	names, suffix := s.Units, ""
	if !s.Partial && len(s.Environments) > 1 {
		names, suffix = s.Layers, ", in "+enumerate(s.Environments, *allowance, p.text)
	}
	words := enumerate(names, *allowance, p.code) + suffix
	*allowance -= len(names)
	return words
}

// firstError is the line that best sums up Terraform's output.
func firstError(text string) string {
	if _, after, ok := strings.Cut(text, "Error: "); ok {
		text = after
	}
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// clipLines keeps the start of long output, from its first error on, and its end.
func (p *page) clipLines(text string, limit int) []string {
	if len(text) <= limit {
		return markdown.Lines(text)
	}
	p.cut["long text"]++
	if i := strings.Index(text, "Error: "); i > limit/4 {
		if text = "…\n" + text[i:]; len(text) <= limit {
			return markdown.Lines(text)
		}
	}
	tail := strings.ToValidUTF8(text[len(text)-limit/4:], "")
	if _, lines, ok := strings.Cut(tail, "\n"); ok {
		tail = lines
	}
	return markdown.Lines(diff.Clip(text, limit*3/4) + "\n…\n" + tail)
}

// gate shows the caller's blockers and notices. Environments that are blocked alike share a line.
func (p *page) gate() {
	var blocked buckets[string, string]
	for _, env := range p.report.Environments {
		var words []string
		for _, blocker := range first(p, env.Blockers, p.trustedItems, "blocker") {
			words = append(words, p.trusted(oneLine(blocker)))
		}
		if len(words) > 0 {
			blocked.add(strings.Join(words, "\n"), env.Name)
		}
	}
	var lines []string
	for words, names := range blocked.all {
		blockers := strings.Split(words, "\n")
		lead := enumerate(names, 6, func(name string) string { return p.bold(p.text(cmp.Or(name, "all"))) }) + ": "
		if len(blockers) == 1 {
			lines = append(lines, lead+words)
		} else {
			lines = append(lines, lead+"\n  "+strings.ReplaceAll(p.list(blockers), "\n", "\n  "))
		}
	}
	if lines = first(p, lines, 2*p.trustedItems, "blocked environment"); len(lines) > 0 {
		p.add(p.bold("Before applying"), strings.ReplaceAll(p.list(lines), ": \n", ":\n"))
	}
	for _, notice := range first(p, p.report.Notices, p.trustedItems, "notice") {
		p.add(p.trusted(notice))
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// remarkList adds what is not a change: warnings, versions, other pull requests and the last push.
func (p *page) remarkList() {
	r := p.report
	var lines []string
	if r.Push != nil {
		lines = append(lines, "🔁 "+p.bold("Since the last push")+": "+p.pushWords(*r.Push))
	}
	for _, remark := range first(p, r.Remarks, 2*p.items, "remark") {
		lines = append(lines, p.remarkWithGist(remark))
	}
	for _, b := range first(p, r.Versions, p.items, "version") {
		lines = append(lines, p.bumpLine(b))
	}
	var overlaps []string
	for _, o := range first(p, r.Overlaps, p.items, "other pull request") {
		overlaps = append(overlaps, fmt.Sprintf("#%d (%s)", o.Pull, where(p, o.Scope, 2)))
	}
	if len(overlaps) > 0 {
		lines = append(lines, "🔀 "+p.bold("Also open on the same units")+": "+strings.Join(overlaps, ", "))
	}
	if len(lines) > 0 {
		p.separate()
		p.add(p.list(lines))
	}
}

// separate keeps a list from running on from the one before it.
func (p *page) separate() {
	last := p.blocks[len(p.blocks)-1]
	if lastLine := last[strings.LastIndex(last, "\n")+1:]; strings.HasPrefix(strings.TrimSpace(lastLine), "- ") {
		p.add(p.bold("Also"))
	}
}

func (p *page) pushWords(push Push) string {
	var parts []string
	if n := len(push.Changed.Units); n > 0 {
		parts = append(parts, english.Plural(n, "plan")+" changed ("+where(p, push.Changed, 3)+")")
	}
	if n := len(push.Added.Units); n > 0 {
		parts = append(parts, english.Plural(n, "new plan")+" ("+where(p, push.Added, 3)+")")
	}
	if len(parts) == 0 {
		return "no plan changed."
	}
	if push.Same > 0 {
		parts = append(parts, english.Number(push.Same)+" as before")
	}
	return strings.Join(parts, ", ") + "."
}

func (p *page) bumpLine(b Bump) string {
	version := func(v string) string { return p.code(diff.Clip(cmp.Or(v, "none"), 60)) }
	source := p.code(diff.Clip(b.Source, maxName))
	line := "📦 " + capitalise(p.text(b.Kind)) + " " + source + " " + version(b.From) + " → " + version(b.To)
	switch {
	case b.Downgrade:
		line += ", " + p.bold("a downgrade") + ","
	case b.Major:
		line += ", " + p.bold("a major version") + ","
	}
	line += " for " + where(p, b.Scope, 2) + "."
	var byVersion buckets[string, string]
	for _, r := range b.Running {
		byVersion.add(r.Version, r.Environment)
	}
	var running []string
	for _, v := range first(p, byVersion.keys, max(p.items, 3), "version") {
		running = append(running, enumerate(byVersion.get(v), 4, p.text)+" on "+version(v))
	}
	if len(running) > 0 {
		line += " Now: " + strings.Join(running, "; ") + "."
	}
	return line
}
