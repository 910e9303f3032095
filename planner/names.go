package planner

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/layout"
)

// unsafeInCommand are the characters that would break a name in a comment command.
var unsafeInCommand = regexp.MustCompile(`[\s\p{C}\p{Z}@]+`)

func commandSafe(name string) string { return unsafeInCommand.ReplaceAllString(name, "_") }

// nameLayers gives each layer the shortest end of its path that no other layer has, and each unit its ID.
func nameLayers(drafts []*draft) {
	options, claims := map[string][]string{}, map[string]int{}
	for _, u := range drafts {
		if key := u.layerKey(); options[key] == nil {
			options[key] = u.nameOptions()
			for _, name := range options[key] {
				claims[name]++
			}
		}
	}
	ids := map[string]int{}
	for _, u := range drafts {
		names := options[u.layerKey()]
		u.Layer = names[len(names)-1]
		if i := slices.IndexFunc(names, func(name string) bool { return claims[name] == 1 }); i >= 0 {
			u.Layer = names[i]
		}
		u.ID = u.Layer + "@" + u.variantName()
		ids[u.ID]++
	}
	taken := map[string]int{}
	for _, u := range drafts {
		if ids[u.ID] > 1 {
			u.ID = u.longID()
		}
		if taken[u.ID]++; taken[u.ID] > 1 {
			u.ID = fmt.Sprintf("%s~%d", u.ID, taken[u.ID])
		}
	}
}

func (u *draft) layerKey() string {
	if u.settings.name != "" {
		return "/" + u.settings.name
	}
	return strings.Join(u.layerPath, "/")
}

// nameOptions lists a layer's possible names, the best first.
func (u *draft) nameOptions() (names []string) {
	if u.settings.name != "" {
		return []string{commandSafe(u.settings.name)}
	}
	for _, segments := range [][]string{layout.Distinctive(u.layerPath), u.layerPath} {
		for i := range slices.Backward(segments) {
			if name := commandSafe(strings.Join(segments[i:], "/")); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 || len(u.layerPath) == 1 && layout.HoldsEnvironments(u.layerPath[0]) && u.Label != "" {
		return append([]string{"root"}, names...)
	}
	return names
}

func (u *draft) variantName() string {
	name := cmp.Or(u.Label, u.Environment)
	if u.qualifier != "" {
		name += "-" + u.qualifier
	}
	return commandSafe(name)
}

// longID names a unit by its directory, so that it stays the same whatever other units come and go.
func (u *draft) longID() string { return commandSafe(u.Dir) + "@" + u.variantName() }
