package planner

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/planner/internal/generator"
)

// readGenerators returns the directories that Terramate, Atmos and CDKTF take for roots.
func (d *discovery) readGenerators() []string {
	d.generated = generator.Roots(d.Session, d.inventory)
	return slices.Sorted(maps.Keys(d.generated))
}

// resolveGenerated adds what a generator says of a unit.
func (d *discovery) resolveGenerated(u *draft) {
	root := d.generated[u.Dir]
	if root == nil {
		return
	}
	root.AddInputs(u.inputs)
	// A team that commits the generator's output by other means says so by ignoring its configuration.
	if root.Problem != "" && !matchesAny(u.settings.ignoreInputs, root.Config) {
		u.lacksCode = true
		u.inputs.Problem("%s", root.Problem)
	}
}
