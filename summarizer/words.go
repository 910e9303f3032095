package summarizer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// maxName is the most bytes shown of an address or a name.
const maxName = 200

func capitalise(words string) string {
	if words == "" || words[0] < 'a' || words[0] > 'z' {
		return words
	}
	return strings.ToUpper(words[:1]) + words[1:]
}

// enumerate is "a, b and c", or "a, b and 7 more" past the limit.
func enumerate(items []string, limit int, style func(string) string) string {
	var words []string
	for _, item := range items[:min(len(items), max(limit, 1))] {
		words = append(words, style(diff.Clip(item, maxName)))
	}
	if rest := len(items) - len(words); rest > 0 {
		words = append(words, english.Number(rest)+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// where describes a scope, such as "`billing` in **prod**" or "67 layers in **all 3 environments**".
func where(m markup, s Scope, names int) string {
	if s.Partial && len(s.Units) <= names {
		return enumerate(s.Units, names, m.code)
	}
	words := layerNames(m, s.Layers, names)
	if s.Partial {
		words = english.Plural(len(s.Units), "unit") + " of " + words
	}
	switch {
	case s.Everywhere && s.Partial:
	case s.Everywhere:
		words += " in " + m.bold("all "+english.Plural(len(s.Environments), "environment"))
	case len(s.Environments) > 0:
		words += " in " + m.bold(enumerate(s.Environments, 4, m.text))
	}
	return words
}

func layerNames(m markup, layers []string, limit int) string {
	if len(layers) > limit {
		return english.Plural(len(layers), "layer")
	}
	return enumerate(layers, limit, m.code)
}

var participles = map[plan.Action]string{
	plan.Create: "created", plan.Update: "updated", plan.Delete: "destroyed",
	plan.Replace: "destroyed, then created", plan.CreateFirst: "created anew, then destroyed",
	plan.Forget:       "forgotten: left running, but no longer managed",
	plan.ForgetCreate: "created anew; the old one is left running, unmanaged",
	plan.CreateForget: "created anew; the old one is left running, unmanaged",
	plan.ReadLater:    "read during apply", plan.Invoke: "run", plan.Keep: "unchanged",
}

// participle is what is done to a resource, in a word.
func participle(action plan.Action) string {
	switch {
	case !action.Known():
		return "changed by an unknown action"
	case action.Replaces():
		return "replaced"
	case action.Creates():
		return "created"
	case action == plan.Forget:
		return "forgotten"
	}
	return participles[action]
}

// subject names a group's resources, adds their number if the names do not show it, and returns "is" or "are" for them.
func subject(m markup, g Group, names int) (words, be string) {
	words, be = enumerate(g.Addresses, names, m.code), "is"
	if g.Count > len(g.Addresses)*max(len(g.Scope.Units), 1) || len(g.Addresses) > names {
		words += " (" + english.Number(g.Count) + " in all)"
	}
	if len(g.Addresses) > 1 {
		be = "are"
	}
	return words, be
}

// explainRisk says in sentences what happens to a group and why it matters.
func explainRisk(m markup, g Group, names int) string {
	words, be := subject(m, g, names)
	sentences := []string{words + " " + be + " " + participles[g.Action]}
	if !g.Action.Known() {
		action := m.code(diff.Clip("["+string(g.Action)+"]", maxName))
		sentences[0] = words + " will be changed by " + m.bold("an action that Terrace does not know") + ": " + action
	}
	pronoun := choose(be == "is", "it", "each")
	for i, f := range g.Risks {
		reason := m.text(diff.Clip(strings.TrimSuffix(f.Reason, "."), maxName))
		switch {
		case f.Kind == risk.Data:
			lost := choose(be == "is", "its", "their") + " " + cmp.Or(lostWith[f.Holds], "data is") + " lost"
			sentences[0] += ", and " + m.bold(lost)
			if reason != "" {
				sentences[0] += " (" + reason + ")"
			}
		case reason == "":
		case i == 0 && be == "is" && (g.Action == plan.Update || g.Action == plan.Create):
			article := choose(g.Action == plan.Create, "the new ", "")
			sentences[0] = article + words + " " + m.bold(reason) + evidence(m, g, f.Attribute)
		case g.Action == plan.Delete:
			sentences = append(sentences, "That "+m.bold(reason))
		default:
			sentences = append(sentences, capitalise(pronoun)+" "+m.bold(reason)+evidence(m, g, f.Attribute))
		}
	}
	if len(g.ForcedBy) > 0 {
		sentences = append(sentences, "Forced by "+forcedBy(m, g))
	}
	if g.Note != "" {
		sentences = append(sentences, capitalise(g.Note))
	}
	if n := len(g.NotIn); n > 0 {
		environments := capitalise(enumerate(g.NotIn, 3, m.text))
		sentences = append(sentences, environments+choose(n == 1, " does ", " do ")+m.bold("not")+" do this")
	}
	if g.Applied {
		sentences = append(sentences, "Already applied")
	}
	return strings.Join(sentences, ". ") + "."
}

// lostWith says what is lost where "data" would be the wrong word.
var lostWith = map[string]string{
	"key": "key material is", "DNS zone": "records are", "cluster": "workloads are",
	"namespace": "contents are", "resource group": "contents are", "project": "contents are",
}

func forcedBy(m markup, g Group) string {
	if line, ok := g.only(g.ForcedBy[0]); ok && len(g.ForcedBy) == 1 {
		return m.code(line.Path + ": " + line.Values(maxEvidence))
	}
	return enumerate(g.ForcedBy, 3, m.code)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// maxEvidence is the longest change of value that is quoted inside a sentence.
const maxEvidence = 70

// only returns the one short line at or under an attribute, if the whole group has just that.
func (g Group) only(attribute string) (diff.Line, bool) {
	under := slices.DeleteFunc(slices.Clone(g.Attributes), func(a Attribute) bool {
		return a.Name != attribute && !strings.HasPrefix(a.Name, attribute+".")
	})
	if len(under) != 1 || len(under[0].Variants) != 1 {
		return diff.Line{}, false
	}
	if variant := under[0].Variants[0]; variant.Where != "" || len(variant.Lines) != 1 {
		return diff.Line{}, false
	}
	line := under[0].Variants[0].Lines[0]
	if line.Sign() == '-' {
		line.After = "null"
	}
	return line, len(line.Before)+len(line.After) <= maxEvidence && len(line.Path) <= maxEvidence
}

func evidence(m markup, g Group, attribute string) string {
	if attribute == "" {
		return ""
	}
	if line, ok := g.only(attribute); ok {
		return ": " + m.code(choose(line.Sign() == '+', "+ ", "")+line.Path+": "+line.Values(maxEvidence))
	}
	return " (see " + m.code(diff.Clip(attribute, maxName)) + ")"
}

// fullyExplained reports whether explainRisk leaves nothing for a diff to show.
func (g Group) fullyExplained() bool {
	if g.Action == plan.Delete || len(g.Attributes) == 0 {
		return true
	}
	if len(g.Attributes) > 1 || g.Omitted {
		return false
	}
	name := g.Attributes[0].Name
	_, short := g.only(name)
	return short && (len(g.ForcedBy) == 1 && strings.HasPrefix(name+".", g.ForcedBy[0]+".") ||
		slices.ContainsFunc(g.Risks, func(f risk.Finding) bool { return f.Attribute == name }))
}

// brief is a cell's counts, such as "+2 ~3 **±1**".
func brief(m markup, c Cell) string {
	var parts []string
	count := func(n int, sign string, style func(string) string) {
		if n > 0 {
			parts = append(parts, style(sign+english.Number(n)))
		}
	}
	plain := func(s string) string { return s }
	count(c.Counts.Create, "+", plain)
	count(c.Counts.Update, "~", m.text)
	count(c.Counts.Replace, "±", m.bold)
	count(c.Counts.Delete, "−", m.bold)
	if other := c.Counts.Import + c.Counts.Move + c.Counts.Forget; other > 0 {
		parts = append(parts, english.Number(other)+" in state")
	}
	if len(parts) == 0 && c.HasChanges {
		parts = append(parts, "other changes")
	}
	switch c.Status {
	case "", Planned:
		if len(parts) == 0 && c.Units > 0 {
			return "no changes"
		}
	case Applied:
		parts = append(parts, "✅")
	case Planning, Applying:
		parts = append(parts, "⏳")
	case Failed, ApplyFailed, Interrupted:
		parts = append(parts, "❌")
	default:
		parts = append(parts, m.text(string(c.Status)))
	}
	return m.unbroken(parts)
}
