package eval

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"go.yaml.in/yaml/v4"
)

// exactFunctions need all their arguments to be known.
var exactFunctions = map[string]function.Function{
	"contains": stdlib.ContainsFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc, "range": stdlib.RangeFunc,
	"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "slice": stdlib.SliceFunc, "split": stdlib.SplitFunc,
	"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "zipmap": stdlib.ZipmapFunc,
	"reverse": stdlib.ReverseListFunc, "csvdecode": stdlib.CSVDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
}

// textFunctions work on the known parts of their first argument.
var textFunctions = map[string]func(string) string{
	"lower": strings.ToLower, "upper": strings.ToUpper, "trimspace": strings.TrimSpace,
	"chomp":    func(s string) string { return strings.TrimRight(s, "\r\n") },
	"basename": func(s string) string { return fromLastHole(path.Base(s)) },
	"dirname": func(s string) string {
		if base := path.Base(s); !Exact(base) {
			return strings.TrimSuffix(s, base) + Hole
		} else if strings.HasPrefix(s, "./") && path.Dir(s) != "." {
			return "./" + path.Dir(s)
		}
		return path.Dir(s)
	},
}

// fromLastHole drops what stands before a name's last hole, since the hole may hold a slash.
func fromLastHole(name string) string { return name[max(strings.LastIndex(name, Hole), 0):] }

// Call applies one of Terraform's pure functions. Any other gives Unknown.
func Call(name string, args ...Value) Value {
	if len(args) == 0 {
		return Unknown
	}
	if f, ok := exactFunctions[name]; ok {
		return callExact(f, args)
	}
	if f, ok := textFunctions[name]; ok {
		return MapText(args[0], func(s string) Value { return Text(f(s)) })
	}
	switch name {
	case "tostring", "tomap", "sensitive", "nonsensitive", "pathexpand":
		return args[0]
	case "try":
		return first(args, func(Value) bool { return false })
	case "coalesce", "coalescelist":
		return first(args, isEmpty)
	case "merge":
		return merge(args)
	case "concat", "setunion":
		return gather(args, name == "setunion")
	case "format":
		return format(args)
	case "jsondecode":
		return decode(args[0], json.Unmarshal)
	case "yamldecode":
		return decode(args[0], yaml.Unmarshal)
	}
	return callOnCollection(name, args)
}

func callOnCollection(name string, args []Value) Value {
	switch subject := args[0]; {
	case name == "toset":
		return gather(args[:1], true)
	case name == "tolist":
		return gather(args[:1], false)
	case name == "values", name == "keys":
		return project(subject, name == "keys")
	case name == "flatten":
		flat := List()
		flatten(flat, subject, 0)
		return flat
	case name == "compact", name == "distinct", name == "sort", name == "setsubtract":
		return tidy(name, args)
	case name == "one":
		return Either(Get(subject, Unknown), Null)
	case name == "length":
		if elements, exact := Elements(subject); exact {
			return Constant{cty.NumberIntVal(int64(len(elements)))}
		}
	case len(args) < 2:
	case name == "lookup":
		return lookup(subject, args[1], Either(args[2:]...))
	case name == "element":
		return first([]Value{Get(subject, args[1]), Get(subject, Unknown)}, isNothing)
	case name == "join":
		return join(args)
	default:
		return callOnText(name, args)
	}
	return Unknown
}

func callOnText(name string, args []Value) Value {
	operand := String(args[1])
	if !Exact(operand) {
		return Unknown
	}
	return MapText(args[0], func(s string) Value {
		switch {
		case name == "trimprefix" && strings.HasPrefix(s, operand):
			return Text(s[len(operand):])
		case name == "trimsuffix" && strings.HasSuffix(s, operand):
			return Text(s[:len(s)-len(operand)])
		case name == "trimprefix", name == "trimsuffix":
			return Text(widenHoles(s, operand))
		case name == "replace" && len(args) == 3:
			return replace(s, operand, String(args[2]))
		case !Exact(s):
		case name == "startswith":
			return Constant{cty.BoolVal(strings.HasPrefix(s, operand))}
		case name == "endswith":
			return Constant{cty.BoolVal(strings.HasSuffix(s, operand))}
		case name == "strcontains":
			return Constant{cty.BoolVal(strings.Contains(s, operand))}
		}
		return Unknown
	})
}

// MapText applies f to each string that v may be.
func MapText(v Value, f func(string) Value) Value {
	var results []Value
	for _, text := range Texts(v) {
		results = append(results, f(text))
	}
	return Either(results...)
}

func callExact(f function.Function, args []Value) Value {
	params, converted := f.Params(), make([]cty.Value, len(args))
	for i, arg := range args {
		if isNothing(arg) {
			return Nothing
		}
		param := f.VarParam()
		if i < len(params) {
			param = &params[i]
		}
		budget := maxText
		value, ok := toCty(arg, &budget)
		if budget <= 0 {
			return Overflow
		}
		if !ok || param == nil {
			return Unknown
		}
		var err error
		if converted[i], err = convert.Convert(value, param.Type); err != nil {
			return Unknown
		}
	}
	result, err := f.Call(converted)
	if err != nil {
		return Unknown
	}
	return FromCty(result)
}

// first returns the first argument that is sure to be usable, or any before it that may be.
func first(args []Value, unusable func(Value) bool) Value {
	var possible []Value
	for _, arg := range args {
		possible = append(possible, slices.DeleteFunc(slices.Clone(Choices(arg)), unusable)...)
		if text, isText := arg.(Text); len(Choices(arg)) == 1 && !unusable(arg) && (!isText || Exact(string(text))) {
			break
		}
	}
	return Either(possible...)
}

func isEmpty(v Value) bool {
	list, isList := v.(*Collection)
	text, isText := v.(Text)
	return isNull(v) || isList && !list.Map && len(list.Items) == 0 || isText && text == ""
}

func merge(args []Value) Value {
	var merged mapBuilder
	for _, arg := range args {
		elements, exact := Elements(arg)
		for _, element := range elements {
			merged.set(element.Key, element.Value, exact)
		}
	}
	return merged.build()
}

func gather(args []Value, set bool) Value {
	all := &Collection{Set: set}
	for _, arg := range args {
		elements, exact := Elements(arg)
		all.Loose = all.Loose || !exact
		for _, element := range elements {
			all.Items = append(all.Items, element.Value)
		}
		if len(all.Items) > maxItems || slices.Contains(all.Items, Overflow) {
			return Overflow
		}
	}
	if !set {
		return all
	}
	if sorted, ok := Call("sort", Call("distinct", all)).(*Collection); ok {
		all.Items, all.Loose = sorted.Items, sorted.Loose
	}
	return all
}

func project(v Value, keys bool) Value {
	elements, exact := Elements(v)
	list := &Collection{Loose: !exact}
	for _, element := range elements {
		if keys {
			element.Value = element.Key
		}
		list.Items = append(list.Items, element.Value)
	}
	return list
}

func flatten(into *Collection, v Value, depth int) {
	into.Loose = into.Loose || len(Choices(v)) != 1
	for _, choice := range Choices(v) {
		switch list, ok := choice.(*Collection); {
		case len(into.Items) > maxItems:
			return
		case depth > 12:
			into.Items, into.Loose = append(into.Items, Overflow), true
		case ok && !list.Map:
			into.Loose = into.Loose || list.Loose
			for _, item := range list.Items {
				flatten(into, item, depth+1)
			}
		default:
			into.Items, into.Loose = append(into.Items, choice), into.Loose || !Exact(String(choice))
		}
	}
}

// tidy drops or reorders a list's items. Where some are not plain strings, any of them may remain, anywhere.
func tidy(name string, args []Value) Value {
	list, ok := gather(args[:1], false).(*Collection)
	if !ok || list == Overflow {
		return Overflow
	}
	plain := func(v Value) bool { text, ok := v.(Text); return ok && Exact(string(text)) }
	if name == "setsubtract" || slices.ContainsFunc(list.Items, func(v Value) bool { return !plain(v) }) {
		list.Loose, list.Set = true, name == "setsubtract"
		return list
	}
	seen := map[Value]bool{}
	list.Items = slices.DeleteFunc(list.Items, func(v Value) bool {
		drop := name == "compact" && v == Text("") || name == "distinct" && seen[v]
		seen[v] = true
		return drop
	})
	if name == "sort" {
		slices.SortFunc(list.Items, func(a, b Value) int { return strings.Compare(string(a.(Text)), string(b.(Text))) })
	}
	return list
}

const maxJoined = 1000

func join(args []Value) Value {
	elements, exact := Elements(args[1])
	switch {
	case !exact || len(args) > 2:
		return Unknown
	case len(elements) > maxJoined:
		return Overflow
	}
	var parts []Value
	for i, element := range elements {
		if i > 0 {
			parts = append(parts, args[0])
		}
		parts = append(parts, element.Value)
	}
	return Concat(parts...)
}

var formatVerb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z%]`)

func format(args []Value) Value {
	return MapText(args[0], func(layout string) Value {
		var parts []Value
		rest, end := args[1:], 0
		for _, at := range formatVerb.FindAllStringIndex(layout, -1) {
			verb, value := layout[at[0]:at[1]], Unknown
			switch {
			case verb == "%%":
				value = Text("%")
			case len(rest) == 0 || strings.Contains(layout, "%["):
			case verb == "%s" || verb == "%d" || verb == "%v":
				value, rest = rest[0], rest[1:]
			default:
				rest = rest[1:]
			}
			parts, end = append(parts, Text(layout[end:at[0]]), value), at[1]
		}
		return Concat(append(parts, Text(layout[end:]))...)
	})
}

// widenHoles lets each hole swallow the neighbours that might form needle together with it.
func widenHoles(text, needle string) string {
	parts := strings.Split(text, Hole)
	for i := range len(parts) - 1 {
		parts[i], parts[i+1] = strings.TrimRight(parts[i], needle), strings.TrimLeft(parts[i+1], needle)
	}
	return strings.Join(parts, Hole)
}

func replace(text, old, replacement string) Value {
	if len(text)*len(replacement) > maxText {
		return Overflow
	}
	if len(old) < 2 || old[0] != '/' || old[len(old)-1] != '/' {
		return Text(strings.ReplaceAll(widenHoles(text, old), old, replacement))
	}
	pattern, err := regexp.Compile(old[1 : len(old)-1])
	if err != nil || !Exact(text) {
		return Unknown
	}
	return Text(pattern.ReplaceAllString(text, replacement))
}
