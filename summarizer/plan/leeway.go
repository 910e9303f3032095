package plan

import (
	"bytes"
	"slices"

	"github.com/terrace/terrace/summarizer/diff"
)

// noteLeeway records what the tree of nodes cannot say about the containers that have unknown values in them.
func (s *sealer) noteLeeway(seal *Seal, before, after diff.Value) {
	if !after.IsContainer() || len(after.Items) > maxOpen || !after.Any(isUnknown) {
		return
	}
	hash := slices.Clone(s.value(after))
	if mayBecome(after, before) {
		seal.Stays = append(append(seal.Stays, hash...), s.value(before)...)
	}
	if mayBeSet(after) {
		seal.Sets = append(seal.Sets, hash...)
	}
	for i, item := range after.Items {
		old := before.Get(item.Key)
		if before.Kind == diff.List && i < len(before.Items) {
			old = before.Items[i]
		}
		s.noteLeeway(seal, old, item)
	}
}

// mayBecome reports whether a value equals another but for its unknown parts.
func mayBecome(v, other diff.Value) bool {
	switch {
	case v.Kind == diff.Unknown:
		return true
	case v.Kind != other.Kind || v.Text != other.Text:
		return false
	case v.Kind == diff.List:
		return slices.EqualFunc(v.Items, other.Items, mayBecome)
	}
	same := true
	diff.Zip(v, other, func(_ string, a, b diff.Value) { same = same && mayBecome(a, b) })
	return same
}

// mayBeSet goes by the order, since plan JSON writes a set as a list: its strings are sorted, with unknown ones last.
func mayBeSet(v diff.Value) bool {
	for i := 1; i < len(v.Items); i++ {
		a, b := v.Items[i-1], v.Items[i]
		if b.Kind == diff.String && (a.Kind == diff.Unknown || a.Text >= b.Text) {
			return false
		}
	}
	return v.Kind == diff.List && len(v.Items) > 1
}

func (s Seal) mayStay(planned, old []byte) bool {
	return holdsHash(s.Stays, slices.Concat(planned, old))
}
func (s Seal) mayBeSet(planned []byte) bool { return holdsHash(s.Sets, planned) }

func holdsHash(hashes, hash []byte) bool {
	for candidate := range slices.Chunk(hashes, len(hash)) {
		if bytes.Equal(candidate, hash) {
			return true
		}
	}
	return false
}
