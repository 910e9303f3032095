package summarizer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// headline answers "is anything dangerous" and "what changes". It holds no user text but plain names of environments.
func (r *Report) headline(emptyTitle string) string {
	var parts []string
	if r.Planning > 0 {
		done, all := english.Number(len(r.Units)-r.Planning), english.Number(len(r.Units))
		parts = append(parts, fmt.Sprintf("Planning: %s of %s done", done, all))
	}
	parts = append(parts, r.emptyStateAlarm(), r.dataLoss(false), r.dataLoss(true))
	parts = append(parts, r.failureCounts()...)
	parts = slices.Concat(parts, alarms(r.Risks), r.outsideAlarms())
	if slices.ContainsFunc(r.Versions, func(b Bump) bool { return b.Major }) {
		parts = append(parts, "major version")
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if totals := r.totals(); totals != "" {
		parts = append(parts, totals)
	} else if len(parts) == 0 {
		parts = append(parts, r.noChanges(emptyTitle))
	}
	return capitalise(strings.Join(parts, " · "))
}

// alarms names the kinds of risk that the counts do not show.
func alarms(groups []Group) []string {
	var parts []string
	for _, alarm := range []struct {
		kind  risk.Kind
		words string
	}{{risk.Unknown, "unknown action"}, {risk.Access, "access widened"}, {risk.Protection, "protection switched off"}} {
		if slices.ContainsFunc(groups, func(g Group) bool { return g.has(alarm.kind) }) {
			parts = append(parts, alarm.words)
		}
	}
	return parts
}

func (g Group) has(kind risk.Kind) bool {
	return slices.ContainsFunc(g.Risks, func(f risk.Finding) bool { return f.Kind == kind })
}

func (r *Report) dataLoss(replaced bool) string {
	count := 0
	var nouns, environments []string
	for _, g := range r.Risks {
		if g.has(risk.Data) && g.Action.Replaces() == replaced {
			count += g.Count
			nouns, environments = append(nouns, g.Risks[0].Holds), append(environments, g.Scope.Environments...)
		}
	}
	if count == 0 {
		return ""
	}
	noun, verb := "data store", "destroyed"
	if nouns = sortedSet(nouns); len(nouns) == 1 && nouns[0] != "" {
		noun = nouns[0]
	}
	if replaced {
		verb = "replaced"
	}
	words := english.Plural(count, noun) + " " + verb
	environments = sortedSet(environments)
	if len(environments) == 1 && isPlain(environments[0]) && len(environments[0]) <= 40 {
		return words + " in " + environments[0]
	} else if len(environments) > 1 {
		return words + " in " + english.Plural(len(environments), "environment")
	}
	return words
}

func (r *Report) failureCounts() []string {
	units := map[RemarkKind][]string{}
	for _, f := range r.Failures {
		units[f.Kind] = append(units[f.Kind], f.Scope.Units...)
	}
	var parts []string
	for _, w := range []struct {
		kind       RemarkKind
		noun, verb string
	}{
		{RemarkApplyFailed, "apply", "failed"}, {RemarkInterrupted, "apply", "interrupted"},
		{RemarkPlanFailed, "plan", "failed"}, {RemarkPolicy, "plan", "against policy"},
	} {
		if n := len(sortedSet(units[w.kind])); n > 0 {
			parts = append(parts, english.Plural(n, w.noun)+" "+w.verb)
		}
	}
	return parts
}

// totals is like "1 destroy, 402 updates in 67 layers", and empty if nothing changes.
func (r *Report) totals() string {
	var parts, layers []string
	count := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, english.Plural(n, noun))
		}
	}
	c := r.Counts
	lost := func(replaced bool) int {
		return sum(r.Risks, func(g Group) bool { return g.has(risk.Data) && g.Action.Replaces() == replaced })
	}
	if c.Delete > lost(false) || c.Replace > lost(true) || c.Update+c.Create == 0 { // or else dataLoss has listed them
		count(c.Delete, "destroy")
		count(c.Replace, "replacement")
	}
	count(c.Update, "update")
	count(c.Create, "create")
	count(c.Import, "import")
	count(c.Move, "move")
	count(c.Forget, "forget")
	count(sum(r.Changes, func(g Group) bool { return g.Action == plan.Invoke }), "provider action")
	if len(parts) == 0 {
		count(sum(r.Outputs, every), "output change")
	}
	applied := true
	for _, u := range r.Units {
		if u.HasChanges {
			layers = append(layers, u.Layer)
		}
		applied = applied && (u.Status == Applied || u.Status == Planned && !u.HasChanges)
	}
	if len(layers) == 0 {
		return ""
	}
	words := strings.Join(parts, ", ")
	if words == "" {
		words = "changes"
		if slices.ContainsFunc(r.Remarks, func(remark Remark) bool { return remark.Kind == RemarkStateOnly }) {
			words = "state-only changes"
		}
	}
	if layers = sortedSet(layers); len(r.Layers) > 1 || len(layers) > 1 {
		words += " in " + english.Plural(len(layers), "layer")
	}
	if applied {
		return "Applied: " + words
	}
	return words + r.previewed()
}

// noChanges is the title of a report with no changes. It does not say "no changes" if some unit has no plan.
func (r *Report) noChanges(emptyTitle string) string {
	statuses := map[Status]int{}
	for _, u := range r.Units {
		statuses[u.Status]++
	}
	var parts []string
	for _, status := range []Status{Removed, Waiting, Validated, Skipped, Applying} {
		if n := statuses[status]; n > 0 {
			parts = append(parts, english.Plural(n, "unit")+" "+string(status))
		}
	}
	if len(parts) > 0 {
		return strings.Join(parts, " · ")
	}
	if emptyTitle != "" {
		return emptyTitle
	}
	if len(r.Units) > 1 {
		return "No changes in " + english.Plural(len(r.Units), "plan")
	}
	return "No changes"
}

func sum(groups []Group, counts func(Group) bool) int {
	n := 0
	for _, g := range groups {
		if counts(g) {
			n += g.Count
		}
	}
	return n
}
