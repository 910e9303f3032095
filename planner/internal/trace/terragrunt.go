package trace

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// Terragrunt is what a terragrunt.hcl says, with all that it includes. No command is run to learn it.
type Terragrunt struct {
	*Inputs
	Dir          string
	Includes     []string // files
	HasSource    bool
	Sources      []string // the local modules that it may run
	Remote       []RemoteCall
	Variables    eval.Value
	VarFiles     []string
	BackendType  string
	Backend      backend.Settings
	Dependencies []Dependency
	Binary       string
	Constraint   string
	Skip         bool
	UsesValues   bool   // it refers to values that nothing gives it
	Stack        string // the directory of the committed stack that generates it

	budget      eval.Budget
	configs     map[string]*terragruntConfig // those read with read_terragrunt_config
	runsScript  bool
	values      eval.Value            // from its stack
	generated   map[string]generated  // by the name of the block
	arguments   []string              // the words that extra_arguments pass
	environment map[string]eval.Value // the variables that they set through TF_VAR_
}

// A Dependency is another Terragrunt unit, by its directory, which may have holes.
type Dependency struct {
	Name, File string // of its block
	Dir        string
	Outputs    []string
	All        bool
	Mocked     bool
	OnlyOrder  bool
}

func (s *Session) newTerragrunt(dir string) *Terragrunt {
	return &Terragrunt{
		Inputs: s.NewInputs(), Dir: dir, Variables: eval.Object(nil), configs: map[string]*terragruntConfig{},
		generated: map[string]generated{}, environment: map[string]eval.Value{},
	}
}

// Terragrunt reads a terragrunt.hcl.
func (s *Session) Terragrunt(file string) *Terragrunt {
	t := s.newTerragrunt(path.Dir(file))
	t.read(file)
	return t
}

// read merges a config with what it includes, and then with those that its stack gives it.
func (t *Terragrunt) read(file string, given ...*terragruntConfig) {
	child := t.open(file, t.Dir)
	configs := append(child.included(), child)
	if beside := tree.Join(t.Dir, autoincludeFile); t.session.Tree.Exists(beside) {
		configs = append(configs, t.open(beside, t.Dir))
	}
	t.mergeAll(append(configs, given...))
	t.checkBudget(file)
}

func (t *Terragrunt) mergeAll(configs []*terragruntConfig) {
	var references source.References
	for _, config := range configs {
		references.StateUses = append(references.StateUses, config.document.StateUses...)
	}
	for _, config := range configs {
		config.evaluateAll(config.document.Body)
		if config.strategy != "no_merge" {
			deep := slices.ContainsFunc(configs, func(c *terragruntConfig) bool { return c.strategy == "deep" })
			t.merge(config, &references, deep)
		}
	}
	t.findSource(configs)
}

func (t *Terragrunt) checkBudget(file string) {
	if t.budget.Spent() {
		t.Problem("%s is too large to follow; simplify its loops", t.session.Tree.Origin(file))
	}
	if t.budget.GaveUp() {
		t.Widen()
	}
}

// WatchSurroundings notes the files that Terragrunt copies from the unit's directory, and those that a script may read.
// It needs the session to know its roots.
func (t *Terragrunt) WatchSurroundings() {
	t.Watch(Watch{t.Dir, eval.Hole, Loosely}, nil)
	t.Watch(Watch{Base: t.Dir, Style: Code}, nil)
	if t.generatesUnknownCode() || t.HasSource && len(t.Sources)+len(t.Remote) == 0 {
		t.WatchEveryModule()
	}
	if !t.runsScript {
		return
	}
	for _, dir := range tree.Upwards(t.Dir)[1:] {
		if slices.ContainsFunc(t.Includes, func(file string) bool { return tree.Within(dir, path.Dir(file)) }) {
			t.Watch(Watch{dir, "*.{json,yaml,yml,toml,env,ini,txt}", Glob}, nil)
		}
	}
}

func (t *Terragrunt) merge(c *terragruntConfig, references *source.References, deep bool) {
	if inputs := c.attribute(c.document.Body, "inputs"); len(eval.Choices(inputs)) > 0 {
		if deep {
			inputs = deepMerge(t.Variables, inputs, 0)
		}
		t.Variables = eval.Call("merge", t.Variables, inputs)
		eval.Leaves(inputs, "", func(_, text string) {
			if strings.HasPrefix(text, checkout) {
				c.mention(text, source.Path)
			}
		})
	}
	binary := path.Base(eval.String(c.attribute(c.document.Body, "terraform_binary")))
	if binary == "terraform" || binary == "tofu" {
		t.Binary = binary
	}
	constraint := eval.String(c.attribute(c.document.Body, "terraform_version_constraint"))
	if constraint != "" && eval.Exact(constraint) {
		t.Constraint = constraint
	}
	if skip, known := eval.Truth(c.attribute(c.document.Body, "skip")); known && c.dir == path.Dir(c.file) {
		t.Skip = skip
	}
	t.mergeBackend(c, deep)
	t.mergeGenerated(c)
	t.mergeExclude(c)
	for _, block := range c.document.Body.Blocks {
		t.mergeBlock(c, block, references)
	}
}

// deepMerge keeps both sides of every key, which is enough for finding paths.
func deepMerge(parent, child eval.Value, depth int) eval.Value {
	p, parentOK := parent.(*eval.Collection)
	c, childOK := child.(*eval.Collection)
	switch {
	case !parentOK || !childOK:
		return child
	case depth > 8:
		return eval.Either(parent, child)
	case !c.Map:
		return eval.Call("concat", p, c)
	}
	merged := *c
	merged.Items = slices.Clone(c.Items)
	for i, key := range c.Keys {
		merged.Items[i] = deepMerge(eval.Attr(p, key), c.Items[i], depth+1)
	}
	return eval.Call("merge", p, &merged)
}

func (t *Terragrunt) mergeBackend(c *terragruntConfig, deep bool) {
	if state := c.section("remote_state"); len(eval.Choices(state)) > 0 {
		settings := alternatives(eval.Attr(state, "config"), "")[0]
		if deep {
			inherited := maps.Clone(t.Backend)
			maps.DeleteFunc(inherited, func(name, _ string) bool { return settings[name] != "" })
			maps.Copy(settings, inherited)
		}
		t.BackendType, t.Backend = cmp.Or(eval.String(eval.Attr(state, "backend")), t.BackendType), settings
	}
	generated, _ := eval.Elements(c.section("generate"))
	for _, generate := range generated {
		contents := eval.String(eval.Attr(generate.Value, "contents"))
		disabled, _ := eval.Truth(eval.Attr(generate.Value, "disable"))
		if disabled || !strings.Contains(contents, "terraform") {
			continue
		}
		if block := source.ParseFile(parseable(contents), false).Backend; block != nil {
			t.BackendType, t.Backend = block.Type, backend.Settings{}
			for name, expr := range block.Settings {
				t.Backend[name] = eval.String(eval.Literal(expr))
			}
		}
	}
}

func (t *Terragrunt) mergeBlock(c *terragruntConfig, block *hclsyntax.Block, references *source.References) {
	switch block.Type {
	case "dependency":
		if enabled, known := eval.Truth(c.attribute(block.Body, "enabled")); known && !enabled || len(block.Labels) != 1 {
			return
		}
		outputs, all := references.Outputs(source.Dependency, block.Labels[0])
		skipped, _ := eval.Truth(c.attribute(block.Body, "skip_outputs"))
		t.depend(c, c.attribute(block.Body, "config_path"), Dependency{
			Name: block.Labels[0], File: c.file,
			Outputs:   outputs,
			All:       all || len(outputs) == 0 && !skipped,
			Mocked:    block.Body.Attributes["mock_outputs"] != nil,
			OnlyOrder: skipped,
		})
	case "dependencies":
		t.depend(c, c.attribute(block.Body, "paths"), Dependency{OnlyOrder: true})
	case "terraform":
		for _, inner := range block.Body.Blocks {
			c.mentions("execute", c.attribute(inner.Body, "execute"))
			t.mergeArguments(c, inner.Body)
			for _, list := range []string{"required_var_files", "optional_var_files"} {
				eval.Leaves(c.attribute(inner.Body, list), "", func(_, text string) {
					c.read(text)
					if name, ok := c.locate(text); ok && t.session.Tree.Exists(name) {
						t.VarFiles = append(t.VarFiles, name)
					}
				})
			}
		}
	}
}

// mergeExclude takes a unit that may not be planned, or not be applied, for one that is skipped.
func (t *Terragrunt) mergeExclude(c *terragruntConfig) {
	if len(eval.Choices(c.section("exclude"))) == 0 {
		return
	}
	exclude := c.closely().section("exclude")
	excluded, _ := eval.Truth(eval.Attr(exclude, "if"))
	actions, _ := eval.Elements(eval.Attr(exclude, "actions"))
	t.Skip = excluded && slices.ContainsFunc(actions, func(action eval.Element) bool {
		return slices.Contains([]string{"plan", "apply", "all", "all_except_output"}, eval.String(action.Value))
	})
}

func (t *Terragrunt) depend(c *terragruntConfig, paths eval.Value, dependency Dependency) {
	eval.Leaves(paths, "", func(_, text string) {
		if name, ok := c.locate(text); ok {
			if dependency.Dir = path.Clean(name); strings.HasSuffix(dependency.Dir, ".hcl") {
				dependency.Dir = path.Dir(dependency.Dir)
			}
			t.Dependencies = append(t.Dependencies, dependency)
		}
	})
}

// findSource takes the source of the last config that has one.
func (t *Terragrunt) findSource(configs []*terragruntConfig) {
	for _, c := range slices.Backward(configs) {
		sources := eval.Texts(eval.Attr(c.section("terraform"), "source"))
		if t.HasSource = len(sources) > 0; !t.HasSource || c.strategy == "no_merge" {
			continue
		}
		for _, from := range sources {
			t.addSource(c, from)
		}
		return
	}
}

func (t *Terragrunt) addSource(c *terragruntConfig, from string) {
	local, _, _ := strings.Cut(from, "?")
	name, ok := c.locateSource(local, eval.Attr(c.section("terraform"), withCAS))
	switch {
	case strings.HasPrefix(local, eval.Hole):
		t.Sources = append(t.Sources, t.session.modulesEndingLike(local)...)
	case !source.IsLocal(local) && !strings.HasPrefix(local, checkout) && !t.isDir(name):
		t.Remote = append(t.Remote, RemoteCall{Source: from})
	case ok && !eval.Exact(local):
		t.Sources = append(t.Sources, t.session.codeDirs(name)...)
	case ok:
		if target, err := t.Follow(name, nil); err != nil {
			t.Problem("%s: the source %q %v; move the module into the repository, or give it a remote source", c.file, from, err)
		} else {
			t.Sources = append(t.Sources, target.Path)
		}
	}
}

// withCAS has a relative source start at the template, and not at its copy.
const withCAS = "update_source_with_cas"

func (c *terragruntConfig) locateSource(local string, fromTemplate eval.Value) (string, bool) {
	r := c.reader
	if yes, _ := eval.Truth(fromTemplate); yes {
		r.cwd = path.Dir(c.session.Tree.Origin(c.file))
	}
	return r.locate(local)
}

func (t *Terragrunt) isDir(name string) bool {
	target, err := t.session.Tree.Resolve(name)
	return err == nil && target.Kind == tree.Dir
}
