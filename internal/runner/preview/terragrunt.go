package preview

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/summarizer/diff"
)

// A Marker stands for unknown values in Terragrunt, which has none. The configuration is rendered with each of two,
// and whatever comes out differently is unknown, however it was derived.
type Marker struct {
	text    string
	number  int
	truth   bool
	entries int // of a list or a set
}

// The markers. One sorts first and the other last, since an unknown value may take any place in a set. The tool is
// given the first, and may parse its text as an expression.
var (
	FirstMarker  = Marker{text: "0000000", number: 1, truth: true, entries: 1}
	SecondMarker = Marker{text: "zz0unknown0until0applied", number: 1_000_000, entries: 2}
)

// standIn returns an expression of a type. Each is another, or a set would take them all for one. A map gets a text,
// since a made-up key would make its uses look like mistakes.
func (m *Marker) standIn(typ cty.Type) string {
	m.number++
	var items []string
	switch {
	case typ == cty.Bool:
		return fmt.Sprint(m.truth)
	case typ == cty.Number:
		return fmt.Sprint(m.number)
	case typ.IsObjectType():
		for _, name := range slices.Sorted(maps.Keys(typ.AttributeTypes())) {
			items = append(items, quote(name)+" = "+m.standIn(typ.AttributeType(name)))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case typ.IsTupleType():
		for _, element := range typ.TupleElementTypes() {
			items = append(items, m.standIn(element))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case typ.IsListType(), typ.IsSetType():
		for range m.entries {
			items = append(items, m.standIn(typ.ElementType()))
		}
		return convertedTo(typ, "["+strings.Join(items, ", ")+"]")
	}
	return quote(fmt.Sprint(m.text, m.number))
}

// HasUnknown reports whether an upstream has outputs that are not wholly known.
func HasUnknown(upstreams []Upstream) bool {
	return slices.ContainsFunc(upstreams, func(u Upstream) bool { return !u.values().IsWhollyKnown() })
}

// Dependencies returns what makes Terragrunt's dependency blocks give the planned outputs.
func Dependencies(fsys fs.FS, upstreams []Upstream, marker Marker) ([]Edit, error) {
	sources, given := map[string]*source{}, map[string]string{}
	for _, upstream := range upstreams {
		// Merged blocks have their lists joined, so only the last of a name gets the outputs.
		for _, site := range slices.Backward(upstream.Sites) {
			if site.Type != dependency {
				continue
			}
			if other := given[site.Name]; other != "" && other != upstream.Unit {
				return nil, fmt.Errorf("dependency %q stands for several units", site.Name)
			}
			settings := "skip_outputs = true\n"
			if given[site.Name] == "" {
				settings += "mock_outputs = " + literal(upstream.values(), marker.standIn) + "\n"
			}
			given[site.Name] = upstream.Unit
			if sources[site.File] == nil {
				var err error
				if sources[site.File], err = readSource(fsys, site.File); err != nil {
					return nil, err
				}
			}
			if err := sources[site.File].setDependency(site.Name, settings); err != nil {
				return nil, err
			}
		}
	}
	return edited(slices.Collect(maps.Values(sources))), nil
}

// setDependency moves a dependency block to the end of its file, with other settings for its outputs.
func (s *source) setDependency(name, settings string) error {
	var block string
	err := s.take(func(found *hcl.Block) {
		for argument, attribute := range attributesOf(found) {
			if argument != "skip_outputs" && !strings.HasPrefix(argument, "mock_outputs") {
				block += argument + " = " + s.native(attribute) + "\n"
			}
		}
	}, dependency, name)
	if err == nil && (block == "" || s.isJSON()) {
		err = fmt.Errorf("%s has no block for dependency %q in the native syntax", s.name, name)
	}
	end := hcl.Pos{Byte: len(s.text)}
	text := fmt.Sprintf("\ndependency %s {\n%s%s}\n", quote(name), block, settings)
	return errors.Join(err, s.splice([]splice{{hcl.Range{Start: end, End: end}, text}}))
}

// UnknownInputs compares what Terragrunt rendered with each marker, and returns the inputs that have unknown parts.
// It fails if anything else that the tool is given depends on an unknown value.
func UnknownInputs(first, second []byte) (map[string]cty.Value, error) {
	var a, b diff.Value
	if err := errors.Join(json.Unmarshal(first, &a), json.Unmarshal(second, &b)); err != nil {
		return nil, err
	}
	for _, section := range a.Items {
		isPassedOn := !slices.Contains([]string{"inputs", "locals", dependency}, section.Key)
		if isPassedOn && !section.Equal(b.Get(section.Key)) {
			return nil, fmt.Errorf("its %s settings use a value that is known only after apply", section.Key)
		}
	}
	inputs := map[string]cty.Value{}
	diff.Zip(a.Get("inputs"), b.Get("inputs"), func(name string, x, y diff.Value) {
		if !x.Equal(y) {
			inputs[name] = typed(common(x, y), cty.DynamicPseudoType)
		}
	})
	return inputs, nil
}

// common returns what two values share, and is unknown elsewhere.
func common(a, b diff.Value) diff.Value {
	sameKeys := slices.EqualFunc(a.Items, b.Items, func(x, y diff.Value) bool { return x.Key == y.Key })
	if a.Kind != b.Kind || a.Text != b.Text || !sameKeys {
		return diff.Value{Kind: diff.Unknown, Key: a.Key}
	}
	a.Items = slices.Clone(a.Items)
	for i := range a.Items {
		a.Items[i] = common(a.Items[i], b.Items[i])
	}
	return a
}

// giveVariables points the uses of variables at local values, and lets the variables themselves take any text.
func (m *module) giveVariables(values map[string]cty.Value) error {
	locals := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var settings hcl.Attributes
		gather := func(block *hcl.Block) {
			earlier := settings
			settings = hcl.Attributes{}
			maps.Copy(settings, earlier)
			maps.Copy(settings, attributesOf(block))
		}
		for _, s := range m.sources {
			if err := s.take(gather, "variable", name); err != nil {
				return err
			}
		}
		if settings != nil {
			locals["var."+name] = "local." + Prefix + name
			m.add("variable %q {}\nlocals {\n%s%s = %s\n}", name, Prefix, name, variable(values[name], settings))
		}
	}
	return m.redirect(locals)
}

// variable returns an expression for what a variable with these settings makes of a value.
func variable(value cty.Value, settings hcl.Attributes) string {
	if settings["type"] == nil { // it takes the text of the environment variable as it is
		value = cty.DynamicVal
	} else if typ, defaults, faults := typeexpr.TypeConstraintWithDefaults(settings["type"].Expr); !faults.HasErrors() {
		if defaults != nil {
			value = defaults.Apply(value)
		}
		if converted, err := convert.Convert(value, typ); err == nil { // otherwise its uses fail
			value = converted
		}
	}
	text := literal(value, unknownOf)
	if sensitive := settings["sensitive"]; sensitive != nil {
		if constant, ok := sensitive.Expr.(*hclsyntax.LiteralValueExpr); !ok || !constant.Val.RawEquals(cty.False) {
			return "sensitive(" + text + ")"
		}
	}
	return text
}
