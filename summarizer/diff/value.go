// Package diff compares Terraform values, and the JSON, YAML and text inside them, without showing secrets.
package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply a value may nest.
const MaxDepth = 200

// ErrTooDeep is the refusal of a value that nests beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("a value nests more than %d levels deep", MaxDepth)

// Kind is the type of a Value.
type Kind uint8

const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
	Unknown // known only after apply
	remark  // words that stand in for a value
	Absent  // the side of an Edit that has no such attribute or element
)

// Value is a JSON value with Terraform's marks on it. Numbers keep their text, so none is rounded.
type Value struct {
	Kind   Kind
	Secret bool    // covers everything beneath, keys included
	Key    string  // its name in the enclosing object
	Text   string  // of a scalar
	Items  []Value // an object's are sorted by Key
}

// UnmarshalJSONFrom decodes the next JSON value.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) (err error) {
	*v, err = decode(dec, new([]Value), 0)
	return err
}

// decode gathers items on a shared stack, so that each container is allocated once, at its size.
func decode(dec *jsontext.Decoder, stack *[]Value, depth int) (Value, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return Value{}, err
	}
	kind := List
	switch token.Kind() {
	case 'n':
		return Value{}, nil
	case 't', 'f':
		return Value{Kind: Bool, Text: token.String()}, nil
	case '0':
		return Value{Kind: Number, Text: token.String()}, nil
	case '"':
		return Value{Kind: String, Text: token.String()}, nil
	case '{':
		kind = Object
	}
	if depth >= MaxDepth {
		return Value{}, ErrTooDeep
	}
	start := len(*stack)
	for next := dec.PeekKind(); next != '}' && next != ']'; next = dec.PeekKind() {
		var key string
		if kind == Object {
			if token, err = dec.ReadToken(); err != nil {
				return Value{}, err
			}
			key = token.String()
		}
		item, err := decode(dec, stack, depth+1)
		if err != nil {
			return Value{}, err
		}
		item.Key = key
		*stack = append(*stack, item)
	}
	v := Value{Kind: kind, Items: slices.Clone((*stack)[start:])}
	*stack = (*stack)[:start]
	v.sortKeys()
	_, err = dec.ReadToken()
	return v, err
}

func (v Value) sortKeys() {
	if v.Kind == Object {
		slices.SortStableFunc(v.Items, func(a, b Value) int { return strings.Compare(a.Key, b.Key) })
	}
}

func (v Value) find(key string) (int, bool) {
	byKey := func(item Value, key string) int { return strings.Compare(item.Key, key) }
	return slices.BinarySearchFunc(v.Items, key, byKey)
}

// Get returns an object's attribute, or null.
func (v Value) Get(key string) Value {
	if i, ok := v.find(key); ok && v.Kind == Object {
		return v.Items[i]
	}
	return Value{}
}

// IsContainer reports whether v is a list or an object.
func (v Value) IsContainer() bool { return v.Kind == List || v.Kind == Object }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.Kind == Null || v.Kind == Absent }

// IsEmpty reports whether v is null, absent, "" or a container without items.
func (v Value) IsEmpty() bool { return v.Kind != Unknown && v.Text == "" && len(v.Items) == 0 }

// Any reports whether v or anything in it passes the test.
func (v Value) Any(test func(Value) bool) bool {
	return test(v) || slices.ContainsFunc(v.Items, func(item Value) bool { return item.Any(test) })
}

// Equal compares content, whatever is secret.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.Text == other.Text &&
		slices.EqualFunc(v.Items, other.Items, func(a, b Value) bool { return a.Key == b.Key && a.Equal(b) })
}

// Append adds an unambiguous encoding of v's content, secrets included. It is for hashing, never for show.
func (v Value) Append(to []byte) []byte {
	to = AppendText(append(to, byte(v.Kind)), v.Text)
	for _, item := range v.Items {
		to = item.Append(AppendText(append(to, '+'), item.Key))
	}
	return append(to, '.')
}

// AppendText adds text with its length, so that no two sequences of texts encode alike.
func AppendText(to []byte, text string) []byte {
	return append(append(strconv.AppendInt(to, int64(len(text)), 10), ':'), text...)
}

// Zip visits the attributes of two objects in order. One that an object lacks is null there.
func Zip(a, b Value, visit func(key string, a, b Value)) {
	left, right := a.Items, b.Items
	for len(left) > 0 || len(right) > 0 {
		switch {
		case len(right) == 0 || len(left) > 0 && left[0].Key < right[0].Key:
			visit(left[0].Key, left[0], Value{})
			left = left[1:]
		case len(left) == 0 || right[0].Key < left[0].Key:
			visit(right[0].Key, Value{}, right[0])
			right = right[1:]
		default:
			visit(left[0].Key, left[0], right[0])
			left, right = left[1:], right[1:]
		}
	}
}
