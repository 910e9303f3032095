package diff

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// This file applies a diff as a reader would: from the text of its lines alone.

var (
	firstStep = regexp.MustCompile(`^(?:\.?([\w-]+)|\[("(?:[^"\\]|\\.)*")\]|\[(\d+|end|line \d+)\])`)
	movedFrom = regexp.MustCompile(`^\(order changes: .* moves here from \[(.*)\]\)$`)
	sameBytes = regexp.MustCompile(`…\((\d+) same\)…`)
)

// split takes the first step off a line's path: a key or label, or else a position.
func split(l Line) (key, position string, rest Line) {
	m := firstStep.FindStringSubmatch(l.Path)
	l.Path = l.Path[len(m[0]):]
	unquoted, _ := strconv.Unquote(m[2])
	return m[1] + unquoted, m[3], l
}

func index(position string) int {
	number, isLine := strings.CutPrefix(position, "line ")
	n, _ := strconv.Atoi(number)
	if isLine {
		return n - 1
	}
	return n
}

func readShown(text string) Value {
	if text == "" {
		return absent
	}
	return Line{After: text}.Edit().After
}

// restore fills the gaps of a line's new value from the whole old one.
func restore(l Line, old string) string {
	kept, gaps := sameBytes.Split(l.Before, -1), sameBytes.FindAllStringSubmatch(l.Before, -1)
	n := 0
	return sameBytes.ReplaceAllStringFunc(l.After, func(string) string {
		size, _ := strconv.Atoi(gaps[n][1])
		same := old[len(kept[n]):][:size]
		old, n = old[len(kept[n])+size:], n+1
		return same
	})
}

// A patcher knows whether it is inside a document, since nulls are shown there.
type patcher struct{ inDocument bool }

func (p patcher) apply(v Value, lines []Line, block bool) Value {
	if len(lines) == 0 || lines[0].After == reformatted && lines[0].Path == "" {
		return v
	}
	if lines[0].Path == "" {
		if document, ok := parseJSON(v.Text); ok && readShown(lines[0].After).IsEmpty() {
			v = document
		} else if !p.inDocument {
			v = withoutUnset(v, block)
		}
		return p.apply(readShown(restore(lines[0], v.show())), lines[1:], block)
	}
	_, position, _ := split(lines[0])
	document, isDocument := Document(v.Text)
	switch {
	case strings.HasPrefix(position, "line"):
		var texts []string
		for _, line := range p.list(splitLines(v.Text), lines).Items {
			texts = append(texts, line.Text)
		}
		return Value{Kind: String, Text: strings.Join(texts, "\n")}
	case v.Kind == String && isDocument:
		return patcher{true}.apply(document, lines, false)
	case v.Kind == String && v.Text != "":
		return p.list(Value{Kind: List, Items: []Value{v}}, lines)
	case v.Kind == List && len(v.Items) == 1 && !slices.ContainsFunc(lines, hasPosition):
		return Value{Kind: List, Items: []Value{p.apply(v.Items[0], lines, true)}}
	case v.Kind == List || position != "":
		return p.list(v, lines)
	}
	return p.object(v, lines)
}

func hasPosition(l Line) bool {
	_, position, _ := split(l)
	return position != ""
}

func (p patcher) object(v Value, lines []Line) Value {
	attributes, byKey := map[string]Value{}, map[string][]Line{}
	for _, item := range v.Items {
		attributes[item.Key] = item
	}
	for _, l := range lines {
		key, _, rest := split(l)
		byKey[key] = append(byKey[key], rest)
	}
	for key, own := range byKey {
		attributes[key] = p.apply(attributes[key], own, false)
	}
	result := Value{Kind: Object}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if item := attributes[key]; item.Kind != Absent {
			item.Key = key
			result.Items = append(result.Items, item)
		}
	}
	return result
}

func (p patcher) list(v Value, lines []Line) Value {
	left, placed := map[int]bool{}, map[int]Value{}
	var appended, items []Value
	var inner []Line
	for _, l := range lines {
		_, position, rest := split(l)
		switch from := movedFrom.FindStringSubmatch(l.After); {
		case rest.Path != "" || l.Before != "" && l.After != "" || l.After == reformatted:
			inner = append(inner, l)
			if _, known := placed[index(position)]; len(v.Items) == 0 && !known {
				placed[index(position)] = absent
			}
		case from != nil:
			left[index(from[1])], placed[index(position)] = true, v.Items[index(from[1])]
		case l.After == "":
			left[index(position)] = true
		case position == atEnd:
			appended = append(appended, readShown(l.After))
		default:
			placed[index(position)] = readShown(l.After)
		}
	}
	for i, item := range v.Items {
		if !left[i] {
			items = append(items, item)
		}
	}
	for _, j := range slices.Sorted(maps.Keys(placed)) {
		items = slices.Insert(items, j, placed[j])
	}
	byElement := map[int][]Line{}
	for _, l := range inner {
		name, position, rest := split(l)
		j := index(position)
		if position == "" {
			j = slices.IndexFunc(items, func(item Value) bool { return label(item) == quote(name) })
		}
		byElement[j] = append(byElement[j], rest)
	}
	for j, own := range byElement {
		items[j] = p.apply(items[j], own, true)
	}
	return Value{Kind: List, Items: append(items, appended...)}
}

// agrees compares a patched value with the true one. The patcher leaves a document decoded, and a block's nulls unset.
func agrees(got, want Value, block, inDocument bool) bool {
	if document, ok := Document(want.Text); ok && want.Kind == String && got.Text != want.Text {
		if reformatted, ok := parseJSON(got.Text); ok {
			got = reformatted
		}
		return agrees(got, document, false, true)
	}
	if block && !inDocument && got.Kind == Object && want.Kind == Object {
		got, want = withoutNulls(got), withoutNulls(want)
	}
	alike := got.Kind == want.Kind && got.Text == want.Text
	return alike && slices.EqualFunc(got.Items, want.Items, func(a, b Value) bool {
		return (got.Kind == List || a.Key == b.Key) && agrees(a, b, got.Kind == List, inDocument)
	})
}

func withoutNulls(v Value) Value {
	v.Items = slices.DeleteFunc(slices.Clone(v.Items), Value.IsNull)
	return v
}

// asJSON writes a value for a string that holds a document.
func asJSON(v Value) string {
	if !v.IsContainer() {
		return v.show()
	}
	var items []string
	for _, item := range v.Items {
		if v.Kind == Object {
			items = append(items, quote(item.Key)+": "+asJSON(item))
		} else {
			items = append(items, asJSON(item))
		}
	}
	if v.Kind == Object {
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func text(s string) Value { return Value{Kind: String, Text: s} }

var scalars = rapid.SampledFrom([]Value{
	{}, text(""), text("a"), text("b"), text("1"), {Kind: Number, Text: "1"}, {Kind: Bool, Text: "true"},
	{Kind: List}, {Kind: Object}, text(strings.Repeat("long é ", 50)),
})

// variation draws two values at once, which are alike in parts or not at all.
func variation(t *rapid.T, depth int) (a, b Value) {
	switch shape := rapid.IntRange(0, min(3*depth+1, 9)).Draw(t, "shape"); shape {
	case 0:
		return scalars.Draw(t, "a"), scalars.Draw(t, "b")
	case 1:
		a = scalars.Draw(t, "same")
		return a, a
	case 2, 3:
		return objectVariation(t, depth)
	case 4, 5:
		return listVariation(t, func() (Value, Value) { return variation(t, depth-1) })
	case 6:
		a, b = objectVariation(t, depth)
		return text(asJSON(a)), text(asJSON(b))
	case 7:
		a, b = objectVariation(t, depth)
		return text("k: " + asJSON(a) + "\nl: 1\n"), text("k: " + asJSON(b) + "\nl: 1\n")
	case 8:
		return textVariation(t)
	}
	a, _ = variation(t, depth-1)
	_, b = variation(t, depth-1)
	return a, b
}

func objectVariation(t *rapid.T, depth int) (a, b Value) {
	a.Kind, b.Kind = Object, Object
	for _, key := range []string{"a.b", "name", "x"} {
		old, next := variation(t, depth-1)
		old.Key, next.Key = key, key
		sides := rapid.IntRange(0, 5).Draw(t, "sides")
		if sides > 2 || sides == 1 {
			a.Items = append(a.Items, old)
		}
		if sides > 1 {
			b.Items = append(b.Items, next)
		}
	}
	return a, b
}

func listVariation(t *rapid.T, element func() (Value, Value)) (a, b Value) {
	a.Kind, b.Kind = List, List
	for range rapid.IntRange(0, 6).Draw(t, "length") {
		old, next := element()
		fate := rapid.SampledFrom([]string{"stays", "stays", "changes", "comes", "goes", "moves"}).Draw(t, "fate")
		if fate != "comes" {
			a.Items = append(a.Items, old)
		}
		switch fate {
		case "stays":
			b.Items = append(b.Items, old)
		case "changes", "comes":
			b.Items = append(b.Items, next)
		case "moves":
			b.Items = slices.Insert(b.Items, 0, rapid.SampledFrom([]Value{old, next}).Draw(t, "moved"))
		}
	}
	return a, b
}

func textVariation(t *rapid.T) (a, b Value) {
	pieces := rapid.SampledFrom([]string{"deny all", "allow all", "", "}", strings.Repeat("é1 ", 120), "x\r"})
	a, b = listVariation(t, func() (Value, Value) { return text(pieces.Draw(t, "a")), text(pieces.Draw(t, "b")) })
	separator := rapid.SampledFrom([]string{"\n", ";"}).Draw(t, "separator")
	join := func(v Value) Value {
		var texts []string
		for _, item := range v.Items {
			texts = append(texts, item.Text)
		}
		return text(strings.Join(texts, separator))
	}
	return join(a), join(b)
}

func TestApplyingTheLinesGivesTheNewValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			before, after := objectVariation(t, 4)
			var all []Line
			for _, e := range NewComparer(func(string) bool { return false }).Compare(before, after) {
				all = append(all, e.Line())
			}
			t.Logf("from %s\nto %s\nby %+v", before.show(), after.show(), all)
			if got := (patcher{}).apply(before, all, true); !agrees(got, after, true, false) {
				t.Fatalf("got %s", got.show())
			}
		}
	})
}
