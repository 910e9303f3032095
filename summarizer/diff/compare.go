package diff

import (
	"slices"
	"strings"
)

// Edit is one difference. A side may be Absent; a side that is Secret must not be shown.
type Edit struct {
	Path          string // as shown, such as rule["ssh"].port
	Attribute     string // names only, such as rule.port
	Before, After Value
	Within        []Value // the objects around After, outermost first
	Element       bool    // the path ends at an element of a list
	Blank         bool    // an attribute goes between null and empty, which providers use interchangeably
}

// ChangesValue is false of an edit that only reorders, reformats or is blank.
func (e Edit) ChangesValue() bool { return !e.Blank && e.After.Kind != remark }

// Comparer compares the values of one plan.
type Comparer struct {
	holdsSecret func(string) bool
	yamlLeft    int
}

// NewComparer takes the test for secrets in text that is decoded from documents.
func NewComparer(holdsSecret func(string) bool) *Comparer {
	return &Comparer{holdsSecret: holdsSecret, yamlLeft: maxPlanYAML}
}

// Compare lists what differs between two states of a resource. Either may be null.
// Applying the edits to before gives after, but for the layout of documents and the nulls of blocks.
func (c *Comparer) Compare(before, after Value) []Edit {
	one := comparison{Comparer: c}
	before, after = unset(before), unset(after)
	isObject := func(v Value) bool { return !v.Secret && (v.Kind == Object || v.Kind == Absent) }
	if isObject(before) && isObject(after) {
		one.objects(before, after)
	} else {
		one.values(before, after)
	}
	return one.edits
}

var absent = Value{Kind: Absent}

func unset(v Value) Value {
	if v.Kind == Null {
		return absent
	}
	return v
}

// A step is an attribute's name or, with element set, what tells a list's element from the others.
// The only block of a list needs nothing to tell it, so its text is empty.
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

// MaxDocuments bounds documents inside documents.
const MaxDocuments = 4

func (c *comparison) values(before, after Value) {
	either := func(kind Kind) bool { return before.Kind == kind || after.Kind == kind }
	comes := before.Kind == Absent
	switch {
	case before.Equal(after):
	case before.Secret || after.Secret:
		c.hide(before, after)
	case either(String) && c.texts(before, after):
	case comes && (!after.Any(isFilled) || isShortList(after)):
		c.emit(before, after)
	case after.Kind == Object && (comes || before.Kind == Object):
		c.objects(before, after)
	case after.Kind == List && (comes || before.Kind == List):
		c.lists(before, after, byIndex)
	case c.documents > 0 && isWord(before) && after.Kind == List && len(after.Items) > 1:
		before.Key = "" // policies write a list of one as a string
		c.lists(Value{Kind: List, Items: []Value{before}}, after, byIndex)
	default:
		c.emit(before, after)
	}
}

func isFilled(v Value) bool { return v.Text != "" || v.Kind == Unknown }

// isWord reports whether v is a string that holds no document.
func isWord(v Value) bool {
	return v.Kind == String && v.Text != "" && !strings.ContainsAny(v.Text, " \n[{")
}

func isShortList(v Value) bool {
	return v.Kind == List && !slices.ContainsFunc(v.Items, Value.IsContainer) && fitsLine(v)
}

// inBlock reports whether an object at this place is the resource or may be one of its blocks. A block has every
// attribute of its schema, so null means unset there. In maps and documents, null is a value like any other.
func (c *comparison) inBlock() bool {
	return c.documents == 0 && (len(c.path) == 0 || c.atElement())
}

func (c *comparison) atElement() bool { return len(c.path) > 0 && c.path[len(c.path)-1].element }

func (c *comparison) objects(before, after Value) {
	c.within = append(c.within, after)
	block, isNew, top := c.inBlock(), before.Kind == Absent, len(c.path) == 0
	Zip(before, after, func(key string, old, next Value) {
		_, had := before.find(key)
		_, has := after.find(key)
		if !had || block && old.Kind == Null {
			old = absent
		}
		if !has || block && next.Kind == Null {
			next = absent
		}
		start := len(c.edits)
		c.at(step{text: key}, old, next)
		inSchema := block && (top || had && has || isNew && next.Kind != Object)
		if len(c.edits) > start && (old.IsNull() && meansUnset(key, next) || next.IsNull() && meansUnset(key, old)) {
			c.edits[start].Blank = inSchema || c.documents == 0 && isNew && next.Kind == Null
		}
	})
	c.within = c.within[:len(c.within)-1]
}

// meansUnset reports whether providers take a value for null. An empty object may be a choice, as in `allow = {}`.
func meansUnset(key string, v Value) bool {
	isKind := func(suffix string) bool { return strings.HasSuffix(key, suffix) }
	isMetadata := slices.ContainsFunc([]string{"tags", "tags_all", "labels", "annotations"}, isKind)
	return v.IsEmpty() && (v.Kind != Object || isMetadata)
}

func (c *comparison) at(s step, before, after Value) {
	c.under(s, func() { c.values(before, after) })
}

func (c *comparison) under(s step, compare func()) {
	c.path = append(c.path, s)
	compare()
	c.path = c.path[:len(c.path)-1]
}

// texts compares what is inside strings: as JSON, as YAML or line by line. It reports whether any of them applies.
func (c *comparison) texts(before, after Value) bool {
	if c.documents >= MaxDocuments {
		return false
	}
	old, wasJSON := parseJSON(before.Text)
	next, isJSON := parseJSON(after.Text)
	start := len(c.edits)
	switch {
	case wasJSON && isJSON:
		if c.inDocuments(old, next); len(c.edits) == start {
			c.note(reformatted)
		}
	case wasJSON && after.IsEmpty():
		c.inDocuments(old, after)
	case isJSON && before.Kind == Absent, isJSON && before.Kind == String && before.Text == "" && !c.atElement():
		c.inDocuments(absent, next)
	case before.Kind == after.Kind && before.Text != "" && after.Text != "" && hasLines(before, after):
		c.lines(before, after)
	}
	return len(c.edits) > start
}

func hasLines(a, b Value) bool {
	return strings.Contains(a.Text, "\n") || strings.Contains(b.Text, "\n")
}

// lines compares two texts as YAML if that shows all that differs, and else line by line.
func (c *comparison) lines(before, after Value) {
	start := len(c.edits)
	if c.yamlLeft -= len(before.Text) + len(after.Text); c.yamlLeft > 0 {
		if old, next, ok := parseYAMLPair(before.Text, after.Text); ok {
			c.inDocuments(old, next)
		}
	}
	if len(c.edits) == start {
		outer := c.documents
		c.documents = MaxDocuments // a line is no document
		c.lists(splitLines(before.Text), splitLines(after.Text), byLine)
		c.documents = outer
	}
}

// inDocuments compares what was decoded from two strings. Decoding can bring out a secret that was escaped.
func (c *comparison) inDocuments(before, after Value) {
	before.Conceal(c.holdsSecret)
	after.Conceal(c.holdsSecret)
	c.documents++
	if before.Any(IsSecret) || after.Any(IsSecret) {
		c.hide(before, after)
	} else {
		c.values(before, after)
	}
	c.documents--
}

func (c *comparison) hide(before, after Value) {
	before.Secret, after.Secret = true, true
	c.emit(before, after)
}

func (c *comparison) note(words string) { c.emit(absent, Value{Kind: remark, Text: words}) }

func (c *comparison) emit(before, after Value) {
	var path, attribute strings.Builder
	for _, s := range c.path {
		switch {
		case s.element && s.text == "":
			continue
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
		if !before.IsNull() && !after.IsNull() {
			before.Secret, after.Secret = true, true
		}
	}
	element := c.atElement()
	if c.documents == 0 {
		before, after = withoutUnset(before, element), withoutUnset(after, element)
	}
	c.edits = append(c.edits, Edit{
		Path: path.String(), Attribute: attribute.String(), Before: before, After: after,
		Within: slices.Clone(c.within), Element: element,
	})
}

// withoutUnset drops the null attributes of the blocks in a value.
func withoutUnset(v Value, block bool) Value {
	if !v.IsContainer() {
		return v
	}
	items := make([]Value, 0, len(v.Items))
	for _, item := range v.Items {
		if item.Kind != Null || v.Kind == List || !block {
			items = append(items, withoutUnset(item, v.Kind == List))
		}
	}
	v.Items = items
	return v
}
