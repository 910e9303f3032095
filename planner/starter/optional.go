package starter

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/pattern"
	"github.com/terrace/terrace/planner/internal/pipeline"
)

// proposeOptional finds what a unit could be planned without, though not as it is deployed: a workspace that its code
// does not mention, and values for variables that have defaults. Only steps that name its directory count, and only
// where they agree, since a repository also has scripts for rare tasks.
func (s *starter) proposeOptional(u planner.Unit) {
	runs := slices.DeleteFunc(s.runs(u), func(r *pipeline.Run) bool { return !r.Aimed })
	workspace, ok := agreed(runs, pattern.Workspace, func(r *pipeline.Run) pipeline.Value {
		return lastValue(r, pattern.Workspace, "", u)
	})
	hasOwnState := u.Workspace != "" || len(u.BackendFiles)+len(u.BackendConfig) > 0
	if ok && !hasOwnState && !u.Lacks.Workspace && workspace.Text != backend.DefaultWorkspace &&
		workspaceName.MatchString(workspace.Text) {
		s.give(u, pattern.Workspace, "", workspace)
	}
	list, ok := agreed(runs, pattern.VarFiles, func(r *pipeline.Run) pipeline.Value {
		list, files := s.files(r, pattern.VarFiles, u)
		list.Known = len(files) > 0
		return list
	})
	if ok && len(u.VarFiles) == 0 {
		s.give(u, pattern.VarFiles, "", list)
	}
	names := map[string]bool{}
	for _, r := range runs {
		for _, a := range r.Arguments {
			if a.Key == pattern.Vars && !a.Weak && u.Vars[a.Name] == "" && !slices.Contains(u.Lacks.Vars, a.Name) {
				names[a.Name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		v, ok := agreed(runs, pattern.Vars, func(r *pipeline.Run) pipeline.Value {
			return lastValue(r, pattern.Vars, name, u)
		})
		if ok && s.repo.Declares(u.ID, name) && !pipeline.IsSecret(name) {
			s.give(u, pattern.Vars, name, v)
		}
	}
}

// agreed returns the value that all runs with some argument under a key have, if it is known.
func agreed(
	runs []*pipeline.Run, key string, valueIn func(*pipeline.Run) pipeline.Value,
) (first pipeline.Value, ok bool) {
	for _, r := range runs {
		if !slices.ContainsFunc(r.Arguments, func(a pipeline.Argument) bool { return a.Key == key }) {
			continue
		}
		v := valueIn(r)
		if !v.Known || ok && v.Text != first.Text {
			return first, false
		}
		if !ok {
			first, ok = v, true
		}
	}
	return first, ok
}

func lastValue(r *pipeline.Run, key, name string, u planner.Unit) (v pipeline.Value) {
	for _, a := range r.Arguments {
		if a.Key == key && a.Name == name {
			v = value(r, a, u)
		}
	}
	return v
}
