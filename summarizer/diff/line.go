package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// What stands in a line in place of a value.
const (
	Sensitive   = "(sensitive)"
	AfterApply  = "(known after apply)"
	reorder     = "(order changes" // how such a remark starts
	reformatted = "(only formatting changes)"
)

const (
	// longValue is the length past which a line leaves out what its two values share, beyond some context.
	longValue, context = 600, 60
	// maxValue is the most bytes that a line keeps of a value.
	maxValue = 64 << 10
)

// Drift says how a line relates to a change made outside Terraform.
type Drift string

const (
	Undoes     Drift = "undoes"     // puts back the value that Terraform last saw
	Overwrites Drift = "overwrites" // sets a new value over one that was changed outside
)

// Line is an Edit made safe to store and show: masked, quoted, free of control characters, and bounded.
type Line struct {
	Path   string `json:"path,omitempty"`
	Names  string `json:"names,omitempty"`  // the path's names alone, where that differs from Path
	Before string `json:"before,omitempty"` // empty when the line adds
	After  string `json:"after,omitempty"`  // empty when the line removes
	Forces bool   `json:"forces,omitempty"` // forces the replacement
	Blank  bool   `json:"blank,omitempty"`  // only goes between null and empty
	Drift  Drift  `json:"drift,omitempty"`
}

// Line masks and renders the edit.
func (e Edit) Line() Line {
	line := Line{Path: bounded(e.Path), Blank: e.Blank}
	if e.Attribute != e.Path {
		line.Names = bounded(e.Attribute)
	}
	before, after := e.Before.show(), e.After.show()
	if len(before) > longValue || len(after) > longValue {
		before, after = elide(before, after, context, func(n int) string { return fmt.Sprintf("…(%d same)…", n) })
	}
	line.Before, line.After = bounded(before), bounded(after)
	return line
}

// bounded cuts masked text to maxValue. The hash keeps two texts apart that differ only in what is cut.
func bounded(text string) string {
	if len(text) <= maxValue {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s (cut from %d bytes; hash %x)", Clip(text, maxValue), len(text), sum[:8])
}

// Size is how many ordinary lines this one is worth in storage.
func (l Line) Size() int { return 1 + (len(l.Before)+len(l.After))/(2*longValue) }

// Edit reads a line back, as far as its values were kept.
func (l Line) Edit() Edit {
	read := func(text string) Value {
		if v, ok := Document("v: " + text); ok {
			return v.Get("v")
		}
		return Value{Kind: String, Text: text} // a remark, or what is left of a long value
	}
	return Edit{Path: l.Path, Attribute: l.Attribute(), Before: read(l.Before), After: read(l.After), Blank: l.Blank}
}

// Attribute is the dotted path without the positions and labels of list elements.
func (l Line) Attribute() string { return cmp.Or(l.Names, l.Path) }

// Unknown reports whether the new value is known only after apply.
func (l Line) Unknown() bool { return l.After == AfterApply }

// Sign is '+' for a line that adds, '-' for one that removes and '~' for one that changes.
func (l Line) Sign() byte {
	switch {
	case l.After == "":
		return '-'
	case l.Before == "" && !strings.HasPrefix(l.After, reorder) && l.After != reformatted:
		return '+'
	}
	return '~'
}

// Values is "old → new", or the one value that the line has. Past about width bytes, what both values share is left
// out. If that is not enough their ends are cut too, and whole is false.
func (l Line) Values(width int) (text string, whole bool) {
	before, after := l.Before, l.After
	if before == "" || after == "" {
		return Clip(before+after, width), len(before+after) <= width
	}
	if len(before) > width || len(after) > width {
		before, after = elide(before, after, width/4, func(int) string { return "…" })
		width *= 2
	}
	return Clip(before, width) + " → " + Clip(after, width), len(before) <= width && len(after) <= width
}

func (v Value) show() string {
	if v.Kind == Absent {
		return ""
	}
	return string(v.appendShown(nil))
}

// appendShown writes YAML's flow style.
func (v Value) appendShown(to []byte) []byte {
	switch {
	case v.Kind == Unknown:
		return append(to, AfterApply...)
	case v.Kind == Null:
		return append(to, "null"...)
	case v.Secret:
		return append(to, Sensitive...)
	case v.Kind == String:
		return strconv.AppendQuote(to, v.Text)
	case !v.IsContainer():
		return append(to, v.Text...)
	}
	brackets, items := "[]", v.Items
	if v.Kind == Object {
		brackets, items = "{}", slices.SortedStableFunc(slices.Values(items), byInterest)
	}
	to = append(to, brackets[0])
	for i, item := range items {
		if i > 0 {
			to = append(to, ", "...)
		}
		if v.Kind == Object && isName(item.Key) {
			to = append(append(to, item.Key...), ": "...)
		} else if v.Kind == Object {
			to = append(strconv.AppendQuote(to, item.Key), ": "...)
		}
		to = item.appendShown(to)
	}
	return append(to, brackets[1])
}

// byInterest puts an object's name first and its empty attributes last, where a cut does least harm.
func byInterest(a, b Value) int {
	rank := func(v Value) int {
		switch {
		case v.IsEmpty() && !v.Secret:
			return 2
		case slices.Contains(labels, v.Key):
			return 0
		}
		return 1
	}
	return rank(a) - rank(b)
}

func fitsLine(v Value) bool { return len(withoutUnset(v, true).show()) <= longValue }

func quote(text string) string { return strconv.Quote(text) }

func isName(text string) bool {
	for _, c := range []byte(text) {
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z'; !letter && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return text != ""
}

// Clip cuts text to at most width bytes and an ellipsis, between characters.
func Clip(text string, width int) string {
	if len(text) <= width {
		return text
	}
	return text[:runeStart(text, width)] + "…"
}

func runeStart(text string, i int) int {
	for i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
