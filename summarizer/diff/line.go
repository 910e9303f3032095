package diff

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// What stands in a line in place of a value.
const (
	Sensitive   = "(sensitive)"
	AfterApply  = "(known after apply)"
	reorder     = "(order changes)"
	reformatted = "(only formatting changes)"
)

// maxValue is about the most bytes that a line keeps of a value.
const maxValue = 600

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
	Drift  Drift  `json:"drift,omitempty"`
}

// Line masks and renders the edit.
func (e Edit) Line() Line {
	line := Line{Path: Clip(e.Path, maxValue)}
	if e.Attribute != e.Path {
		line.Names = Clip(e.Attribute, maxValue)
	}
	line.Before, line.After = Focus(e.Before.show(), e.After.show(), maxValue)
	return line
}

// Edit reads a line back, as far as its values were kept.
func (l Line) Edit() Edit {
	read := func(text string) Value {
		v, _ := parseYAML("v: " + text)
		return v.Get("v")
	}
	return Edit{Path: l.Path, Attribute: l.Attribute(), Before: read(l.Before), After: read(l.After)}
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
	case l.Before == "" && l.After != reorder && l.After != reformatted:
		return '+'
	}
	return '~'
}

// Values is "old → new", or the one value that the line has, each cut to about width bytes.
func (l Line) Values(width int) string {
	before, after := Focus(l.Before, l.After, width)
	if before == "" || after == "" {
		return before + after
	}
	return before + " → " + after
}

func (v Value) show() string {
	if v.Kind == Null {
		return ""
	}
	return string(v.appendShown(nil))
}

// appendShown writes YAML's flow style, leaving out an object's empty attributes.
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
	brackets, separator := "[]", ""
	if v.Kind == Object {
		brackets = "{}"
	}
	to = append(to, brackets[0])
	for _, item := range v.Items {
		if v.Kind == Object && item.IsEmpty() {
			continue
		}
		to, separator = append(to, separator...), ", "
		if v.Kind == Object && isName(item.Key) {
			to = append(append(to, item.Key...), ": "...)
		} else if v.Kind == Object {
			to = append(strconv.AppendQuote(to, item.Key), ": "...)
		}
		to = item.appendShown(to)
	}
	return append(to, brackets[1])
}

func fitsLine(v Value) bool { return len(v.show()) <= maxValue }

func quote(text string) string { return strconv.Quote(Clip(text, 120)) }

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

// Focus cuts two texts to about width bytes, keeping the place where they first differ.
func Focus(a, b string, width int) (string, string) {
	if len(a) <= width && len(b) <= width {
		return a, b
	}
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same > width/2 && same < min(len(a), len(b)) {
		start := runeStart(a, same-width/3)
		a, b = "…"+a[start:], "…"+b[start:]
	}
	return strings.Clone(Clip(a, width)), strings.Clone(Clip(b, width))
}

func runeStart(text string, i int) int {
	for i > 0 && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}
