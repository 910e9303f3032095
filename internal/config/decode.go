package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

const (
	maxErrors = 10
	maxNodes  = 1_000_000 // after anchors are expanded
	maxMerges = 100       // of << within <<
)

// A field is a key of the file, as its struct tags describe it.
type field struct {
	key, doc, check string
	required        bool
	index           []int
	typ             reflect.Type
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if key, options, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields = append(fields, field{key, f.Tag.Get("doc"), f.Tag.Get("check"), options != "omitempty", f.Index, f.Type})
		}
	}
	return fields
}

// decoder fills a Config from YAML nodes. The library's own decoder cannot say where a checked value stands,
// and passes over empty values, which in a gate are a mistake.
type decoder struct {
	errs  []error
	nodes int
}

func (d *decoder) fail(at *yaml.Node, format string, args ...any) {
	if len(d.errs) < maxErrors {
		d.errs = append(d.errs, &Error{File, at.Line, at.Column, fmt.Sprintf(format, args...)})
	}
}

// resolve follows an alias, and returns nil once the file has expanded past the limit.
func (d *decoder) resolve(node *yaml.Node) *yaml.Node {
	if d.nodes++; d.nodes == maxNodes {
		d.fail(node, "anchors expand to more than %d values; describe similar layers with one pattern", maxNodes)
	}
	switch {
	case d.nodes >= maxNodes:
		return nil
	case node.Kind == yaml.AliasNode:
		return node.Alias
	}
	return node
}

func (d *decoder) decode(node *yaml.Node, out reflect.Value, f field) {
	if node = d.resolve(node); node == nil {
		return
	}
	switch {
	case isNull(node):
		d.fail(node, "`%s` has no value; give it one or remove it", f.key)
	case out.Kind() == reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.decode(node, out.Elem(), f)
	case out.Kind() == reflect.Slice:
		d.list(node, out, f)
	case out.Kind() != reflect.Struct && out.Kind() != reflect.Map:
		d.scalar(node, out, f)
	case node.Kind != yaml.MappingNode:
		d.fail(node, "`%s` needs `key: value` lines here%s", f.key, example(out.Type(), node))
	case out.Kind() == reflect.Map:
		d.table(node, out)
	default:
		d.object(node, out, f)
	}
}

func example(t reflect.Type, node *yaml.Node) string {
	if t.Kind() != reflect.Struct || node.Kind != yaml.ScalarNode || !fieldsOf(t)[0].required {
		return ""
	}
	return fmt.Sprintf(", such as `%s: %s`", fieldsOf(t)[0].key, node.Value)
}

func (d *decoder) list(node *yaml.Node, out reflect.Value, f field) {
	if node.Kind != yaml.SequenceNode {
		d.fail(node, "`%s` needs a list here; start each item with `- `, or put them in [ ]", f.key)
		return
	}
	out.Set(reflect.MakeSlice(out.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.decode(item, out.Index(i), f)
	}
}

func (d *decoder) table(node *yaml.Node, out reflect.Value) {
	table := map[string]string{}
	for _, pair := range d.pairs(node, 0) {
		if !settingName.MatchString(pair.key.Value) {
			d.fail(pair.key, "%q is not a name that Terraform accepts", pair.key.Value)
		}
		var value string
		d.decode(pair.value, reflect.ValueOf(&value).Elem(), field{key: pair.key.Value})
		table[pair.key.Value] = value
	}
	out.Set(reflect.ValueOf(table))
}

func (d *decoder) object(node *yaml.Node, out reflect.Value, parent field) {
	fields, before := fieldsOf(out.Type()), len(d.errs)
	var keys, given []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, pair := range d.pairs(node, 0) {
		key := pair.key.Value
		if i := slices.Index(keys, key); i >= 0 {
			given = append(given, key)
			d.decode(pair.value, out.FieldByIndex(fields[i].index), fields[i])
		} else if parent.key != File || !strings.HasPrefix(key, anchorPrefix) {
			d.fail(pair.key, "unknown key %q; %s", key, suggest(key, keys))
		}
	}
	for _, f := range fields {
		if f.required && !slices.Contains(given, f.key) && len(d.errs) == before {
			d.fail(node, "`%s` needs `%s` here", parent.key, f.key)
		}
	}
	if whole, ok := out.Interface().(interface{ Validate() error }); ok && len(d.errs) == before {
		if err := whole.Validate(); err != nil {
			d.fail(node, "%v", err)
		}
	}
}

// anchorPrefix starts top-level keys that only hold YAML anchors.
const anchorPrefix = "x-"

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own entries, then those that << merges in and that it does not set itself.
func (d *decoder) pairs(node *yaml.Node, depth int) (pairs []pair) {
	if node = d.resolve(node); node == nil {
		return nil
	}
	if node.Kind != yaml.MappingNode || depth > maxMerges {
		d.fail(node, "<< needs `key: value` lines that do not merge themselves")
		return nil
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for entry := range slices.Chunk(node.Content, 2) {
		d.resolve(entry[0])
		switch key, value := entry[0], entry[1]; {
		case key.Value == "<<" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Value == "<<":
			merged = append(merged, value)
		case lines[key.Value] != 0:
			d.fail(key, "%q is already set on line %d; keep one", key.Value, lines[key.Value])
		default:
			lines[key.Value] = key.Line
			pairs = append(pairs, pair{key, value})
		}
	}
	for _, source := range merged {
		for _, inherited := range d.pairs(source, depth+1) {
			if lines[inherited.key.Value] == 0 {
				lines[inherited.key.Value] = inherited.key.Line
				pairs = append(pairs, inherited)
			}
		}
	}
	return pairs
}

var durationType = reflect.TypeFor[time.Duration]()

func (d *decoder) scalar(node *yaml.Node, out reflect.Value, f field) {
	if node.Kind != yaml.ScalarNode {
		d.fail(node, "`%s` needs a single value here; put quotes around one that starts with { or [", f.key)
		return
	}
	if want, ok := setScalar(node, out, checks[f.check]); !ok {
		d.fail(node, "`%s`: %q is not %s", f.key, node.Value, want)
	}
}

func setScalar(node *yaml.Node, out reflect.Value, rule check) (want string, ok bool) {
	switch {
	case out.Type() == durationType:
		duration, ok := parseDuration(node.Value)
		out.SetInt(int64(duration))
		return "a duration such as 30m, 12h or 7d", ok
	case out.Kind() == reflect.Int:
		number, err := strconv.ParseUint(node.Value, 10, 16)
		out.SetInt(int64(number))
		return "a whole number from 0 to 65535", err == nil
	case out.Kind() == reflect.Bool:
		return "true or false", node.Decode(out.Addr().Interface()) == nil
	}
	out.SetString(node.Value)
	return rule.want, rule.allows(node.Value)
}

func parseDuration(text string) (time.Duration, bool) {
	hours, isDays := strings.CutSuffix(text, "d")
	if isDays {
		days, err := time.ParseDuration(hours + "h")
		return 24 * days, err == nil && durationShape.MatchString(text)
	}
	duration, err := time.ParseDuration(text)
	return duration, err == nil && durationShape.MatchString(text)
}
