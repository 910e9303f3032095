package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/pattern"
)

// A cause is one reason why some units cannot be planned, with the settings that would settle it for them all.
type cause struct {
	why      string
	units    []*draft
	settings []pattern.Setting
}

// explainLacks words what the units lack as their problems. All units with one cause get the same text, so that it is
// shown once.
func explainLacks(drafts []*draft) {
	all := targets(drafts)
	for _, c := range slices.Concat(stateCauses(drafts), fileCauses(drafts), variableCauses(drafts)) {
		const shown = 5
		text, entries := c.why+":\nlayers:", pattern.Cover(all, c.settings)
		for _, entry := range entries[:min(len(entries), shown)] {
			text += "\n" + strings.Join(entry.Lines(), "\n")
		}
		if len(entries) > shown {
			text += "\n  # `terrace init --print` has the rest"
		}
		for _, u := range c.units {
			u.inputs.Problem("%s", text)
		}
	}
}

func targets(drafts []*draft) []pattern.Unit {
	units := make([]pattern.Unit, len(drafts))
	for i, u := range drafts {
		units[i] = pattern.Unit{Dir: u.Dir, Label: u.Label}
	}
	return units
}

func (c *cause) ask(key, name, value string, units []*draft) {
	c.settings = append(c.settings, pattern.Setting{Key: key, Name: name, Value: value, Units: targets(units)})
}

// groups splits drafts by a key, and leaves out those whose key is empty.
func groups(drafts []*draft, key func(*draft) string) (all [][]*draft) {
	byKey := map[string][]*draft{}
	for _, u := range drafts {
		if k := key(u); k != "" {
			byKey[k] = append(byKey[k], u)
		}
	}
	for _, k := range slices.Sorted(maps.Keys(byKey)) {
		all = append(all, byKey[k])
	}
	slices.SortStableFunc(all, func(a, b []*draft) int { return len(b) - len(a) })
	return all
}

func stateCauses(drafts []*draft) (causes []cause) {
	for _, units := range groups(drafts, (*draft).whyNoState) {
		first := units[0]
		c, typ := cause{why: first.whyNoState(), units: units}, first.backendType()
		for _, name := range first.Lacks.Backend {
			value := pattern.Blank
			if name == backend.KeySetting(typ) && len(units) > 1 {
				value += "/{dir}/{environment}" // each needs a state of its own
			}
			c.ask(pattern.BackendConfig, name, value, units)
		}
		if first.Lacks.Workspace {
			c.ask(pattern.Workspace, "", usualWorkspace(typ), units)
		}
		if first.Lacks.Workspace && first.Label == "" {
			c.ask(pattern.Environments, "", pattern.Blank, units)
		}
		causes = append(causes, c)
	}
	return causes
}

func (u *draft) backendType() string { return cmp.Or(u.address.Type, u.likely.Type) }

func (u *draft) whyNoState() string {
	const orDefault = " in terrace.yaml, or write `workspace: default` if that is the one"
	switch {
	case len(u.Lacks.Backend) > 0:
		return fmt.Sprintf("The state is unknown: the %s backend lacks the %s. Commit a backend file, or give values in "+
			"terrace.yaml", u.backendType(), nounWithNames("setting", u.Lacks.Backend))
	case u.sharesState:
		return "The environments of one directory have the same state, and each would destroy what another made. " +
			"Give each a backend file, or name its workspace in terrace.yaml"
	case u.Lacks.Workspace && u.Label == "":
		return "The state is unknown: the code depends on a workspace that nothing names. List the environments" + orDefault
	case u.Lacks.Workspace:
		return "The state is unknown: the code depends on a workspace that nothing names. Name it" + orDefault
	}
	return ""
}

func fileCauses(drafts []*draft) []cause {
	units := only(drafts, func(u *draft) bool { return len(u.Lacks.Files) > 0 })
	if len(units) == 0 {
		return nil
	}
	var files []string
	for _, u := range units {
		files = append(files, u.Lacks.Files...)
	}
	c := cause{units: units, why: fmt.Sprintf("A var file is a link to a file that is not in the repository (%s). "+
		"Commit it or remove the link; if the operator supplies it, list its variables in terrace.yaml",
		nounWithNames("file", slices.Compact(slices.Sorted(slices.Values(files)))))}
	c.ask(pattern.OperatorVars, "", pattern.Blank, units)
	c.settings[0].Ignores = func(pattern.Unit) bool { return true }
	return []cause{c}
}

// variableCauses puts each variable in one cause, with those that most units lack together with it.
func variableCauses(drafts []*draft) (causes []cause) {
	placed, byTarget := map[string]bool{}, map[pattern.Unit]*draft{}
	for i, target := range targets(drafts) {
		byTarget[target] = drafts[i]
	}
	for _, same := range groups(drafts, func(u *draft) string { return strings.Join(u.Lacks.Vars, " ") }) {
		names := slices.DeleteFunc(slices.Clone(same[0].Lacks.Vars), func(name string) bool { return placed[name] })
		if len(names) == 0 {
			continue
		}
		c := cause{why: fmt.Sprintf("No value is known for the required %s. Commit a var file, or give values in "+
			"terrace.yaml; list any that the operator supplies under operator_vars instead", nounWithNames("variable", names))}
		c.units = only(drafts, func(u *draft) bool {
			return slices.ContainsFunc(u.Lacks.Vars, func(name string) bool { return slices.Contains(names, name) })
		})
		for i, name := range names {
			if placed[name] = true; i < maxAsked {
				lacking := only(c.units, func(u *draft) bool { return slices.Contains(u.Lacks.Vars, name) })
				c.ask(pattern.Vars, name, pattern.Blank, lacking)
				c.settings[i].Ignores = func(target pattern.Unit) bool { return !byTarget[target].declares(name) }
			}
		}
		causes = append(causes, c)
	}
	return causes
}

const maxAsked = 20
