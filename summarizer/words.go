package summarizer

import (
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// maxName is the most bytes shown of an address or a name.
const maxName = 200

// fewNames is how many names fit in a sentence.
const fewNames = 3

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
	return english.List(words)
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

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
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
	spell := func(n int, noun string) {
		if n > 0 && len(parts) > 0 {
			parts[len(parts)-1] += ","
		}
		if n > 0 {
			parts = append(parts, strings.Fields(english.Plural(n, noun))...)
		}
	}
	spell(c.Counts.Import, "import")
	spell(c.Counts.Move, "move")
	spell(c.Counts.Forget, "forget")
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
