package diff

import (
	"slices"
	"strconv"
)

// labels are the attributes that name an element of a list, best first.
var labels = []string{"name", "Sid", "Name", "key", "device_name", "id"}

// maxPairs bounds the search for unnamed elements that resemble each other.
const maxPairs = 2500

// lists compares lists as sets, since plan JSON does not tell the two apart, and notes a change of order.
func (c *comparison) lists(before, after Value) {
	if before.Equal(after) {
		return
	}
	if before.Kind == Null && !slices.ContainsFunc(after.Items, Value.IsContainer) && fitsLine(after) {
		c.emit(before, after)
		return
	}
	gone, added, reordered := subtract(before.Items, after.Items)
	reordered = reordered || len(gone)+len(added) == 0 && len(after.Items) > 0
	if len(gone) == 1 && len(added) == 1 && isEdit(before, after, before.Items[gone[0]], after.Items[added[0]]) {
		c.pair(before.Items[gone[0]], after, added[0])
		gone, added = nil, nil
	}
	partners := findPartners(before.Items, after.Items, gone, added)
	paired := map[int]bool{}
	for _, i := range partners {
		paired[i] = true
	}
	for _, i := range gone {
		if !paired[i] {
			c.element(before.Items[i], Value{}, i)
		}
	}
	for _, j := range added {
		if i, ok := partners[j]; ok {
			c.pair(before.Items[i], after, j)
		} else {
			c.element(Value{}, after.Items[j], j)
		}
	}
	if reordered {
		c.emit(Value{}, Value{Kind: remark, Text: reorder})
	}
}

// isEdit reports whether the only element that left and the only one that came are one element, edited.
func isEdit(before, after, old, next Value) bool {
	if old.Kind != Object || next.Kind != Object {
		return true
	}
	return len(before.Items) == 1 && len(after.Items) == 1 && label(old) == label(next)
}

// subtract returns the positions that have no equal on the other side, and whether the rest changed order.
func subtract(before, after []Value) (gone, added []int, reordered bool) {
	type equals struct {
		positions []int
		taken     int
	}
	byContent := make(map[string]*equals, len(before))
	var key []byte
	for i, v := range before {
		key = v.Append(key[:0])
		if byContent[string(key)] == nil {
			byContent[string(key)] = &equals{}
		}
		e := byContent[string(key)]
		e.positions = append(e.positions, i)
	}
	kept, last := make([]bool, len(before)), -1
	for j, v := range after {
		key = v.Append(key[:0])
		e := byContent[string(key)]
		if e == nil || e.taken == len(e.positions) {
			added = append(added, j)
			continue
		}
		i := e.positions[e.taken]
		kept[i] = true
		e.taken++
		if len(e.positions) == 1 { // repeated elements, such as blank lines, say nothing of order
			reordered, last = reordered || i < last, i
		}
	}
	for i := range before {
		if !kept[i] {
			gone = append(gone, i)
		}
	}
	return gone, added, reordered
}

// findPartners maps positions in after to the objects in before that they are edits of: by label, or else by likeness.
func findPartners(before, after []Value, gone, added []int) map[int]int {
	partners, named := map[int]int{}, map[string]int{}
	var unnamed []int
	for _, i := range gone {
		if name := label(before[i]); name != "" {
			named[name] = i
		} else if before[i].Kind == Object {
			unnamed = append(unnamed, i)
		}
	}
	search := len(unnamed)*len(added) <= maxPairs
	for _, j := range added {
		name := label(after[j])
		if i, ok := named[name]; ok {
			partners[j] = i
			delete(named, name)
		} else if name == "" && search && after[j].Kind == Object {
			best, bestScore := -1, 0.49
			for n, i := range unnamed {
				if score := likeness(before[i], after[j]); score > bestScore {
					best, bestScore = n, score
				}
			}
			if best >= 0 {
				partners[j] = unnamed[best]
				unnamed = slices.Delete(unnamed, best, best+1)
			}
		}
	}
	return partners
}

// likeness is the share of attributes, among those with a value, that two objects agree on.
func likeness(a, b Value) float64 {
	same, all := 0, 0
	Zip(a, b, func(_ string, a, b Value) {
		if !a.IsEmpty() || !b.IsEmpty() {
			all++
			if a.Equal(b) {
				same++
			}
		}
	})
	return float64(same) / float64(max(all, 1))
}

func label(element Value) string {
	for _, key := range labels {
		if v := element.Get(key); v.Kind == String && v.Text != "" && !v.Secret && !element.Secret {
			return quote(v.Text)
		}
	}
	return ""
}

// pair compares an element with what it becomes, the element at position j of list.
func (c *comparison) pair(old, list Value, j int) {
	next := list.Items[j]
	switch {
	case len(list.Items) == 1 || next.Kind != Object:
		c.values(old, next)
	case label(old) == label(next):
		c.at(elementStep(next, j), old, next)
	default:
		c.at(elementStep(Value{}, j), old, next)
	}
}

// element reports an element that comes or goes: on one line, if it fits.
func (c *comparison) element(before, after Value, position int) {
	v := after
	if after.Kind == Null {
		v = before
	}
	if v.IsContainer() && !fitsLine(v) {
		c.at(elementStep(v, position), before, after)
	} else if v.Kind != Null {
		c.emit(before, after)
	}
}

func elementStep(v Value, position int) step {
	if name := label(v); name != "" {
		return step{name, true}
	}
	return step{strconv.Itoa(position), true}
}
