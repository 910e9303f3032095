package layout

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
)

// withWorkspaces adds what the code proves: where it looks up terraform.workspace in a table, the keys are the workspaces.
func (s *Survey) withWorkspaces(root *Root, seeds []*seed) []*seed {
	if root.Label != "" || slices.ContainsFunc(seeds, func(s *seed) bool { return s.backend }) {
		return seeds
	}
	settled := len(seeds) > 0
	for _, name := range s.workspaces(root) {
		i := slices.IndexFunc(seeds, func(s *seed) bool { return len(s.marks) == 1 && s.marks[0] == name })
		if i >= 0 {
			seeds[i].workspace = name
		} else if !settled {
			seeds = append(seeds, &seed{marks: []string{name}, tokens: tokensOf(name), workspace: name})
		}
	}
	return seeds
}

func (s *Survey) workspaces(root *Root) []string {
	m, names := root.Module, map[string]bool{}
	scope := eval.NewScope(rootConstants{s, root}, &eval.Budget{})
	for _, table := range m.WorkspaceTables {
		key := table.Key
		if reference := source.Names(key); reference[0] == "local" {
			key = m.Locals[reference[1]]
		}
		if !source.IsWorkspace(key) {
			continue
		}
		if c, ok := scope.Eval(table.Collection).(*eval.Collection); ok && !c.Loose {
			for _, name := range c.Keys {
				names[name] = true
			}
		}
	}
	delete(names, backend.DefaultWorkspace)
	return slices.Sorted(maps.Keys(names))
}

// rootConstants resolves the names that a table of workspaces is usually kept under, one step deep.
type rootConstants struct {
	*Survey
	root *Root
}

func (rootConstants) Call(string, []eval.Value) (eval.Value, bool) { return nil, false }

func (c rootConstants) Variable(kind string) eval.Value {
	return eval.Lazy(func(name string) eval.Value {
		switch kind {
		case "local":
			return eval.Literal(c.root.Module.Locals[name])
		case "var":
			for _, file := range slices.Backward(AutoVarFiles(c.loader.Tree, c.root.Dir)) {
				if settings := c.loader.Settings(file); settings.Sets(name) {
					return settings.Values[name]
				}
			}
			return eval.Literal(c.root.Module.Variables[name].Default)
		}
		return eval.Unknown
	})
}
