package summarizer

import (
	"slices"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/plan"
)

var stateNotes = []struct {
	kind plan.StateEditKind
	note string
}{
	{plan.OtherProvider, "gets another provider configuration, which a later destroy will need."},
	{plan.OtherOrder, "gets another place in the order of a later destroy."},
	{plan.Gone, "no longer exists, and is dropped."},
}

// stateRemarks has one remark for each kind of edit, since a renamed alias edits every resource that uses it.
func stateRemarks(edits []plan.StateEdit) (remarks []Remark) {
	ofKind := func(kind plan.StateEditKind) []plan.StateEdit {
		return slices.DeleteFunc(slices.Clone(edits), func(edit plan.StateEdit) bool { return edit.Kind != kind })
	}
	if len(ofKind(plan.OtherTool)) > 0 {
		const note = "The other tool wrote this state, and may not read it afterwards."
		remarks = append(remarks, Remark{Kind: RemarkOtherTool, Note: note})
	}
	for _, entry := range stateNotes {
		same := ofKind(entry.kind)
		if len(same) == 0 {
			continue
		}
		note := "It " + entry.note
		if len(same) > 1 {
			note = "Like " + english.Plural(len(same)-1, "other resource") + ", it " + entry.note
		}
		remarks = append(remarks, Remark{Kind: RemarkStateOnly, Subject: same[0].Address, Note: note})
	}
	return remarks
}
