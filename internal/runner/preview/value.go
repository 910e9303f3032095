package preview

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/summarizer/diff"
)

// unknown is an expression whose value and type Terraform learns only during the apply.
const unknown = "jsondecode(uuid())"

// values returns the outputs as one object. Like a state, it has none that is null.
func (u Upstream) values() cty.Value {
	values := map[string]cty.Value{}
	for name, output := range u.Outputs {
		typ, err := ctyjson.UnmarshalType(output.Type)
		if err != nil { // there was none to guess
			typ = cty.DynamicPseudoType
		}
		if !output.Value.IsNull() {
			values[name] = typed(output.Value, typ)
		}
	}
	return cty.ObjectVal(values)
}

// typed gives each part of a value the type that is hinted, if that fits. JSON alone does not tell a set from a list,
// or a map from an object, and Terraform takes a change of type for a change.
func typed(v diff.Value, hint cty.Type) cty.Value {
	switch v.Kind {
	case diff.Unknown:
		if hint.HasDynamicTypes() {
			return cty.DynamicVal
		}
		return cty.UnknownVal(hint)
	case diff.Bool:
		return cty.BoolVal(v.Text == "true")
	case diff.String:
		return cty.StringVal(v.Text)
	case diff.Number:
		if number, err := cty.ParseNumberVal(v.Text); err == nil {
			return number
		}
		return cty.DynamicVal
	case diff.List, diff.Object:
		return typedContainer(v, hint)
	}
	return cty.NullVal(hint)
}

func typedContainer(v diff.Value, hint cty.Type) cty.Value {
	list, attributes := make([]cty.Value, len(v.Items)), map[string]cty.Value{}
	fits := hint.IsCollectionType() && hint.IsMapType() == (v.Kind == diff.Object)
	for i, item := range v.Items {
		list[i] = typed(item, hintFor(hint, i, item.Key))
		attributes[item.Key] = list[i]
		isTyped := list[i].IsWhollyKnown() || !hint.HasDynamicTypes()
		fits = fits && isTyped && list[i].Type().Equals(hint.ElementType())
	}
	switch {
	case !fits && v.Kind == diff.Object:
		return cty.ObjectVal(attributes)
	case !fits:
		return cty.TupleVal(list)
	case len(list) == 0 && hint.IsMapType():
		return cty.MapValEmpty(hint.ElementType())
	case len(list) == 0 && hint.IsSetType():
		return cty.SetValEmpty(hint.ElementType())
	case len(list) == 0:
		return cty.ListValEmpty(hint.ElementType())
	case hint.IsMapType():
		return cty.MapVal(attributes)
	case hint.IsSetType():
		return cty.SetVal(list)
	}
	return cty.ListVal(list)
}

func hintFor(container cty.Type, index int, key string) cty.Type {
	switch {
	case container.IsCollectionType():
		return container.ElementType()
	case container.IsObjectType() && container.HasAttribute(key):
		return container.AttributeType(key)
	case container.IsTupleType() && index < container.Length():
		return container.TupleElementType(index)
	}
	return cty.DynamicPseudoType
}

// encode writes a value and its type as a state does, with null for what is unknown.
func encode(value cty.Value) (text, typ []byte, err error) {
	value = cty.UnknownAsNull(value)
	text, valueErr := ctyjson.Marshal(value, value.Type())
	typ, typeErr := ctyjson.MarshalType(value.Type())
	return text, typ, errors.Join(valueErr, typeErr)
}

// overlay returns an expression for a value. In base it has the same type and known parts, and null for the rest.
func overlay(value cty.Value, base string) string {
	typ := value.Type()
	switch {
	case value.IsWhollyKnown():
		return base
	case typ == cty.DynamicPseudoType:
		return unknown
	case !value.IsKnown(), typ.IsSetType() && !typ.ElementType().IsPrimitiveType(): // its elements have no keys
		return unknownElement("[" + base + "]")
	case typ.IsSetType():
		missing := len(slices.DeleteFunc(value.AsValueSlice(), cty.Value.IsKnown))
		const set = "toset(concat([for item in %s : item if item != null], [%s]))"
		return fmt.Sprintf(set, base, strings.Repeat(unknownElement(base)+",", missing))
	}
	text := container(value, func(key string, item cty.Value) string { return overlay(item, base+"["+key+"]") })
	return convertedTo(typ, text)
}

// unknownElement is an expression for an unknown value that has the type of a sequence's elements.
func unknownElement(sequence string) string { return "tolist(" + sequence + ")[length(uuid())]" }

// convertedTo gives an expression for a tuple or an object the kind of collection that a type has, if any.
func convertedTo(typ cty.Type, text string) string {
	switch {
	case typ.IsSetType():
		return "toset(" + text + ")"
	case typ.IsListType():
		return "tolist(" + text + ")"
	case typ.IsMapType():
		return "tomap(" + text + ")"
	}
	return text
}

// unknownOf is an expression for an unknown value, which has the type if that is primitive.
func unknownOf(typ cty.Type) string {
	if typ.IsPrimitiveType() {
		return "to" + typ.FriendlyName() + "(" + unknown + ")"
	}
	return unknown
}

// literal returns an expression for a value, on one line.
func literal(value cty.Value, unknownPart func(cty.Type) string) string {
	typ := value.Type()
	switch {
	case !value.IsKnown():
		return unknownPart(typ)
	case value.IsNull() || typ.IsPrimitiveType():
		return string(hclwrite.TokensForValue(value).Bytes())
	}
	text := container(value, func(_ string, item cty.Value) string { return literal(item, unknownPart) })
	isSimple := typ.IsCollectionType() && typ.ElementType().IsPrimitiveType() && value.IsWhollyKnown()
	if isSimple || typ.IsSetType() {
		return convertedTo(typ, text)
	}
	return text
}

// container writes an object or a tuple. The key that it passes on is an expression.
func container(value cty.Value, write func(key string, item cty.Value) string) string {
	var items []string
	if value.Type().IsObjectType() || value.Type().IsMapType() {
		attributes := value.AsValueMap()
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			items = append(items, quote(name)+" = "+write(quote(name), attributes[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	for i, item := range value.AsValueSlice() {
		items = append(items, write(fmt.Sprint(i), item))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
