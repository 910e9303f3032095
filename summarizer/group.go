package summarizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// A kind is what the entries of a group must agree on, apart from their attributes.
type kind struct {
	section                   section
	action                    plan.Action
	note, from, risks, forced string
	renamed, imported         bool
}

func (e entry) kind() kind {
	k := kind{section: e.section, action: e.action, note: e.note, from: e.from}
	if len(e.risks) > 0 {
		for _, f := range e.risks {
			k.risks += string(f.Kind) + f.Holds + f.Reason + "\n"
		}
		k.forced, k.renamed = strings.Join(e.change.ForcedBy, "\n"), e.change.RenamedTo != ""
		k.imported = len(e.importers) > 0
	}
	return k
}

func (e *unitIndex) groupChanges(r *Report, entries []entry, compared *comparison) {
	sections := map[section]*[]Group{
		inRisks: &r.Risks, inChanges: &r.Changes, inCreates: &r.Creates, inBookkeeping: &r.Bookkeeping,
		inOutputs: &r.Outputs, inReverts: &r.Reverts, inNoise: &r.Noise, inOutside: &r.Outside,
	}
	for _, members := range mergeEqualGroups(groupByAttributes(entries)) {
		list := sections[members[0].section]
		*list = append(*list, e.group(members, compared))
	}
	for _, list := range sections {
		slices.SortStableFunc(*list, e.byImportance)
	}
	r.Risks = causesFirst(r.Risks)
}

// causesFirst moves each replacement above those that it forces.
func causesFirst(groups []Group) []Group {
	type resource struct {
		unit    *unit
		address string
	}
	groupOf := map[resource]int{}
	for i, g := range groups {
		for _, m := range g.members {
			groupOf[resource{m.unit, m.change.Address}] = i
		}
	}
	var ordered []Group
	placed := make([]bool, len(groups))
	var place func(i int)
	place = func(i int) {
		if placed[i] {
			return
		}
		placed[i] = true
		for _, m := range groups[i].members {
			if cause, ok := groupOf[resource{m.unit, m.change.CausedBy}]; ok {
				place(cause)
			}
		}
		ordered = append(ordered, groups[i])
	}
	for i := range groups {
		place(i)
	}
	return ordered
}

// groupByAttributes groups entries by action and by which attributes change. An attribute whose new value is unknown
// counts only if another resource of the same type has a known value for it.
func groupByAttributes(entries []entry) [][]*entry {
	type attributeOf struct {
		typ, attribute string
		action         plan.Action
	}
	known := map[attributeOf]bool{}
	for _, e := range entries {
		for _, line := range e.lines {
			if !line.Unknown() {
				known[attributeOf{e.change.Type, line.Attribute(), e.action}] = true
			}
		}
	}
	type key struct {
		kind
		typ, address, attributes string
	}
	var groups buckets[key, *entry]
	var names []string
	for i := range entries {
		e := &entries[i]
		k := key{kind: e.kind(), typ: e.change.Type, address: e.address}
		if e.section == inChanges || e.section == inNoise || e.section == inReverts && e.action == plan.Update {
			k.address = ""
		}
		// One resource of a module is one create or one risk, whatever each environment sets on it.
		if e.section != inCreates && e.section != inOutputs && e.action != plan.Delete && !e.action.Replaces() {
			names = names[:0]
			for _, line := range e.lines {
				if !line.Unknown() || known[attributeOf{e.change.Type, line.Attribute(), e.action}] {
					names = append(names, line.Attribute())
				}
			}
			k.attributes = strings.Join(sortedSet(names), "\n")
		}
		groups.add(k, e)
	}
	return groups.values
}

// mergeEqualGroups joins groups at different addresses that say the same: a tag put on every type of
// resource, several resources destroyed for one reason in the same units, or the grants of a new layer.
func mergeEqualGroups(groups [][]*entry) [][]*entry {
	type key struct {
		kind
		typ, lines, units string
		alone             int
	}
	var merged buckets[key, *entry]
	for i, members := range groups {
		first := members[0]
		k := key{kind: first.kind(), lines: knownLines(first.lines)}
		differs := func(e *entry) bool { return knownLines(e.lines) != k.lines }
		switch {
		case first.section == inRisks && first.action == plan.Delete, first.section == inBookkeeping,
			first.section == inRisks && first.risks[0].Ordinary() && first.unit.Plan.NewState:
			k.lines, k.units = "", unitsKey(members)
		case first.section == inOutputs, k.lines == "" && first.section != inRisks, slices.ContainsFunc(members[1:], differs):
			k = key{alone: i + 1}
		case len(first.risks) > 0 || first.section == inCreates:
			k.typ, k.units = first.change.Type, unitsKey(members)
		}
		merged.add(k, members...)
	}
	return merged.values
}

func knownLines(lines []diff.Line) string {
	var key strings.Builder
	for _, line := range lines {
		if !line.Unknown() {
			writeLine(&key, line)
		}
	}
	return key.String()
}

func writeLine(key *strings.Builder, line diff.Line) {
	for _, part := range []string{line.Path, line.Before, line.After, string(line.Drift)} {
		key.WriteString(part)
		key.WriteByte(0)
	}
	if line.Forces {
		key.WriteByte(1)
	}
}

func unitsKey(members []*entry) string {
	var orders []int
	for _, e := range members {
		orders = append(orders, e.unit.order)
	}
	return fmt.Sprint(sortedSet(orders))
}

func (e *unitIndex) group(members []*entry, compared *comparison) Group {
	first := members[0]
	g := Group{
		Action: first.action, Count: len(members), Risks: first.risks, Note: first.note, Applied: true, members: members,
	}
	units := make([]*unit, len(members))
	for i, m := range members {
		units[i] = m.unit
		g.Applied = g.Applied && m.unit.Status == Applied
		g.Previewed = g.Previewed || m.unit.Status == Previewed
		g.Omitted = g.Omitted || m.change.Omitted > 0 && len(m.lines) > 0
		g.Blanks += m.blanks
		if m.change.CausedBy != "" && m.section == inRisks {
			g.CausedBy = append(g.CausedBy, plan.WithoutKeys(m.change.CausedBy, ""))
		}
		switch {
		case m.section == inRisks && len(m.importers) > 0:
			g.Releases = append(g.Releases, m.release())
			for _, u := range m.importers {
				g.ImportedBy = append(g.ImportedBy, u.ID)
			}
		case m.section == inOutputs:
			g.ReadBy = append(g.ReadBy, e.readersOf(m.unit, m.change.Name)...)
		case m.section == inRisks && m.change.RenamedTo != "":
			g.Renames = append(g.Renames, Rename{m.change.Address, m.change.RenamedTo})
		}
	}
	g.Scope, g.ReadBy = e.scope(units), sortedSet(g.ReadBy)
	g.CausedBy, g.ImportedBy, g.Releases = sortedSet(g.CausedBy), sortedSet(g.ImportedBy), slices.Compact(g.Releases)
	byAddress := func(a, b Rename) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) }
	slices.SortFunc(g.Renames, byAddress)
	g.Renames = slices.Compact(g.Renames)
	g.Addresses = addresses(members, len(first.risks) > 0, func(e *entry) string { return e.change.Address })
	g.Attributes, g.AfterApply = attributes(members)
	if first.from != "" {
		g.From = addresses(members, false, func(e *entry) string { return e.change.MovedFrom })[0]
	}
	if first.section == inRisks {
		g.ForcedBy, g.NotIn = first.change.ForcedBy, e.names(compared.lacking(members))
	}
	return g
}

// addresses lists each resource once: by its own address if it has one instance, and otherwise with [*].
// With exact set, a few instances are named too, since it matters which ones are destroyed.
func addresses(members []*entry, exact bool, address func(*entry) string) []string {
	var byResource buckets[string, string]
	seen := map[string]bool{}
	for _, m := range members {
		if a := address(m); !seen[a] {
			seen[a] = true
			byResource.add(m.address, a)
		}
	}
	var all []string
	for _, instances := range byResource.all {
		if len(instances) == 1 || exact && len(seen) <= 3 {
			all = append(all, instances...)
		} else {
			longest := slices.MaxFunc(instances, func(a, b string) int { return len(a) - len(b) })
			all = append(all, plan.WithoutKeys(longest, "[*]"))
		}
	}
	return all
}

// byImportance orders risks by gravity and then by latest environment, and other groups by how many units they touch.
func (e *unitIndex) byImportance(a, b Group) int {
	if len(a.Risks) == 0 {
		return cmp.Or(
			bookkeepingRank(a)-bookkeepingRank(b),
			len(b.ReadBy)-len(a.ReadBy),
			len(b.Scope.Units)-len(a.Scope.Units),
			b.Count-a.Count,
		)
	}
	latest := func(g Group) int {
		if n := len(g.Scope.Environments); n > 0 {
			return e.rank[g.Scope.Environments[n-1]]
		}
		return -1
	}
	return cmp.Or(
		a.Risks[0].Rank()-b.Risks[0].Rank(),
		len(b.Risks)-len(a.Risks),
		min(len(a.CausedBy), 1)-min(len(b.CausedBy), 1),
		latest(b)-latest(a),
		len(b.NotIn)-len(a.NotIn),
		b.Count-a.Count,
	)
}

func bookkeepingRank(g Group) int {
	switch g.Action {
	case plan.Invoke, plan.Forget, plan.ForgetCreate, plan.CreateForget:
		return 0
	case plan.Keep:
		return 2
	case plan.ReadLater:
		return 3
	}
	return 1
}

// inventory counts creates by module and type, largest first.
func (e *unitIndex) inventory() []Tally {
	counts := map[string]map[string]int{}
	for _, u := range e.units {
		if u.Plan == nil {
			continue
		}
		for i := range u.Plan.Changes {
			if c := &u.Plan.Changes[i]; c.Action.Creates() && c.Counts().Create > 0 {
				module := plan.WithoutKeys(c.Module, "[*]")
				if counts[module] == nil {
					counts[module] = map[string]int{}
				}
				counts[module][c.Type]++
			}
		}
	}
	var all []Tally
	for module, types := range counts {
		t := Tally{Module: module}
		for typ, n := range types {
			t.Types, t.Count = append(t.Types, TypeCount{typ, n}), t.Count+n
		}
		slices.SortFunc(t.Types, func(a, b TypeCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Type, b.Type)) })
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b Tally) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Module, b.Module)) })
	return all
}
