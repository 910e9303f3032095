package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// labels are the attributes that name an element of a list, best first.
var labels = []string{"name", "Sid", "Name", "key", "device_name", "ref", "id"}

const (
	// maxPairs bounds the search for unnamed elements that resemble each other.
	maxPairs = 2500
	// maxLabel is the longest name by which an element is called.
	maxLabel = 120
	// atEnd is the position of what is appended, which is the same change whatever the list's length.
	atEnd = "end"
)

// A numbering words a position.
type numbering func(position int) string

func byIndex(position int) string { return strconv.Itoa(position) }
func byLine(position int) string  { return "line " + strconv.Itoa(position+1) }

// lists says which elements go, by their old positions, and which come, move or change, by their new ones.
// Plan JSON does not tell a list from a set, so order always counts.
func (c *comparison) lists(before, after Value, number numbering) {
	old, next := before.Items, after.Items
	if len(old) == 1 && len(next) == 1 && old[0].Kind == Object && next[0].Kind == Object {
		c.at(step{element: true}, old[0], next[0])
		return
	}
	origins, stays := align(old, next)
	kept, last := map[int]bool{}, -1
	for j, i := range origins {
		kept[i], last = true, max(last, j)
	}
	for i, element := range old {
		if !kept[i] {
			c.under(step{number(i), true}, func() { c.emit(element, absent) })
		}
	}
	isLong := func(v Value) bool { return !fitsLine(v) }
	appends := last >= 0 && number(0) == byIndex(0) && !slices.ContainsFunc(next[last+1:], isLong)
	oldLabels, newLabels := countLabels(old), countLabels(next)
	for j, element := range next {
		at := step{number(j), true}
		i, existed := origins[j]
		if !existed {
			if appends && j > last {
				at.text = atEnd
			}
			c.under(at, func() { c.added(element, len(old) == 0) })
			continue
		}
		if !stays[j] {
			words := fmt.Sprintf("%s: %s moves here from [%s])", reorder, brief(old[i], element), number(i))
			c.under(at, func() { c.note(words) })
		}
		if name := label(element); name != "" && name == label(old[i]) && oldLabels[name] == 1 && newLabels[name] == 1 {
			at.text = name
		}
		c.at(at, old[i], element)
	}
}

// added reports a new element: on one line if it fits, and else part by part. Unless the whole list is new,
// a first line tells it from an element that only gains parts.
func (c *comparison) added(element Value, listIsNew bool) {
	if !element.IsContainer() || element.Secret || fitsLine(element) || !element.Any(isFilled) {
		c.emit(absent, element)
		return
	}
	if !listIsNew {
		c.emit(absent, Value{Kind: element.Kind})
	}
	c.values(absent, element)
}

// brief names an element that moves.
func brief(old, next Value) string {
	if old.Any(IsSecret) || next.Any(IsSecret) {
		return Sensitive
	}
	if name := label(next); name != "" {
		return name
	}
	return Clip(withoutUnset(next, true).show(), maxLabel)
}

// align maps each new position to the old one of the same element, edited or not, and says which keep their order.
func align(old, next []Value) (origins map[int]int, stays map[int]bool) {
	oldContents, newContents := contents(old), contents(next)
	origins, stays = map[int]int{}, map[int]bool{}
	for _, m := range common(oldContents, newContents) {
		origins[m.next] = m.old
	}
	oldPositions, newPositions := positionsOf(oldContents), positionsOf(newContents)
	for content, at := range newPositions {
		if from := oldPositions[content]; len(from) == 1 && len(at) == 1 {
			origins[at[0]] = from[0]
		}
	}
	gone, added := unmatched(origins, len(old), len(next))
	maps.Copy(origins, findPartners(old, next, gone, added))

	gone, added = unmatched(origins, len(old), len(next))
	maps.Copy(origins, findRenamed(old, next, gone, added))

	var matches []match
	for _, j := range slices.Sorted(maps.Keys(origins)) {
		matches = append(matches, match{origins[j], j})
	}
	gone, added = unmatched(origins, len(old), len(next))
	for _, m := range append(inOrder(matches), match{len(old), len(next)}) {
		g, _ := slices.BinarySearch(gone, m.old)
		a, _ := slices.BinarySearch(added, m.next)
		for n := 0; g == a && n < g; n++ { // as many come as go in this gap, so each takes another's place
			if old[gone[n]].Kind != Object || next[added[n]].Kind != Object {
				origins[added[n]], stays[added[n]] = gone[n], true
			}
		}
		gone, added, stays[m.next] = gone[g:], added[a:], true
	}
	return origins, stays
}

func contents(elements []Value) []string {
	all := make([]string, len(elements))
	var buffer []byte
	for i, v := range elements {
		buffer = v.Append(buffer[:0])
		all[i] = string(buffer)
	}
	return all
}

// unmatched lists the old and the new positions that have no partner yet.
func unmatched(origins map[int]int, olds, news int) (gone, added []int) {
	kept := make([]bool, olds)
	for j := range news {
		if i, ok := origins[j]; ok {
			kept[i] = true
		} else {
			added = append(added, j)
		}
	}
	for i := range olds {
		if !kept[i] {
			gone = append(gone, i)
		}
	}
	return gone, added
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

// findRenamed maps positions in after to the objects in before that differ from them only in name.
func findRenamed(before, after []Value, gone, added []int) map[int]int {
	partners, nameless := map[int]int{}, map[string]int{}
	for _, i := range gone {
		nameless[withoutName(before[i])] = i
	}
	for _, j := range added {
		content := withoutName(after[j])
		if i, ok := nameless[content]; ok && content != "" {
			partners[j] = i
			delete(nameless, content)
		}
	}
	return partners
}

// withoutName encodes what else an object holds, and is empty if that is too little to know it by.
func withoutName(v Value) string {
	v.Items = slices.DeleteFunc(slices.Clone(v.Items), func(item Value) bool {
		return item.IsEmpty() || slices.Contains(labels, item.Key)
	})
	if v.Kind != Object || v.Secret || len(v.Items) < 2 {
		return ""
	}
	return string(v.Append(nil))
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
		v := element.Get(key)
		if v.Kind == String && v.Text != "" && len(v.Text) <= maxLabel && !v.Secret && !element.Secret {
			return quote(v.Text)
		}
	}
	return ""
}

func countLabels(elements []Value) map[string]int {
	counts := map[string]int{}
	for _, element := range elements {
		counts[label(element)]++
	}
	return counts
}
