package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	tfeOutputs = "tfe_outputs"
	dependency = "dependency"
)

// A reader is a data source of which some instances read an upstream.
//
// Those instances are taken from it, since their state may not exist yet. A second data source reads the planned
// outputs for them from a local state, so that types, sensitivity, defaults and depends_on work as they always do. A
// local value joins the two and adds what is unknown, and all references are pointed at that.
type reader struct {
	typ, name string
	matches   []match
	upstreams []Upstream
}

// A match says which instances read an upstream.
type match struct {
	upstream int
	where    map[string]string
}

// readersOf returns the data sources by their addresses.
func readersOf(upstreams []Upstream) map[string]*reader {
	readers := map[string]*reader{}
	for i, upstream := range upstreams {
		for _, site := range upstream.Sites {
			if site.Type == dependency {
				continue
			}
			address := "data." + site.Type + "." + site.Name
			r := cmp.Or(readers[address], &reader{typ: site.Type, name: site.Name, upstreams: upstreams})
			readers[address], r.matches = r, append(r.matches, match{i, site.Where})
		}
	}
	return readers
}

func (r *reader) local() string { return Prefix + r.typ + "_" + r.name }

// giveOutputs replaces the readers that the module has, and notes them as found.
func (m *module) giveOutputs(readers map[string]*reader, states []string, found map[string]bool) error {
	locals := map[string]string{}
	for address, r := range readers {
		locals[address] = "local." + r.local()
	}
	if err := m.redirect(locals); err != nil {
		return err
	}
	for _, address := range slices.Sorted(maps.Keys(readers)) {
		r, arguments := readers[address], map[string]string{}
		for _, s := range m.sources { // overrides come last
			gather := func(block *hcl.Block) { s.gatherArguments(block, arguments) }
			if err := s.take(gather, "data", r.typ, r.name); err != nil {
				return err
			}
		}
		if len(arguments) > 0 {
			found[address] = true
			r.write(m, arguments, states)
		}
	}
	return nil
}

func (s *source) gatherArguments(block *hcl.Block, arguments map[string]string) {
	for name, attribute := range attributesOf(block) {
		arguments[name] = s.native(attribute)
	}
	if body, ok := block.Body.(*hclsyntax.Body); ok {
		for _, lifecycle := range body.Blocks {
			if enabled := lifecycle.Body.Attributes["enabled"]; enabled != nil { // OpenTofu's
				arguments["enabled"] = s.native(enabled.AsHCLAttribute())
			}
		}
	}
}

// repetition returns how to loop over a block's instances, their key, and how to give all of them the block's shape.
func repetition(arguments map[string]string, all string) (loop, key, shaped string) {
	switch {
	case arguments["for_each"] != "":
		const each = "each in [for key, value in (%s\n) : { key = key, value = value }]"
		return fmt.Sprintf(each, arguments["for_each"]), "each.key", all
	case arguments["count"] != "":
		const count = "count in [for index in range(%s\n) : { index = index }]"
		return fmt.Sprintf(count, arguments["count"]), "count.index", "[for i in range(length(" + all + ")) : " + all + "[i]]"
	}
	// The function one would make the whole instance sensitive, if any part is.
	loop = fmt.Sprintf("_ in range((%s\n) ? 1 : 0)", cmp.Or(arguments["enabled"], "true"))
	return loop, "0", "merge({ 0 = null }, " + all + ")[0]"
}

func (r *reader) write(m *module, arguments map[string]string, states []string) {
	name := r.local()
	loop, key, shaped := repetition(arguments, "local."+name+"_all")
	var values, real, standIn string
	for _, argument := range slices.Sorted(maps.Keys(arguments)) {
		line := fmt.Sprintf("%s = %s\n", argument, arguments[argument])
		switch argument {
		case "for_each", "count", "enabled":
			continue
		case "provider", "depends_on":
		default:
			values += line
			line = fmt.Sprintf("%s = local.%s_arguments[each.key].%[1]s\n", argument, name)
		}
		if real += line; argument == "defaults" || argument == "depends_on" {
			standIn += line
		}
	}
	m.add("locals {")
	m.add("%s_arguments = { for %s : %s => {\n%s} }", name, loop, key, values)
	m.add("%s_from = { for key, a in local.%[1]s_arguments : key => %s }", name, r.choice())
	m.add("%s_all = merge(data.%s.%s, %s)", name, r.typ, r.name, r.standIns())
	m.add("%s = %s\n}", name, shaped)

	const instances = "for_each = { for key, from in local.%s_from : key => from if from %s 0 }\n"
	m.add("data %q %q {\n"+instances+"%s}", r.typ, r.name, name, "<", real)
	var paths []string
	for _, state := range states {
		paths = append(paths, quote(state))
	}
	m.add("data \"terraform_remote_state\" %q {\n"+instances+"%s", name, name, ">=", standIn)
	m.add("backend = \"local\"\nconfig = { path = [%s][each.value] }\n}", strings.Join(paths, ", "))
}

// choice is an expression for the upstream that an instance with the arguments a reads, or -1. The match with most to
// go by is tried first.
func (r *reader) choice() string {
	detail := func(m match) int { return len(strings.Join(slices.Collect(maps.Values(m.where)), "")) }
	slices.SortStableFunc(r.matches, func(a, b match) int { return detail(b) - detail(a) })
	var choice string
	for _, m := range r.matches {
		conditions := []string{"true"}
		for _, argument := range slices.Sorted(maps.Keys(m.where)) {
			value := "a." + argument
			if argument == "workspace" {
				value = `try(coalesce(a.workspace), "default")`
			} else if steps := strings.Split(argument, "."); len(steps) == 3 { // in an object, or in a list of one
				value = fmt.Sprintf("(a.%s.%s[*].%s)[0]", steps[0], steps[1], steps[2])
			}
			conditions = append(conditions, fmt.Sprintf("can(regex(%s, %s))", quote(m.where[argument]), value))
		}
		choice += fmt.Sprintf("%s ? %d : ", strings.Join(conditions, " && "), m.upstream)
	}
	return choice + "-1"
}

// standIns lists, for each upstream, an expression for the instances that read it.
func (r *reader) standIns() string {
	const instances = "{ for key, d in data.terraform_remote_state.%s : key => merge(d, local.%[1]s_arguments[key], %s) " +
		"if local.%[1]s_from[key] == %[3]d }"
	var all []string
	for i, upstream := range r.upstreams {
		if slices.ContainsFunc(r.matches, func(m match) bool { return m.upstream == i }) {
			all = append(all, fmt.Sprintf(instances, r.local(), r.attributes(upstream), i))
		}
	}
	return strings.Join(all, ", ")
}

// attributes is an expression for the attributes that hold an upstream's outputs, given the data source d.
func (r *reader) attributes(upstream Upstream) string {
	values := upstream.values()
	outputs := fmt.Sprintf("merge(d.outputs, %s)", overlay(values, "d.outputs"))
	if r.typ != tfeOutputs {
		return "{ outputs = " + outputs + " }"
	}
	var open []string
	for _, name := range slices.Sorted(maps.Keys(values.AsValueMap())) {
		if !upstream.Outputs[name].Sensitive {
			open = append(open, quote(name)+" = "+overlay(values.GetAttr(name), "d.outputs["+quote(name)+"]"))
		}
	}
	const attributes = "{ id = %s, values = sensitive(%s), nonsensitive_values = { %s } }"
	return fmt.Sprintf(attributes, unknown, outputs, strings.Join(open, ", "))
}
