package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/terrace/terrace/planner"
)

// choice is a unit that a command selects.
type choice struct {
	*Candidate
	byName bool // as opposed to by its environment
}

// names are the words that select a unit within an environment.
func (c *Candidate) names() []string {
	return []string{c.ID(), c.Spec.Layer, c.Spec.Dir, c.Spec.Region, c.Spec.Label, c.Spec.Layer + "@" + c.Spec.Environment}
}

func (c *Candidate) answersTo(word string) bool {
	word = strings.TrimSuffix(word, "/")
	return word != "" && slices.ContainsFunc(c.names(), func(name string) bool { return strings.EqualFold(name, word) })
}

func (c *Case) environmentNamed(word string) (string, bool) {
	return planner.MatchEnvironment(word, append(slices.Clone(c.Pull.Environments), planner.Shared))
}

// named returns the repository's units that a word stands for. An exact id wins; LAYER@ENV takes synonyms.
func (c *Case) named(word string) []*Candidate {
	all := c.graph.sorted
	if exact := filter(all, func(x *Candidate) bool { return x.ID() == word }); len(exact) > 0 {
		return exact
	}
	if found := filter(all, func(x *Candidate) bool { return x.answersTo(word) }); len(found) > 0 {
		return found
	}
	if at := strings.LastIndex(word, "@"); at > 0 {
		if environment, ok := c.environmentNamed(word[at+1:]); ok {
			return filter(all, func(x *Candidate) bool { return x.Spec.Environment == environment && x.answersTo(word[:at]) })
		}
	}
	return nil
}

// affectedNamed returns the pull request's units that the words stand for, or what is wrong with a word.
func (c *Case) affectedNamed(words []string) ([]*Unit, string) {
	var units []*Unit
	for _, word := range words {
		candidates, found := c.named(word), false
		for _, candidate := range candidates {
			if unit := c.units[candidate.State]; unit != nil {
				if found = true; !slices.Contains(units, unit) {
					units = append(units, unit)
				}
			}
		}
		if len(candidates) == 0 {
			return nil, c.unknown(word)
		}
		if !found {
			return nil, fmt.Sprintf("This pull request does not affect %s. %s adds it.", code(word), command("/plan", word))
		}
	}
	return units, ""
}

func (c *Case) unknown(word string) string {
	known := slices.Clone(c.Pull.Environments)
	for _, candidate := range c.graph.sorted {
		known = append(known, candidate.names()...)
	}
	text := fmt.Sprintf("No environment, layer or unit is called %s.", code(word))
	best := len(word)/3 + 2
	suggestion := ""
	for _, name := range known {
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(name), nil); distance < best && name != "" {
			best, suggestion = distance, name
		}
	}
	if suggestion != "" {
		return text + " Did you mean " + code(suggestion) + "?"
	}
	return text + when(len(c.Pull.Units) > 0, " This pull request affects "+codeList(c.environments())+".")
}

// selectForApply returns the units of an environment, or the named ones and their pending upstreams in it.
func (c *Case) selectForApply(cmd Command) (request, string) {
	r := request{at: cmd.At, emergency: cmd.Emergency}
	words := cmd.Args
	if len(words) == 0 {
		return r, "Say which environment, as in `/apply staging`."
	}
	if environment, ok := c.environmentNamed(words[0]); ok {
		r.environment, words = environment, words[1:]
	}
	named, problem := c.affectedNamed(words)
	if problem != "" {
		return r, problem
	}
	if r.environment == "" {
		// A unit or a label such as weu-prod implies its environment. A layer does not, wherever it happens to be affected.
		first := c.named(words[0])
		if slices.ContainsFunc(first, func(x *Candidate) bool { return x.Spec.Environment != first[0].Spec.Environment }) {
			return r, fmt.Sprintf("Say which environment, as in %s.", command("/apply", named[0].Spec.Environment, words[0]))
		}
		r.environment = first[0].Spec.Environment
	}
	chosen := map[*Unit]bool{}
	for _, unit := range c.Pull.Units {
		chosen[unit] = unit.Spec.Environment == r.environment && (len(words) == 0 || slices.Contains(named, unit))
	}
	for _, unit := range slices.Backward(c.Pull.Units) {
		for _, upstream := range c.pendingUpstreams(unit.State) {
			chosen[upstream] = chosen[upstream] || chosen[unit] && upstream.Spec.Environment == r.environment
		}
	}
	r.units = filter(c.Pull.Units, func(u *Unit) bool { return chosen[u] && !u.Settled() })
	if len(r.units) == 0 {
		// With nothing owed, the command can only mean changes that showed up after an apply.
		r.units = filter(c.Pull.Units, func(u *Unit) bool { return chosen[u] && u.Status == Done && u.unapplied() })
	}
	return r, ""
}

// selectForPlan returns the affected units of the environments given, or all units of the layers given in them.
func (c *Case) selectForPlan(words []string) ([]choice, string) {
	var environments []string
	named := map[State]bool{}
	for _, word := range words {
		if environment, ok := c.environmentNamed(word); ok {
			environments = append(environments, environment)
			continue
		}
		candidates := c.named(word)
		if len(candidates) == 0 {
			return nil, c.unknown(word)
		}
		for _, candidate := range candidates {
			// A region or label narrows what is affected; only naming a layer or unit adds to it.
			narrows := strings.EqualFold(word, candidate.Spec.Region) || strings.EqualFold(word, candidate.Spec.Label)
			named[candidate.State] = named[candidate.State] || !narrows || c.units[candidate.State] != nil
		}
	}
	var choices []choice
	for _, candidate := range c.graph.sorted {
		inScope := len(environments) == 0 || slices.Contains(environments, candidate.Spec.Environment)
		if inScope && (named[candidate.State] || len(named) == 0 && c.units[candidate.State] != nil) {
			choices = append(choices, choice{candidate, named[candidate.State]})
		}
	}
	return choices, ""
}
