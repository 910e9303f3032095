// Package eval evaluates HCL expressions as far as the repository alone allows.
//
// To cty, a string with one unknown part is unknown altogether. Discovery needs the rest of it: the directory of a
// path, the tail of a state key. So here a string may have holes, and a value may be one of several.
package eval

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Hole stands for any text within a [Text].
const Hole = "\x00"

// HoleLetter stands in for a hole while a text goes through a parser. It is a letter, so it may be a name too.
const HoleLetter = "\uA66E"

// Limits past which a result is [Overflow].
const (
	maxCombinations = 20_000 // of a text with several parts that each have choices
	maxItems        = 200_000
	maxText         = 2 << 20
)

// A Value is a [Text], a [Constant], a [*Collection], a [OneOf] or a [Lazy].
type Value interface{ isValue() }

// Text is a string that may have holes.
type Text string

// Constant is a number, a boolean or null.
type Constant struct{ cty.Value }

// A Collection is a list, or a map if it has Keys.
type Collection struct {
	Keys  []string
	Items []Value
	Map   bool
	Set   bool
	Loose bool // each item stands for any number of real ones
}

// OneOf is a value that depends on something unknown.
type OneOf []Value

// Lazy is an object whose attributes are evaluated when they are asked for.
type Lazy func(name string) Value

func (Text) isValue()        {}
func (Constant) isValue()    {}
func (*Collection) isValue() {}
func (OneOf) isValue()       {}
func (Lazy) isValue()        {}

var (
	// Unknown may be anything.
	Unknown Value = Text(Hole)
	// Overflow is a result too large to work out. A [Scope] notes it in its budget, and goes on with Unknown.
	Overflow Value = &Collection{Items: []Value{Unknown}, Loose: true}
	// Nothing is the result of an expression that fails.
	Nothing Value = OneOf{}
	// Null is HCL's null.
	Null Value = Constant{cty.NullVal(cty.DynamicPseudoType)}
)

// List returns a list of values.
func List(items ...Value) *Collection { return &Collection{Items: items} }

// Object returns a map of values.
func Object(attributes map[string]Value) *Collection {
	object := &Collection{Map: true}
	for key := range attributes {
		object.Keys = append(object.Keys, key)
	}
	slices.Sort(object.Keys)
	for _, key := range object.Keys {
		object.Items = append(object.Items, attributes[key])
	}
	return object
}

// Choices lists what a value may be.
func Choices(v Value) []Value {
	if choices, ok := v.(OneOf); ok {
		return choices
	}
	return []Value{v}
}

// Either returns a value that may be any of the given ones.
func Either(values ...Value) Value {
	var all OneOf
	seen := map[Text]bool{}
	for _, value := range values {
		for _, choice := range Choices(value) {
			text, isText := choice.(Text)
			if !isText || !seen[text] {
				all = append(all, choice)
			}
			if isText {
				seen[text] = true
			}
		}
		if len(all) > maxItems {
			return Overflow
		}
	}
	if len(all) == 1 {
		return all[0]
	}
	return all
}

// outline returns one text that matches all of these: their common prefix, then a hole.
func outline(texts []string) Value {
	if len(texts) == 0 {
		return Unknown
	}
	first, last := slices.Min(texts), slices.Max(texts)
	n := 0
	for n < len(first) && first[n] == last[n] {
		n++
	}
	return Text(strings.TrimSuffix(strings.ToValidUTF8(first[:n], ""), Hole) + Hole)
}

// Map applies f to each thing that v may be.
func Map(v Value, f func(Value) Value) Value {
	choices, ok := v.(OneOf)
	if !ok {
		return f(v)
	}
	results := make([]Value, len(choices))
	for i, choice := range choices {
		results[i] = f(choice)
	}
	return Either(results...)
}

// Texts lists the strings that v may be. They may have holes.
func Texts(v Value) (texts []string) {
	for _, choice := range Choices(v) {
		switch choice := choice.(type) {
		case Text:
			texts = append(texts, string(choice))
		case Constant:
			if text, ok := choice.text(); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// String returns v as one string, with a hole where it is in doubt. It is empty if v is null or absent.
func String(v Value) string {
	switch texts := Texts(v); len(texts) {
	case 0:
		return ""
	case 1:
		return texts[0]
	default:
		return string(outline(texts).(Text))
	}
}

// Leaves calls visit for every string within v, with the nearest key above it.
func Leaves(v Value, key string, visit func(key, text string)) {
	leaves(v, key, visit, map[branch]bool{})
}

// A branch is visited once, since a small value may hold the same collection very many times.
type branch struct {
	key string
	*Collection
}

func leaves(v Value, key string, visit func(key, text string), seen map[branch]bool) {
	for _, choice := range Choices(v) {
		switch choice := choice.(type) {
		case Text:
			visit(key, string(choice))
		case *Collection:
			if seen[branch{key, choice}] {
				continue
			}
			seen[branch{key, choice}] = true
			for i, item := range choice.Items {
				if choice.Map {
					key = choice.Keys[i]
				}
				leaves(item, key, visit, seen)
			}
		}
	}
}

// Exact reports whether a string has no holes.
func Exact(text string) bool { return !strings.Contains(text, Hole) }

// Matches reports whether filling the holes in pattern can give text.
func Matches(pattern, text string) bool {
	parts := strings.Split(pattern, Hole)
	rest, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

var holes = regexp.MustCompile(Hole + "{2,}")

// mayLeadElsewhere reports whether a text, as part of a path, may name a file that a hole in its place would miss.
func mayLeadElsewhere(text string) bool { return strings.ContainsAny(text, "./") }

func isNotBetweenCommands(text string) bool {
	return !strings.HasSuffix(text, "&& ") && !strings.HasSuffix(text, "|| ")
}

// Concat joins values as a string template does.
func Concat(parts ...Value) Value {
	texts := []string{""}
	for _, part := range parts {
		tails := Texts(part)
		switch combinations := len(texts) * len(tails); {
		case combinations <= manyChoices || len(tails) == 1:
		case !slices.ContainsFunc(texts, isNotBetweenCommands):
			// Only a command's words count, so its variants need not be multiplied.
			words := slices.Sorted(strings.FieldsSeq(strings.Join(texts, " ")))
			texts = []string{strings.Join(slices.Compact(words), " ") + " && "}
		case !slices.ContainsFunc(tails, mayLeadElsewhere):
			tails = Texts(outline(tails))
		case len(texts) > 1 && combinations > maxCombinations:
			return Overflow
		}
		next := make([]string, 0, len(texts)*len(tails))
		for _, head := range texts {
			for _, tail := range tails {
				if (len(head)+len(tail))*len(texts)*len(tails) > maxText {
					return Overflow
				}
				next = append(next, head+tail)
			}
		}
		texts = next
	}
	values := make([]Value, len(texts))
	for i, text := range texts {
		if strings.Contains(text, Hole+Hole) {
			text = holes.ReplaceAllString(text, Hole)
		}
		values[i] = Text(text)
	}
	return Either(values...)
}

// Get returns v[key]. A missing key gives Nothing.
func Get(v, key Value) Value { return lookup(v, key, Nothing) }

// Attr returns v.name.
func Attr(v Value, name string) Value { return Get(v, Text(name)) }

func lookup(v, key, fallback Value) Value {
	if len(Choices(v))*len(Choices(key)) > maxItems {
		return Overflow
	}
	return Map(v, func(v Value) Value {
		var found []Value
		for _, key := range Texts(key) {
			switch v := v.(type) {
			case *Collection:
				if v == Overflow {
					return Overflow
				}
				found = append(found, v.get(key, fallback))
			case Lazy:
				found = append(found, v(key))
			case Text:
				if !Exact(string(v)) {
					found = append(found, Unknown, fallback)
				}
			}
		}
		return Either(found...)
	})
}

func isNothing(v Value) bool { return len(Choices(v)) == 0 }

func isNull(v Value) bool {
	constant, ok := v.(Constant)
	return ok && constant.IsNull()
}
