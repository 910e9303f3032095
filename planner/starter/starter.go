// Package starter writes a repository's first terrace.yaml, with the values that its pipelines show.
package starter

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/internal/pattern"
	"github.com/terrace/terrace/planner/internal/pipeline"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Probe lists the workspaces in the backends of some units, by directory. It leaves out those that it cannot list.
type Probe func(units []planner.Unit) map[string][]string

// A Result is a terrace.yaml, and what discovery finds with it.
type Result struct {
	YAML string
	Repo *planner.Repo
}

type starter struct {
	tree      fs.FS
	cache     *planner.Cache
	loader    *source.Loader
	pipelines *pipeline.Pipelines
	probed    map[string][]string

	repo     *planner.Repo     // under the settings so far
	declared []pattern.Entry   // those that declare environments, and so change which units there are
	settings []pattern.Setting // the rest
	index    map[[4]string]int
	hints    map[hint]pipeline.Value // what a pipeline passes, where that could not be worked out
}

type hint struct {
	pattern.Unit
	key, name string
}

// Write proposes a terrace.yaml. The probe may be nil.
func Write(files fs.FS, probe Probe) (Result, error) {
	s := &starter{
		tree: files, cache: planner.NewCache(), loader: source.NewLoader(tree.New(files), source.NewCache()),
		probed: map[string][]string{}, index: map[[4]string]int{}, hints: map[hint]pipeline.Value{},
	}
	if err := s.discover(); err != nil {
		return Result{}, err
	}
	s.pipelines = pipeline.Read(files)
	// Each round may settle what the next would ask: a backend file may name the state, and a var file set variables.
	for _, round := range []func(){
		func() { s.probe(probe); s.declareEnvironments() },
		func() { s.each(s.proposeBackend) },
		func() { s.probe(probe); s.each(s.proposeWorkspace); s.each(s.proposeVarFiles) },
		func() { s.each(s.proposeVars); s.eachLive(s.proposeOptional) },
	} {
		before := s.layers()
		if round(); s.layers() != before {
			if err := s.discover(); err != nil {
				return Result{}, err
			}
		}
	}
	if s.layers() == "" && len(s.blanks()) == 0 {
		return Result{plain(s.repo), s.repo}, nil
	}
	return Result{s.text(), s.repo}, nil
}

func (s *starter) discover() error {
	cfg, err := config.Parse([]byte(s.layers()))
	if err != nil {
		return fmt.Errorf("a pipeline holds a value that %s cannot take: %w\nin this draft:\n%s",
			config.File, err, s.layers())
	}
	s.repo, err = planner.Discover(s.tree, cfg, s.cache)
	return err
}

func target(u planner.Unit) pattern.Unit { return pattern.Unit{Dir: u.Dir, Label: u.Label} }

func (s *starter) targets() (all []pattern.Unit) {
	if s.repo == nil {
		return nil
	}
	for _, u := range s.repo.Units {
		all = append(all, target(u))
	}
	return all
}

// eachLive visits the units that take their settings from terrace.yaml.
func (s *starter) eachLive(visit func(planner.Unit)) {
	for _, u := range s.repo.Units {
		if !u.Dormant && !u.Terragrunt {
			visit(u)
		}
	}
}

// each visits those of them that have a problem.
func (s *starter) each(visit func(planner.Unit)) {
	s.eachLive(func(u planner.Unit) {
		if u.Problem != "" {
			visit(u)
		}
	})
}

// give proposes a value for a unit.
func (s *starter) give(u planner.Unit, key, name string, v pipeline.Value) {
	id := [4]string{key, name, v.Text, v.Dir}
	i, ok := s.index[id]
	if !ok {
		i, s.index[id] = len(s.settings), len(s.settings)
		s.settings = append(s.settings, pattern.Setting{
			Key: key, Name: name, Value: v.Text, Dir: v.Dir, Ignores: s.ignorers(key, name),
		})
	}
	setting := &s.settings[i]
	if setting.Units = append(setting.Units, target(u)); len(setting.Sources) < 100 {
		setting.Sources = append(setting.Sources, v.Sources...)
	}
}

// ignorers tells the units that a setting would not change.
func (s *starter) ignorers(key, name string) func(pattern.Unit) bool {
	if key == pattern.OperatorVars {
		return func(pattern.Unit) bool { return true }
	}
	changed := map[pattern.Unit]bool{}
	for _, u := range s.repo.Units {
		changed[target(u)] = changed[target(u)] || key != pattern.Vars || u.Terragrunt || s.repo.Declares(u.ID, name)
	}
	return func(u pattern.Unit) bool { return !changed[u] }
}

func lines(entries []pattern.Entry) (all []string) {
	for _, entry := range entries {
		all = append(all, entry.Lines()...)
	}
	return all
}

func (s *starter) layers() string {
	all := lines(slices.Concat(s.declared, pattern.Cover(s.targets(), s.settings)))
	if len(all) == 0 {
		return ""
	}
	return "layers:\n" + strings.Join(all, "\n") + "\n"
}

// blanks returns entries for what units still lack, with what a pipeline passes where that is known in part.
func (s *starter) blanks() []pattern.Entry {
	open := &starter{repo: s.repo, index: map[[4]string]int{}}
	ask := func(u planner.Unit, key, name string) {
		v, ok := s.hints[hint{target(u), key, name}]
		if !ok {
			v.Text = pattern.Blank
		}
		open.give(u, key, name, v)
	}
	s.each(func(u planner.Unit) {
		for _, name := range u.Lacks.Backend {
			ask(u, pattern.BackendConfig, name)
		}
		if u.Lacks.Workspace {
			ask(u, pattern.Workspace, "")
		}
		if u.Lacks.Workspace && u.Label == "" {
			ask(u, pattern.Environments, "")
		}
		for _, name := range u.Lacks.Vars {
			ask(u, pattern.Vars, name)
		}
		if len(u.Lacks.Files) > 0 {
			ask(u, pattern.OperatorVars, "")
		}
	})
	return pattern.Cover(s.targets(), open.settings)
}

func (s *starter) text() string {
	text := s.layers()
	if text == "" {
		text = "# Every key is described in Terrace's docs/configuration.md.\n"
	} else {
		text = "# Each value was read from the lines named beside it. Prove them with `terrace plan --all`.\n" + text
	}
	blanks, waiting := lines(s.blanks()), 0
	if len(blanks) == 0 {
		return text
	}
	s.each(func(planner.Unit) { waiting++ })
	text += fmt.Sprintf("# Fill in the rest, for %s, or list what the operator supplies under operator_vars.\n",
		english.Plural(waiting, "unit"))
	if s.layers() == "" {
		text += "# layers:\n"
	}
	return text + "# " + strings.Join(blanks, "\n# ") + "\n"
}

// plain is the file of a repository that needs none. It changes nothing, and shows what a team may want next.
func plain(repo *planner.Repo) string {
	text := fmt.Sprintf("# Terrace found %s without this file; `terrace layers` lists them.\n"+
		"# It says only what the code cannot. Every key is described in Terrace's docs/configuration.md.\n",
		english.Plural(len(repo.Units), "unit"))
	isUnusable := func(name string) bool { return !config.IsEnvironmentName(name) }
	if names := slices.DeleteFunc(slices.Clone(repo.Environments), isUnusable); len(names) > 0 {
		text += "\n# Promotion order: each is applied before the next. One approval is needed unless you say otherwise.\n" +
			"environments:\n  - name: " + strings.Join(names, "\n  - name: ") + "\n" +
			"    # approvers: [\"@org/team\"]  # one of them must approve\n" +
			"    # soak: 30m                 # since the one before was applied\n"
	}
	return text + "\n# Directories that hold no layers.\n# ignore: [archive]\n"
}
