package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// Diff is the unit's whole masked plan, ungrouped.
// Each line starts with + (new), - (gone), ! (changed) or # (a remark), and holds no control characters.
func (u Unit) Diff() []string {
	if u.Plan == nil {
		return nil
	}
	var lines []string
	add := func(all []diff.Line) {
		for _, line := range all {
			text, _ := diffLine(line, unlimited/4, "")
			lines = append(lines, markdown.Visible(text))
		}
	}
	for _, c := range slices.Concat(u.Plan.Changes, u.Plan.Outputs) {
		lines = append(lines, markdown.Visible(sign(c.Action)+" "+c.Address+"  ("+describeChange(c)+")"))
		add(c.Lines)
		if c.Omitted > 0 {
			lines = append(lines, "#   … "+english.Plural(c.Omitted, "more line")+" than a summary keeps")
		}
	}
	for _, d := range u.Plan.Drift {
		if len(d.Lines) > 0 {
			lines = append(lines, markdown.Visible("# "+d.Address+"  (already changed outside Terraform)"))
			add(d.Lines)
		}
	}
	return lines
}

func describeChange(c plan.Change) string {
	var notes []string
	note := func(holds bool, words string) {
		if holds {
			notes = append(notes, words)
		}
	}
	note(c.Deferred, "deferred to a later plan")
	note(c.Action.Known() && c.Action != plan.Keep, participles[c.Action])
	note(!c.Action.Known(), "unknown action ["+string(c.Action)+"]")
	note(c.Imported, noteImported)
	note(c.MovedFrom != "", "moved from "+c.MovedFrom)
	note(c.Vanished, "it was "+noteVanished)
	note(c.Action.Destroys() && cause(&c) != "", cause(&c))
	note(c.CausedBy != "", "follows from replacing "+c.CausedBy)
	note(c.RenamedTo != "", "looks like a rename to "+c.RenamedTo)
	return strings.Join(notes, "; ")
}
