package plan

import (
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/risk"
)

// maxDriftLines bounds the lines kept of one resource's drift.
const maxDriftLines = 50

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
		if !e.Before.IsNull() {
			touched[string(e.Before.Append(diff.AppendText(nil, e.Attribute)))] = true
		}
	}
	for i, e := range edits {
		switch {
		case e.Blank:
		case undoing[content(e)]:
			lines[i].Drift = diff.Undoes
		case e.After.Kind != diff.Unknown && touched[string(e.Before.Append(diff.AppendText(nil, e.Attribute)))]:
			lines[i].Drift = diff.Overwrites
		}
	}
}

// reportedDrift lists the drift that other changes depend on, and that which is a risk. Like Terraform, it leaves out
// the rest, which is mostly counters and timestamps.
func (r reader) reportedDrift(doc *document) []Drift {
	read := map[string][]string{} // top-level attributes by resource, with "" for all of them
	for _, relevant := range doc.Relevant {
		name := ""
		if path := relevant.Attribute.Items; len(path) > 0 {
			name = path[0].Text
		}
		read[relevant.Resource] = append(read[relevant.Resource], name)
	}
	var all []Drift
	planned := indexResources(doc.Changes)
	for _, res := range r.drift {
		r.secrets.conceal(res)
		drift := Drift{Address: r.secrets.address(res.Address), Type: res.Type, Deleted: res.Change.action == Delete}
		if res.Change.action == Update {
			r.assessDrift(&drift, res, planned)
		}
		if !drift.Deleted && !res.Change.before.Secret && !res.Change.after.Secret {
			diff.Zip(res.Change.before, res.Change.after, func(key string, before, after diff.Value) {
				isRead := slices.Contains(read[res.Address], key) || slices.Contains(read[res.Address], "")
				if isRead && !before.Equal(after) && (!before.IsEmpty() || !after.IsEmpty()) {
					drift.Attributes = append(drift.Attributes, key)
				}
			})
		}
		if len(drift.Risks) > 0 || len(drift.Attributes) > 0 || drift.Deleted && read[res.Address] != nil {
			all = append(all, drift)
		}
	}
	slices.SortFunc(all, func(a, b Drift) int { return strings.Compare(a.Address, b.Address) })
	return all
}

// resourceIndex finds a plan's managed resources, changed or not.
type resourceIndex struct {
	byAddress map[string]*resource
	referring map[string][]*resource // by the text of each top-level attribute
}

func indexResources(resources []*resource) func() resourceIndex {
	return sync.OnceValue(func() resourceIndex {
		index := resourceIndex{map[string]*resource{}, map[string][]*resource{}}
		for _, r := range resources {
			if r == nil || r.Mode == "data" || r.Deposed != "" {
				continue
			}
			index.byAddress[r.Address] = r
			for _, attribute := range r.Change.before.Items {
				if attribute.Kind == diff.String && attribute.Text != "" {
					index.referring[attribute.Text] = append(index.referring[attribute.Text], r)
				}
			}
		}
		return index
	})
}

// assessDrift finds what became risky outside Terraform, and whether the plan leaves it so.
func (r reader) assessDrift(drift *Drift, res *resource, planned func() resourceIndex) {
	assess := func(edits ...diff.Edit) []risk.Finding {
		findings := r.risks.Assess(risk.Change{Type: res.Type, Edits: edits})
		return risk.Ranked(slices.DeleteFunc(findings, risk.Finding.Ordinary))
	}
	managed := sync.OnceValue(func() map[string]bool { return r.managedRisks(res, planned()) })
	var risky []diff.Edit
	var reasons []string
	for _, e := range r.comparer.Compare(res.Change.before, res.Change.after) {
		if findings := assess(e); len(findings) > 0 && !managed()[findings[0].Reason] {
			risky, reasons = append(risky, e), append(reasons, findings[0].Reason)
		}
	}
	if drift.Risks = assess(risky...); len(risky) == 0 {
		return
	}
	for _, e := range risky[:min(len(risky), maxDriftLines)] {
		drift.Lines = append(drift.Lines, e.Line())
	}
	drift.Stays = true
	if next := planned().byAddress[res.Address]; next != nil && next.Change.action != Keep {
		remaining := map[string]bool{} // edit by edit, since a plan may close one port and leave another open
		for _, e := range r.comparer.Compare(res.Change.before, next.Change.after) {
			for _, f := range assess(e) {
				remaining[f.Reason] = true
			}
		}
		drift.Stays = slices.ContainsFunc(reasons, func(reason string) bool { return remaining[reason] })
	}
}

// managedRisks gives the reasons that the resources attached to this one account for. A security group seems to drift
// whenever a rule that is a resource of its own is applied.
func (r reader) managedRisks(drift *resource, planned resourceIndex) map[string]bool {
	reasons := map[string]bool{}
	for _, other := range planned.referring[drift.Change.after.Get("id").Text] {
		if other.Address != drift.Address {
			edits := r.comparer.Compare(diff.Value{}, other.Change.before)
			for _, f := range r.risks.Assess(risk.Change{Type: other.Type, Edits: edits}) {
				reasons[f.Reason] = true
			}
		}
	}
	return reasons
}
