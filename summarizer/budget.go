package summarizer

import (
	"html"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer/diff"
)

const (
	// MaxComment is the most bytes that GitHub takes in a comment or on a check's page.
	MaxComment = 65535
	// condensed is the size that a comment aims at, not counting failures and the caller's own Markdown.
	condensed = 4800
)

// detail is how much of each part of the report a page shows.
type detail struct {
	risks    int // risks explained at the top
	items    int // in any other list or table
	groups   int // diffs in each section
	lines    int // of each diff
	variants int // of each attribute
	names    int // in a folded list of layers
	width    int // of a value
	extras   int // bytes of an operator's step

	errors       int // shown with their text
	errorBytes   int
	failures     int // units named as failed
	trustedItems int // notices, and blockers of each environment
}

const unlimited = 1 << 30

var (
	everything = detail{
		risks: unlimited, items: unlimited, groups: unlimited, lines: 200, variants: 20, names: unlimited, width: 300,
		extras: 20000, errors: unlimited, errorBytes: 20000, failures: unlimited, trustedItems: unlimited,
	}

	// pageLevels are tried for the check's page before commentLevels.
	pageLevels = []detail{
		everything,
		{150, 150, 150, 40, 10, 2000, 200, 4000, 30, 4000, unlimited, 100},
		{80, 60, 60, 20, 5, 500, 140, 1000, 15, 2000, unlimited, 50},
		{40, 30, 30, 12, 4, 200, 120, 500, 8, 1500, unlimited, 20},
	}

	// commentLevels give up detail step by step; the last is the least that is worth reviewing from.
	commentLevels = []detail{
		{12, 20, 20, 30, 6, 100, 160, 1000, 4, 1500, unlimited, 12},
		{10, 12, 14, 14, 4, 100, 140, 400, 4, 1500, unlimited, 12},
		{8, 10, 12, 8, 4, 12, 120, 200, 4, 1500, unlimited, 12},
		{8, 8, 8, 6, 4, 8, 100, 0, 4, 1500, unlimited, 12},
		{6, 6, 6, 5, 3, 6, 90, 0, 4, 1500, unlimited, 12},
		{6, 5, 4, 4, 3, 4, 80, 0, 4, 1500, unlimited, 12},
		{5, 4, 3, 3, 2, 3, 70, 0, 4, 1500, unlimited, 12},
		{5, 3, 2, 3, 2, 3, 60, 0, 4, 1500, unlimited, 12},
	}

	// lastResorts are for a report that is still over budget. They drop errors' text before the names of failed units.
	lastResorts = []detail{
		{5, 3, 2, 3, 2, 3, 60, 0, 2, 500, unlimited, 4},
		{3, 1, 1, 2, 1, 1, 50, 0, 1, 300, unlimited, 2},
		{3, 0, 0, 0, 0, 0, 0, 0, 0, 0, unlimited, 1},
		{3, 1, 1, 2, 1, 1, 50, 0, 1, 300, 500, 2},
		{3, 1, 1, 2, 1, 1, 50, 0, 1, 300, 50, 2},
		{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5, 0},
	}
)

// Markdown is the pull request's comment. It aims at 6 KB, and is never longer than budget or MaxComment.
// Whatever is cut, it keeps the number of failures and of destroys.
func (r *Report) Markdown(budget int) string {
	budget = min(budget, MaxComment)
	for i, level := range commentLevels {
		p := r.render(gfm{}, level, r.commentRest())
		if text := p.String(); len(text) <= budget && (len(text)-p.uncondensed <= condensed || i == len(commentLevels)-1) {
			return text
		}
	}
	return r.firstThatFits(lastResorts, budget, r.commentRest())
}

// Details is the check's page: the comment with as much detail as fits, then each unit's own diff while there is room.
func (r *Report) Details(budget int) string {
	budget = min(budget, MaxComment)
	rest := r.whereRestIs("run `terrace plan` on this branch for the rest")
	text := r.firstThatFits(slices.Concat(pageLevels, commentLevels, lastResorts), budget, rest)
	more := func(n int) string {
		return "\n" + gfm{}.small("No room for the diffs of "+english.Plural(n, "unit")+": "+rest+".") + "\n"
	}
	var out strings.Builder
	out.WriteString(text)
	left := 0
	for _, u := range r.Units {
		if !u.HasChanges {
			continue
		}
		room := budget - out.Len() - len(more(len(r.Units)))
		if room < 200 || left >= 20 {
			left++
			continue
		}
		title := "<code>" + html.EscapeString(markdown.Visible(diff.Clip(u.ID, maxName))) + "</code>"
		if section := "\n" + (gfm{}).fold(title, gfm{}.verbatim("diff", u.Diff())) + "\n"; len(section) <= room {
			out.WriteString(section)
		} else {
			left++
		}
	}
	if left > 0 && out.Len()+len(more(left)) <= budget {
		out.WriteString(more(left))
	}
	return out.String()
}

// Text is the report for a terminal.
func (r *Report) Text(colour bool) string {
	return r.render(terminal{colour}, pageLevels[1], "--full shows every line").String()
}

// commentRest says where to find what the comment leaves out.
func (r *Report) commentRest() string {
	if r.Commit != "" {
		return r.whereRestIs("there is more on the page of the `terrace/plan` check")
	}
	return r.whereRestIs("`terrace summarize --full` shows every line")
}

// whereRestIs links to the full report, if there is one.
func (r *Report) whereRestIs(otherwise string) string {
	if r.URL == "" {
		return otherwise
	}
	return "the rest is in the " + gfm{}.link("full report", r.URL)
}

func (r *Report) firstThatFits(levels []detail, budget int, rest string) string {
	for _, level := range levels {
		if text := r.render(gfm{}, level, rest).String(); len(text) <= budget {
			return text
		}
	}
	title := gfm{}.heading(r.Title) + "\n"
	destroys, replacements := english.Plural(r.Counts.Delete, "destroy"), english.Plural(r.Counts.Replace, "replacement")
	counts := strings.Join(append(r.failureCounts(), destroys, replacements), ", ")
	for _, text := range []string{title + "\nAll else is cut to fit: " + rest + ".\n", title, counts} {
		if len(text) <= budget {
			return text
		}
	}
	return counts[:max(budget, 0)]
}

// FullText is Text with no list cut short, followed by each unit's own diff.
func (r *Report) FullText(colour bool) string {
	p := r.render(terminal{colour}, everything, "each unit's own diff follows")
	for _, u := range r.Units {
		if lines := u.Diff(); len(lines) > 0 {
			p.add(p.fold(p.code(u.ID), p.verbatim("diff", lines)))
		}
	}
	return p.String()
}
