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

// explainRisk says in sentences what happens to a group and why it matters.
func explainRisk(m markup, g Group, names int) string {
	sentences := whatHappens(m, g, names)
	say := func(holds bool, sentence string) {
		if holds {
			sentences = append(sentences, sentence)
		}
	}
	say(len(g.ForcedBy) > 0, "Forced by "+forcedBy(m, g))
	say(g.Note != "", capitalise(g.Note))
	importers := enumerate(g.ImportedBy, fewNames, m.code)
	say(importers != "", m.bold(choose(len(g.Addresses) > 1, "They are", "It is")+" also imported")+", by "+importers)
	environments := capitalise(enumerate(g.NotIn, fewNames, m.text))
	say(environments != "", environments+choose(len(g.NotIn) == 1, " does ", " do ")+m.bold("not")+" do this")
	say(g.Applied && !g.isOutside(), "Already applied")
	say(len(g.Renames) > 0 && !g.Applied, "This looks like a rename")
	return strings.Join(sentences, ". ") + "."
}

// whatHappens gives the action and each finding.
func whatHappens(m markup, g Group, names int) []string {
	words, be := subject(m, g, names)
	one, done := be == "is", be+" "+participles[g.Action]
	switch {
	case g.isOutside():
		done = choose(one, "was ", "were ") + choose(g.Action == plan.Delete, "deleted", "changed") + " outside Terraform"
	case !g.Action.Known():
		action := m.code(diff.Clip("["+string(g.Action)+"]", maxName))
		done = "will be changed by " + m.bold("an action that Terrace does not know") + ": " + action
	}
	sentences := []string{words + " " + done}
	for i, f := range g.Risks {
		reason := m.text(diff.Clip(strings.TrimSuffix(f.Reason, "."), maxName))
		switch {
		case f.Kind == risk.Data:
			sentences[0] += ", and " + m.bold(choose(one, "its ", "their ")+cmp.Or(lostWith[f.Holds], "data is")+" lost")
			if reason != "" {
				sentences[0] += " (" + reason + ")"
			}
		case reason == "":
		case i == 0 && one && !g.isOutside() && (g.Action == plan.Update || g.Action == plan.Create):
			article := choose(g.Action == plan.Create, "the new ", "")
			sentences[0] = article + words + " " + m.bold(reason) + evidence(m, g, f.Attribute)
		case g.Action == plan.Delete:
			sentences = append(sentences, "That "+m.bold(reason))
		default:
			sentences = append(sentences, choose(one, "It ", "Each ")+m.bold(reason)+evidence(m, g, f.Attribute))
		}
	}
	return sentences
}

// lostWith says what is lost where "data" would be the wrong word.
var lostWith = map[string]string{
	"key": "key material is", "DNS zone": "records are", "cluster": "workloads are", "secret": "value is",
	"namespace": "contents are", "resource group": "contents are", "project": "contents are",
}

// forcedBy names the attributes that force a replacement, with their values, and the replacement behind them.
func forcedBy(m markup, g Group) string {
	var quotes []string
	for _, name := range g.ForcedBy[:min(len(g.ForcedBy), fewNames)] {
		quotes = append(quotes, forcing(m, g, name))
	}
	if rest := len(g.ForcedBy) - len(quotes); rest > 0 {
		quotes = append(quotes, english.Number(rest)+" more")
	}
	if len(g.CausedBy) == 0 {
		return english.List(quotes)
	}
	be := choose(len(g.CausedBy) == 1, " is", " are")
	return english.List(quotes) + ", as " + enumerate(g.CausedBy, fewNames, m.code) + be + " replaced"
}

// forcing quotes an attribute's change, or the first of several.
func forcing(m markup, g Group, name string) string {
	variants := g.variantsUnder(name)
	if len(variants) == 0 || len(g.CausedBy) > 0 && variants[0].Lines[0].Unknown() {
		return m.code(diff.Clip(name, maxName))
	}
	quote, _ := quoteLine(variants[0].Lines[0])
	if others := len(variants) - 1 + len(variants[0].Lines) - 1; others > 0 {
		return m.code(quote) + " (and " + english.Plural(others, "other value") + ")"
	}
	return m.code(quote)
}

// maxEvidence is the longest value that is quoted inside a sentence.
const maxEvidence = 70

func quoteLine(line diff.Line) (quote string, whole bool) {
	if line.Sign() == '-' && !strings.HasSuffix(line.Path, "]") {
		line.After = "null"
	}
	values, whole := line.Values(maxEvidence)
	sign := map[byte]string{'+': "+ ", '-': "- "}[line.Sign()]
	return sign + diff.Clip(line.Path, maxEvidence) + ": " + values, whole && len(line.Path) <= maxEvidence
}

func isUnder(name, attribute string) bool { return strings.HasPrefix(name+".", attribute+".") }

func (g Group) variantsUnder(attribute string) []Variant {
	var all []Variant
	for _, a := range g.Attributes {
		if isUnder(a.Name, attribute) {
			all = append(all, a.Variants...)
		}
	}
	return all
}

// only quotes the one short line at or under an attribute, if the whole group has just that.
func (g Group) only(attribute string) (string, bool) {
	variants := g.variantsUnder(attribute)
	if len(variants) != 1 || variants[0].Where != "" || variants[0].Olds > 1 || len(variants[0].Lines) != 1 {
		return "", false
	}
	return quoteLine(variants[0].Lines[0])
}

func (g Group) forces(attribute string) bool {
	quoted := g.ForcedBy[:min(len(g.ForcedBy), fewNames)]
	return slices.ContainsFunc(quoted, func(forced string) bool { return isUnder(attribute, forced) })
}

// evidence quotes the line that shows a finding, unless it is quoted as what forces the replacement.
func evidence(m markup, g Group, attribute string) string {
	if attribute == "" || g.forces(attribute) {
		return ""
	}
	if quote, ok := g.only(attribute); ok {
		return ": " + m.code(quote)
	}
	return " (see " + m.code(diff.Clip(attribute, maxName)) + ")"
}

// fullyExplained reports whether explainRisk leaves nothing for a diff to show.
func (g Group) fullyExplained() bool {
	quoted := func(name string) bool {
		_, ok := g.only(name)
		return ok
	}
	unexplained := func(a Attribute) bool {
		if i := slices.IndexFunc(g.ForcedBy, func(forced string) bool { return isUnder(a.Name, forced) }); i >= 0 {
			follows := len(g.CausedBy) > 0 && !slices.ContainsFunc(a.Variants, func(v Variant) bool {
				return !v.Lines[0].Unknown()
			})
			return i >= fewNames || !follows && !quoted(g.ForcedBy[i])
		}
		return !quoted(a.Name) || !slices.ContainsFunc(g.Risks, func(f risk.Finding) bool { return f.Attribute == a.Name })
	}
	unknowns := g.Action == plan.Update && len(g.AfterApply) > 0
	return g.Action == plan.Delete || !g.Omitted && !unknowns && !slices.ContainsFunc(g.Attributes, unexplained)
}
