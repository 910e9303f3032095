package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner/internal/layout"
	"github.com/terrace/terrace/planner/internal/source"
)

// readEnvironments gives each entry with an environments_file the environments that the root's file lists.
// If the root has no such file, the entry does not apply to it.
func (ms matches) readEnvironments(root *layout.Root, loader *source.Loader) {
	for i, m := range ms {
		if m.EnvironmentsFile == "" {
			continue
		}
		files := m.files([]string{m.EnvironmentsFile}, &Unit{Dir: root.Dir, Label: root.Label}, loader.Tree)
		if len(files) == 0 || !loader.Tree.Exists(files[0]) {
			ms[i].Layer = config.Layer{}
			continue
		}
		if ms[i].Environments = loader.Environments(files[0]); len(ms[i].Environments) == 0 {
			ms[i].Layer, ms[i].listedIn = config.Layer{}, files[0]
			ms[i].fault = fmt.Sprintf("%s lists no environments; correct it, so that its key `environments` holds their names",
				files[0])
		}
	}
}

// dropUndeclaredVars lets one entry serve roots that declare different variables, since Terraform refuses a value for
// any other. A variable that none of an entry's roots declares stays, so that a slip in its name is not passed over.
func (d *discovery) dropUndeclaredVars(drafts []*draft) {
	type entryVar struct {
		entry int
		name  string
	}
	taken := map[entryVar]bool{}
	for _, u := range drafts {
		for name := range u.Vars {
			for _, entry := range u.settings.entries {
				taken[entryVar{entry, name}] = taken[entryVar{entry, name}] || u.declares(name)
			}
		}
	}
	for _, u := range drafts {
		maps.DeleteFunc(u.Vars, func(name, _ string) bool {
			return !u.declares(name) && slices.ContainsFunc(u.settings.entries, func(entry int) bool {
				_, gives := d.cfg.Layers[entry].Vars[name]
				return gives && taken[entryVar{entry, name}]
			})
		})
	}
}

// declares reports whether the unit has a variable, or may have.
func (u *draft) declares(variable string) bool {
	_, declared := u.root.Module.Variables[variable]
	return declared || u.Terragrunt || u.root.Module.HasTofu || len(u.root.Module.Faults) > 0
}
