package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner/internal/stage"
)

func configured(cfg config.Config) []string {
	names := make([]string, len(cfg.Environments))
	for i, environment := range cfg.Environments {
		names[i] = environment.Name
	}
	return names
}

// nameEnvironments puts each unit in its environment, and returns the environments in order.
// Spellings of one stage become one environment: under the config's name, or else the commonest.
func nameEnvironments(drafts []*draft, cfg config.Config) []string {
	names, uses := configured(cfg), map[string]int{}
	for _, u := range drafts {
		u.adoptConfiguredLabel(names)
		u.Environment = cmp.Or(u.settings.stage, stage.EnvironmentOf(u.Label))
		if u.root.Production && u.settings.stage == "" && u.Label == u.root.Label {
			u.Environment = "production"
		} else {
			uses[u.Environment]++
		}
	}
	commonest := map[string]string{}
	for name, count := range uses {
		rival, hasRival := commonest[stage.Key(name)]
		if !hasRival || count > uses[rival] || count == uses[rival] && name < rival {
			commonest[stage.Key(name)] = name
		}
	}
	var all []string
	for _, u := range drafts {
		u.Environment = cmp.Or(lastMatch(cmp.Or(u.settings.stage, u.Label), names), lastMatch(u.Environment, names),
			commonest[stage.Key(u.Environment)], u.Environment)
		all = append(all, u.Environment)
	}
	return Order(all, cfg)
}

// adoptConfiguredLabel recognises, in a path that seemed to name no environment, one that the config lists.
func (u *draft) adoptConfiguredLabel(names []string) {
	for i, segment := range slices.Backward(u.layerPath) {
		for _, name := range names {
			if rest := withoutAffix(segment, name); u.Label == "" && rest != segment && !strings.HasPrefix(segment, name+"-") {
				u.Label, u.layerPath = name, slices.Concat(u.layerPath[:i], strings.Fields(rest), u.layerPath[i+1:])
			}
		}
	}
}

// lastMatch is like MatchEnvironment, but of several matches it takes the last, whose rules are the strictest.
func lastMatch(word string, environments []string) string {
	if found := candidates(word, environments); len(found) > 0 {
		return found[len(found)-1]
	}
	return ""
}

func candidates(word string, environments []string) []string {
	for _, same := range []func(a, b string) bool{
		func(a, b string) bool { return a == b },
		strings.EqualFold,
		func(a, b string) bool { return stage.Key(a) == stage.Key(b) },
	} {
		found := slices.DeleteFunc(slices.Clone(environments), func(name string) bool { return !same(word, name) })
		if len(found) > 0 {
			return slices.Compact(found)
		}
	}
	return nil
}

// MatchEnvironment finds the environment that a word means: exactly, in any case, or as an unambiguous usual synonym.
func MatchEnvironment(word string, environments []string) (string, bool) {
	if found := candidates(word, environments); len(found) == 1 {
		return found[0], true
	}
	return "", false
}

// Order puts environments in promotion order, and drops repeats and [Shared].
// Those that the config lists keep its order; others go where their usual names put them, and last if their names are
// not usual.
func Order(environments []string, cfg config.Config) []string {
	type position struct{ slot, rank int }
	names, positions := configured(cfg), map[string]position{}
	var ordered []string
	for _, name := range environments {
		if _, seen := positions[name]; seen || name == Shared {
			continue
		}
		// The config's entries take the odd slots, and the rest go between them.
		at := position{2*slices.Index(names, lastMatch(name, names)) + 1, stage.Rank(name)}
		if at.slot < 0 {
			at.slot = 2 * slotFor(at.rank, names)
		}
		positions[name], ordered = at, append(ordered, name)
	}
	slices.SortFunc(ordered, func(a, b string) int {
		return cmp.Or(positions[a].slot-positions[b].slot, positions[a].rank-positions[b].rank, cmp.Compare(a, b))
	})
	return ordered
}

// slotFor returns how many of the config's environments come before one that it does not list.
func slotFor(rank int, names []string) int {
	slot := len(names)
	for slot > 0 && rank < stage.Rank("prod") && stage.Rank(names[slot-1]) > rank {
		slot--
	}
	return slot
}
