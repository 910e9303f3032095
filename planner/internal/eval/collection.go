package eval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

func (c *Collection) get(key string, fallback Value) Value {
	if Exact(key) && !c.Loose {
		i, ok := slices.BinarySearch(c.Keys, key)
		if !c.Map {
			n, err := strconv.Atoi(key)
			i, ok = n, err == nil && n >= 0 && n < len(c.Items)
		}
		if ok {
			return c.Items[i]
		}
		return fallback
	}
	found := []Value{fallback}
	for i, item := range c.Items {
		if !c.Map || Matches(key, c.Keys[i]) || !Exact(c.Keys[i]) {
			found = append(found, item)
		}
	}
	return Either(found...)
}

// An Element is one iteration of a loop.
type Element struct{ Key, Value Value }

// Elements lists what a loop over v may see, and whether that is exactly what it sees.
func Elements(v Value) (elements []Element, exact bool) {
	exact = len(Choices(v)) == 1
	for _, choice := range Choices(v) {
		c, ok := choice.(*Collection)
		if !ok {
			if exact = false; !isNull(choice) {
				elements = append(elements, Element{Unknown, Unknown})
			}
			continue
		}
		exact = exact && !c.Loose
		for i, item := range c.Items {
			elements = append(elements, Element{c.key(i), item})
		}
		if len(elements) > maxItems || c == Overflow {
			return []Element{{Unknown, Overflow}}, false
		}
	}
	return elements, exact
}

func (c *Collection) key(i int) Value {
	switch {
	case c.Map:
		return Text(c.Keys[i])
	case c.Set:
		return c.Items[i]
	case c.Loose:
		return Unknown
	}
	return Constant{cty.NumberIntVal(int64(i))}
}

// mapBuilder gathers the entries of a map whose keys may be in doubt.
type mapBuilder struct {
	entries map[string]Value
	loose   bool
}

// set adds an entry. One that is not certain leaves an earlier entry possible.
func (b *mapBuilder) set(key, value Value, certain bool) {
	if b.entries == nil {
		b.entries = map[string]Value{}
	}
	names := Texts(key)
	for _, name := range names {
		certain := certain && len(names) == 1 && Exact(name)
		b.loose = b.loose || !certain
		if earlier, ok := b.entries[name]; ok && !certain {
			b.entries[name] = Either(earlier, value)
		} else {
			b.entries[name] = value
		}
	}
}

func (b *mapBuilder) build() *Collection {
	object := Object(b.entries)
	object.Loose = b.loose
	return object
}

func (c Constant) text() (string, bool) {
	if c.IsNull() {
		return "", false
	}
	if c.Type() == cty.Number {
		// Writing out 1e999999999 would take minutes.
		if exponent := c.AsBigFloat().MantExp(nil); exponent > 256 || exponent < -256 {
			return Hole, true
		}
	}
	text, err := convert.Convert(c.Value, cty.String)
	if err != nil {
		return "", false
	}
	return text.AsString(), true
}

// FromCty converts a cty value.
func FromCty(v cty.Value) Value {
	switch t := v.Type(); {
	case !v.IsKnown():
		return Unknown
	case v.IsNull():
		return Null
	case t == cty.String:
		return Text(strings.ReplaceAll(v.AsString(), HoleLetter, Hole))
	case t.IsPrimitiveType():
		if text, _ := (Constant{v}).text(); !Exact(text) {
			return Unknown
		}
		return Constant{v}
	default:
		c := &Collection{Map: t.IsMapType() || t.IsObjectType(), Set: t.IsSetType()}
		for key, item := range v.Elements() {
			if c.Map {
				c.Keys = append(c.Keys, key.AsString())
			}
			c.Items = append(c.Items, FromCty(item))
		}
		return c
	}
}

// ctyItemSize is about the memory that one converted value takes.
const ctyItemSize = 100

// toCty converts a value that is wholly known, and takes its size from the budget.
func toCty(v Value, budget *int) (cty.Value, bool) {
	*budget -= ctyItemSize
	switch v := v.(type) {
	case Text:
		*budget -= len(v)
		return cty.StringVal(string(v)), Exact(string(v)) && *budget > 0
	case Constant:
		return v.Value, *budget > 0
	case *Collection:
		items, attributes := make([]cty.Value, len(v.Items)), map[string]cty.Value{}
		for i, item := range v.Items {
			var ok bool
			if items[i], ok = toCty(item, budget); !ok {
				return cty.NilVal, false
			}
			if v.Map {
				attributes[v.Keys[i]] = items[i]
			}
		}
		if v.Map {
			return cty.ObjectVal(attributes), !v.Loose && *budget > 0
		}
		return cty.TupleVal(items), !v.Loose && *budget > 0
	}
	return cty.NilVal, false
}

// Truth returns a condition's value, if it is known.
func Truth(v Value) (truth, known bool) {
	text := String(v)
	return text == "true", len(Choices(v)) == 1 && (text == "true" || text == "false")
}
