package layout

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
)

// withWorkspaces adds a variant for each key of a table that the code looks terraform.workspace up in.
func (s *Inventory) withWorkspaces(root *Root, keys []*variantKey) []*variantKey {
	if root.Label != "" || slices.ContainsFunc(keys, func(k *variantKey) bool { return k.backend }) {
		return keys
	}
	settled := len(keys) > 0
	for _, name := range s.workspaces(root) {
		i := slices.IndexFunc(keys, func(k *variantKey) bool { return len(k.envWords) == 1 && k.envWords[0] == name })
		if i >= 0 {
			keys[i].workspace = name
		} else if !settled {
			keys = append(keys, &variantKey{envWords: []string{name}, tokens: tokensOf(name), workspace: name})
		}
	}
	return keys
}

func (s *Inventory) workspaces(root *Root) []string {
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
	*Inventory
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
