package plan

import (
	"bytes"
	"slices"
)

// RemainderOf reports whether p only finishes what approved began: each of its changes is one that was approved,
// with the same values except where those were unknown. Both must have been read with the same key.
func (p *Plan) RemainderOf(approved *Plan) bool {
	if p == nil || approved == nil || p.Errored || approved.Errored {
		return false
	}
	isNew := func(edit StateEdit) bool { return !slices.Contains(approved.StateEdits, edit) }
	if slices.ContainsFunc(p.StateEdits, isNew) {
		return false
	}
	open := map[string][]Change{}
	for _, c := range slices.Concat(approved.Changes, approved.Outputs) {
		open[string(c.Seal.Place)] = append(open[string(c.Seal.Place)], c)
	}
	for _, c := range slices.Concat(p.Changes, p.Outputs) {
		candidates := open[string(c.Seal.Place)]
		i := slices.IndexFunc(candidates, c.finishes)
		if i < 0 || len(c.Seal.Place) == 0 {
			return false
		}
		if c.Action == Invoke { // one approved invocation allows one
			open[string(c.Seal.Place)] = slices.Delete(candidates, i, i+1)
		}
	}
	return true
}

func (c Change) finishes(approved Change) bool {
	samePrior := bytes.Equal(c.Seal.Prior, approved.Seal.Prior)
	switch {
	case !c.booksAs(approved):
		return false
	case c.Deposed != "": // the old object of a replacement that created first
		sameObject := c.Action == approved.Action && c.Deposed == approved.Deposed
		return samePrior && (sameObject || c.Action == Delete && approved.Action == CreateFirst)
	case approved.Deposed != "":
		return false
	}
	tainted := c.Action.Known() && c.Action.Replaces() && c.Why == "replace_because_tainted"
	begun := approved.Action.Known() && approved.Action.Creates() &&
		(c.Action == Create || tainted && (!samePrior || approved.Action.Destroys()))
	outputSet := c.Type == "" && c.Action == Update && approved.Action == Create
	return (c.Action == approved.Action && samePrior || begun || outputSet) &&
		comparison{seal: approved.Seal}.within(c.Seal.After, approved.Seal.After)
}
