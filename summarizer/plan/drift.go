package plan

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
)

func (d *document) driftByAddress() map[string]*resource {
	drift := map[string]*resource{}
	for _, r := range d.Drift {
		if r != nil && r.Mode != "data" && r.Deposed == "" {
			drift[r.Address] = r
		}
	}
	return drift
}

// markDrift marks the lines that touch what was changed outside Terraform. lines[i] shows edits[i].
func (r reader) markDrift(lines []diff.Line, edits []diff.Edit, drift *resource) {
	if drift.Change.action != Update {
		return
	}
	r.secrets.conceal(drift)
	undoing, touched := map[string]bool{}, map[string]bool{}
	content := func(e diff.Edit) string {
		return string(e.After.Append(e.Before.Append(diff.AppendText(nil, e.Attribute))))
	}
	for _, e := range r.comparer.Compare(drift.Change.after, drift.Change.before) {
		undoing[content(e)] = true
		if e.Before.Kind != diff.Null {
			touched[string(e.Before.Append(diff.AppendText(nil, e.Attribute)))] = true
		}
	}
	for i, e := range edits {
		switch {
		case undoing[content(e)]:
			lines[i].Drift = diff.Undoes
		case e.After.Kind != diff.Unknown && touched[string(e.Before.Append(diff.AppendText(nil, e.Attribute)))]:
			lines[i].Drift = diff.Overwrites
		}
	}
}

// relevantDrift lists the drift that other changes depend on. Like Terraform, it leaves out the rest, which is mostly
// counters and timestamps.
func (r reader) relevantDrift(doc *document) []Drift {
	var all []Drift
	seen := map[string]bool{}
	for _, relevant := range doc.Relevant {
		res := r.drift[relevant.Resource]
		if res == nil || seen[res.Address] {
			continue
		}
		seen[res.Address] = true
		drift := Drift{Address: r.secrets.address(res.Address), Deleted: res.Change.action == Delete}
		if !drift.Deleted && !res.Change.before.Secret && !res.Change.after.Secret {
			diff.Zip(res.Change.before, res.Change.after, func(key string, before, after diff.Value) {
				if !before.Equal(after) && (!before.IsEmpty() || !after.IsEmpty()) {
					drift.Attributes = append(drift.Attributes, key)
				}
			})
		}
		if drift.Deleted || len(drift.Attributes) > 0 {
			all = append(all, drift)
		}
	}
	slices.SortFunc(all, func(a, b Drift) int { return strings.Compare(a.Address, b.Address) })
	return all
}
