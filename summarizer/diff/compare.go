package diff

import (
	"slices"
	"strings"
)

// Edit is one difference. Either side may be null; a side that is Secret must not be shown.
type Edit struct {
	Path          string // as shown, such as rule[name="ssh"].port
	Attribute     string // names only, such as rule.port
	Before, After Value
	Within        []Value // the objects around After, outermost first
}

// Comparer compares the values of one plan.
type Comparer struct {
	holdsSecret func(string) bool
	yamlLeft    int
}

// NewComparer takes the test for secrets in text that is decoded from documents.
func NewComparer(holdsSecret func(string) bool) *Comparer {
	return &Comparer{holdsSecret: holdsSecret, yamlLeft: maxPlanYAML}
}

// Compare lists what differs between two values.
func (c *Comparer) Compare(before, after Value) []Edit {
	one := comparison{Comparer: c}
	one.values(before, after)
	return one.edits
}

// A step is an attribute's name or, with element set, what tells a list's element from the others.
type step struct {
	text    string
	element bool
}

type comparison struct {
	*Comparer
	path      []step
	within    []Value
	documents int // how many decoded strings enclose the place being compared
	edits     []Edit
}

// maxDocuments bounds documents inside documents.
const maxDocuments = 4

func (c *comparison) values(before, after Value) {
	both := func(kind Kind) bool {
		return (before.Kind == kind || before.Kind == Null) && (after.Kind == kind || after.Kind == Null)
	}
	switch {
	case before.IsEmpty() && after.IsEmpty():
	case before.Secret || after.Secret:
		if !before.Equal(after) {
			c.hide(before, after)
		}
	case both(Object):
		c.objects(before, after)
	case both(List):
		c.lists(before, after)
	case before.Equal(after):
	case both(String):
		c.texts(before, after)
	case c.documents > 0 && before.Kind == String && after.Kind == List: // policies write a list of one as a string
		c.lists(Value{Kind: List, Items: []Value{before}}, after)
	case c.documents > 0 && before.Kind == List && after.Kind == String:
		c.lists(before, Value{Kind: List, Items: []Value{after}})
	default:
		c.emit(before, after)
	}
}

func (c *comparison) objects(before, after Value) {
	c.within = append(c.within, after)
	Zip(before, after, func(key string, before, after Value) { c.at(step{text: key}, before, after) })
	c.within = c.within[:len(c.within)-1]
}

func (c *comparison) at(s step, before, after Value) {
	c.path = append(c.path, s)
	c.values(before, after)
	c.path = c.path[:len(c.path)-1]
}

// texts compares two strings as JSON, as YAML or line by line: the first that finds what differs.
func (c *comparison) texts(before, after Value) {
	if c.documents >= maxDocuments {
		c.emit(before, after)
		return
	}
	start := len(c.edits)
	found := func() bool { return len(c.edits) > start }
	hasLines := strings.Contains(before.Text, "\n") || strings.Contains(after.Text, "\n")
	multiline := hasLines && before.Text != "" && after.Text != ""
	if c.documentsIn(before, after, parseJSON) {
		if !found() && !before.IsEmpty() && !after.IsEmpty() {
			c.emit(Value{}, Value{Kind: remark, Text: reformatted})
		}
	} else if multiline {
		if c.yamlLeft -= len(before.Text) + len(after.Text); c.yamlLeft > 0 {
			c.documentsIn(before, after, parseYAML)
		}
		if !found() {
			c.lists(splitLines(before.Text), splitLines(after.Text))
		}
	}
	if !found() {
		c.emit(before, after)
	}
}

// documentsIn compares the documents in two strings, and reports whether both held one.
func (c *comparison) documentsIn(before, after Value, parse func(string) (Value, bool)) bool {
	var sides [2]Value
	for i, side := range []Value{before, after} {
		if side.IsEmpty() {
			continue
		}
		var ok bool
		if sides[i], ok = parse(side.Text); !ok {
			return false
		}
		sides[i].Conceal(c.holdsSecret)
	}
	if sides[0].Any(IsSecret) || sides[1].Any(IsSecret) {
		c.hide(before, after)
		return true
	}
	c.documents++
	c.values(sides[0], sides[1])
	c.documents--
	return true
}

func (c *comparison) hide(before, after Value) {
	before.Secret, after.Secret = true, true
	c.emit(before, after)
}

func (c *comparison) emit(before, after Value) {
	var path, attribute strings.Builder
	for _, s := range c.path {
		switch {
		case s.element:
			path.WriteString("[" + s.text + "]")
			continue
		case !isName(s.text):
			path.WriteString("[" + quote(s.text) + "]")
		case path.Len() > 0:
			path.WriteString("." + s.text)
		default:
			path.WriteString(s.text)
		}
		if attribute.Len() > 0 {
			attribute.WriteByte('.')
		}
		attribute.WriteString(s.text)
	}
	if before.Any(IsSecret) || after.Any(IsSecret) { // the sides differ in shape, so all of both is hidden
		if before.Kind != Null && after.Kind != Null {
			before.Secret, after.Secret = true, true
		}
	}
	c.edits = append(c.edits, Edit{path.String(), attribute.String(), before, after, slices.Clone(c.within)})
}
