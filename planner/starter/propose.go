package starter

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/pattern"
	"github.com/terrace/terrace/planner/internal/pipeline"
)

const (
	environment = "{" + config.PlaceholderEnvironment + "}"
	baseName    = "{" + config.PlaceholderName + "}"
	fromBackend = "the backend's list"
)

func (s *starter) runs(u planner.Unit) []*pipeline.Run {
	return s.pipelines.Runs(pipeline.Unit{Dir: u.Dir, Label: u.Label, Files: slices.Concat(u.BackendFiles, u.VarFiles)})
}

// value works out an argument. One that goes by the environment is not known for a unit that has none.
func value(r *pipeline.Run, a pipeline.Argument, u planner.Unit) pipeline.Value {
	v := r.Value(a)
	v.Known = v.Known && (u.Label != "" || !strings.Contains(v.Text, environment))
	return v
}

func concrete(text string, u planner.Unit) string {
	return strings.NewReplacer(environment, u.Label, baseName, path.Base(u.Dir), "{dir}", u.Dir).Replace(text)
}

func (s *starter) probe(probe Probe) {
	var units []planner.Unit
	s.each(func(u planner.Unit) {
		if _, asked := s.probed[u.Dir]; u.Lacks.Workspace && !asked && probe != nil {
			s.probed[u.Dir], units = nil, append(units, u)
		}
	})
	if len(units) > 0 {
		maps.Copy(s.probed, probe(units))
	}
}

// declareEnvironments finds the environments of the roots whose files show none, and whose state is unknown.
func (s *starter) declareEnvironments() {
	s.each(func(u planner.Unit) {
		if u.Label != "" && !isNamedLikeAStage(u) || !u.Lacks.Workspace && len(u.Lacks.Backend) == 0 {
			return
		}
		if labels := labelsIn(s.probed[u.Dir], u); len(labels) > 0 && !slices.Contains(labels, u.Label) {
			s.give(u, pattern.Environments, "", pipeline.Value{Text: strings.Join(labels, "\n"), Sources: []string{fromBackend}})
		} else if file, ok := s.environmentsFile(u); ok && len(s.probed[u.Dir]) == 0 {
			s.give(u, pattern.EnvironmentsFile, "", pipeline.Value{Text: file, Sources: []string{concrete(file[1:], u)}})
		} else if v, ok := s.matrix(u); ok && u.Label == "" {
			s.give(u, pattern.Environments, "", v)
		}
	})
	for i, setting := range s.settings {
		if setting.Key == pattern.EnvironmentsFile { // it passes over a root that has no such file
			s.settings[i].Sources = setting.Sources[:1]
			s.settings[i].Ignores = func(u pattern.Unit) bool {
				return !s.loader.Tree.Exists(concrete(setting.Value, planner.Unit{Dir: u.Dir}))
			}
		}
	}
	s.declared, s.settings, s.index = pattern.Cover(s.targets(), s.settings), nil, map[[4]string]int{}
}

// isNamedLikeAStage reports whether a unit's label is only the end of its directory's name, as in core-sandbox.
func isNamedLikeAStage(u planner.Unit) bool {
	return u.Lacks.Workspace && path.Base(u.Dir) != u.Label && strings.HasSuffix(u.Dir, u.Label)
}

// labelsIn names the environment of each workspace, without the root's name if they all start with that.
func labelsIn(workspaces []string, u planner.Unit) []string {
	labels := slices.DeleteFunc(slices.Clone(workspaces), func(name string) bool {
		return name == backend.DefaultWorkspace || !config.IsEnvironmentName(name)
	})
	prefix := path.Base(u.Dir) + "-"
	if !slices.ContainsFunc(labels, func(name string) bool { return !strings.HasPrefix(name, prefix) || name == prefix }) {
		for i := range labels {
			labels[i] = labels[i][len(prefix):]
		}
	}
	return labels
}

// environmentsFile looks for a file that is named for the root and lists environments, in a folder at the top.
func (s *starter) environmentsFile(u planner.Unit) (string, bool) {
	for _, folder := range s.loader.Tree.Entries(".") {
		for _, extension := range []string{".json", ".yaml", ".yml"} {
			file := "/" + folder.Name + "/" + baseName + extension
			if name := concrete(file, u); s.loader.Tree.Exists(name) && len(s.loader.Environments(name)) > 0 {
				return file, true
			}
		}
	}
	return "", false
}

func (s *starter) matrix(u planner.Unit) (pipeline.Value, bool) {
	for _, r := range s.runs(u) {
		for _, a := range r.Arguments {
			if labels := r.Environments(a); len(labels) > 0 && a.Key != pattern.Vars {
				return pipeline.Value{Text: strings.Join(labels, "\n"), Sources: []string{r.Source(a)}}, true
			}
		}
	}
	return pipeline.Value{}, false
}

// files returns the files that a step passes under a key, if they are all in the repository.
func (s *starter) files(r *pipeline.Run, key string, u planner.Unit) (list pipeline.Value, names []string) {
	var paths []string
	for _, a := range r.Arguments {
		if a.Key != key {
			continue
		}
		v := value(r, a, u)
		name := path.Join(u.Dir, concrete(v.Text, u))
		if !v.Known || v.Dir != "" || !s.loader.Tree.Exists(name) {
			return pipeline.Value{}, nil
		}
		if !slices.Contains(paths, v.Text) {
			paths, names, list.Sources = append(paths, v.Text), append(names, name), append(list.Sources, v.Sources...)
		}
	}
	list.Text = strings.Join(paths, "\n")
	return list, names
}

// proposeBackend takes all of a backend's settings from one step, since those of two steps may not go together.
func (s *starter) proposeBackend(u planner.Unit) {
	if len(u.Lacks.Backend) == 0 && !u.Lacks.Workspace {
		return
	}
	for _, r := range s.runs(u) {
		values := map[string]pipeline.Value{}
		for _, a := range r.Arguments {
			if a.Key == pattern.BackendConfig && !pipeline.IsSecret(a.Name) && config.IsEnvironmentName(a.Name) {
				values[a.Name] = value(r, a, u)
			}
		}
		list, files := s.files(r, pattern.BackendFiles, u)
		isLeftOut := func(name string) bool {
			_, passed := values[name]
			return !passed && !slices.ContainsFunc(files, func(file string) bool { return s.loader.Settings(file).Sets(name) })
		}
		if slices.ContainsFunc(u.Lacks.Backend, isLeftOut) || u.Lacks.Workspace && !r.Aimed || len(values)+len(files) == 0 {
			continue
		}
		if len(files) > 0 && !slices.Equal(files, u.BackendFiles) {
			s.give(u, pattern.BackendFiles, "", list)
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			s.proposeValue(u, pattern.BackendConfig, name, values[name])
		}
		return
	}
}

// proposeValue proposes a value that is known, and keeps any other as a hint.
func (s *starter) proposeValue(u planner.Unit, key, name string, v pipeline.Value) {
	if v.Known {
		s.give(u, key, name, v)
	} else if _, ok := s.hints[hint{target(u), key, name}]; !ok && v.Text != "" {
		s.hints[hint{target(u), key, name}] = v
	}
}

// proposeWorkspace prefers a workspace that is known to be there to one that a pipeline would select.
func (s *starter) proposeWorkspace(u planner.Unit) {
	if !u.Lacks.Workspace {
		return
	}
	listed := s.probed[u.Dir]
	for _, text := range []string{baseName + "-" + environment, environment, environment + "-" + baseName, baseName} {
		name := concrete(text, u)
		line, isDeclared := s.pipelines.Named[name]
		if slices.Contains(listed, name) {
			line = fromBackend
		}
		if line != "" && (isDeclared || line == fromBackend) && (u.Label != "") == strings.Contains(text, environment) {
			s.give(u, pattern.Workspace, "", pipeline.Value{Text: text, Sources: []string{line}})
			return
		}
	}
	if u.Label == "" && slices.Equal(listed, []string{backend.DefaultWorkspace}) {
		s.give(u, pattern.Workspace, "", pipeline.Value{Text: backend.DefaultWorkspace, Sources: []string{fromBackend}})
	} else if v, ok := s.selectedWorkspace(u); ok && (len(listed) == 0 || slices.Contains(listed, concrete(v.Text, u))) {
		s.proposeValue(u, pattern.Workspace, "", v)
	}
}

var workspaceName = regexp.MustCompile(`^[A-Za-z0-9_{][A-Za-z0-9._{}-]*$`)

// selectedWorkspace returns the workspace that the steps agree on. A name that is put together says more than a bare
// variable, which may hold just such a name.
func (s *starter) selectedWorkspace(u planner.Unit) (best pipeline.Value, ok bool) {
	bestRank, agreed := 0, false
	for _, r := range s.runs(u) {
		for _, a := range r.Arguments {
			v := value(r, a, u)
			ofEnvironment := strings.Contains(v.Text, environment) || u.Label != "" && strings.Contains(v.Text, u.Label)
			isUsable := v.Known && workspaceName.MatchString(v.Text) && v.Text != backend.DefaultWorkspace
			if a.Key != pattern.Workspace || !isUsable || !ofEnvironment && (!r.Aimed || u.Label != "") {
				continue
			}
			rank := 1
			if r.Aimed {
				rank++
			}
			if v.Text != environment {
				rank += 2
			}
			if rank > bestRank {
				best, bestRank, agreed = v, rank, true
			} else if rank == bestRank && concrete(v.Text, u) != concrete(best.Text, u) {
				agreed = false
			}
		}
	}
	best.Known = agreed
	return best, bestRank > 0
}

func (s *starter) proposeVarFiles(u planner.Unit) {
	for _, r := range s.runs(u) {
		list, files := s.files(r, pattern.VarFiles, u)
		supplies := slices.ContainsFunc(files, func(file string) bool {
			return slices.ContainsFunc(u.Lacks.Vars, s.loader.Settings(file).Sets)
		})
		if supplies {
			s.give(u, pattern.VarFiles, "", list)
			return
		}
	}
}

// proposeVars gives each missing variable the value that a pipeline passes. If the pipeline takes it from its own
// environment, or only an example file has it, it is the operator's.
func (s *starter) proposeVars(u planner.Unit) {
	runs := s.runs(u)
	for _, name := range u.Lacks.Vars {
		v, passed := passedValue(runs, name, u)
		sample, hasSample := s.sampleOf(name, u)
		switch operators := (pipeline.Value{Text: name}); {
		case passed && v.Known && !pipeline.IsSecret(name):
			s.give(u, pattern.Vars, name, v)
		case passed && (v.Text == "" || pipeline.IsSecret(name+v.Text)):
			operators.Sources = v.Sources[:1]
			s.give(u, pattern.OperatorVars, "", operators)
		case hasSample:
			operators.Sources = []string{sample}
			s.give(u, pattern.OperatorVars, "", operators)
		case passed:
			s.proposeValue(u, pattern.Vars, name, v)
		}
	}
}

// passedValue returns the last value that the nearest step gives a variable.
func passedValue(runs []*pipeline.Run, name string, u planner.Unit) (v pipeline.Value, passed bool) {
	for i, r := range runs {
		if passed && (v.Known || runs[i-1].Aimed && !r.Aimed) {
			break
		}
		weak := true
		for _, a := range r.Arguments {
			if a.Key != pattern.Vars || a.Name != name || a.Weak && !weak {
				continue
			}
			next := value(r, a, u)
			// A fixed value in a script that may run anywhere is often a test's, and says nothing of this unit.
			isFixed := len(next.Sources) == 1 && !strings.Contains(next.Text, "{")
			isMainPipeline := path.Dir(r.File()) == "." || strings.HasPrefix(r.File(), ".")
			if isFixed && !r.Aimed && !isMainPipeline {
				next = pipeline.Value{Sources: next.Sources}
			}
			if next.Known || !passed {
				v, passed, weak = next, true, a.Weak
			}
		}
	}
	return v, passed
}

// sampleOf returns the line of the nearest example var file that sets a variable.
func (s *starter) sampleOf(name string, u planner.Unit) (line string, ok bool) {
	nearest := -1
	for _, source := range s.pipelines.Samples[name] {
		common := 0
		for common < min(len(source), len(u.Dir)) && source[common] == u.Dir[common] {
			common++
		}
		if common > nearest {
			line, nearest = source, common
		}
	}
	return line, nearest >= 0
}
