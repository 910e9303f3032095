package trace

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// The files of Terragrunt's stacks.
const (
	StackFile  = "terragrunt.stack.hcl"
	valuesFile = "terragrunt.values.hcl"
	unitFile   = "terragrunt.hcl"

	autoincludeFile      = "terragrunt.autoinclude.hcl"
	stackAutoincludeFile = "terragrunt.autoinclude.stack.hcl"
)

// Limits of one committed stack.
const (
	maxStackDepth = 20
	maxComponents = 20_000
)

// A Stack is what "terragrunt stack generate" would make of a committed terragrunt.stack.hcl.
type Stack struct {
	Dir       string
	Units     []*Terragrunt
	Templates []string // the directories that it copies, at any depth
	Pinned    []string // those that it takes from a repository, which may be this one at another commit

	session *Session
	units   []component
	count   int
}

// A component is a unit or a stack that a stack file declares.
type component struct {
	block    *hclsyntax.Block
	stack    *terragruntConfig
	dir      string
	source   string
	isCopied bool // its template is in the repository
}

// StackUsesValues reports whether a stack file refers to values that no file beside it gives.
func (s *Session) StackUsesValues(file string) bool {
	return s.Document(file).UsesValues && !s.Tree.Exists(path.Join(path.Dir(file), valuesFile))
}

// Stack makes the tree look as it does once a stack is generated. It must not run beside other uses of the tree.
func (s *Session) Stack(file string) *Stack {
	stack := &Stack{Dir: path.Dir(file), session: s}
	stack.generate(s.newTerragrunt(stack.Dir), nil, 0)
	// Units are read once all are there, since one may read another's files.
	for _, c := range stack.units {
		stack.Units = append(stack.Units, c.readUnit())
	}
	for _, unit := range stack.Units {
		unit.Stack = stack.Dir
	}
	return stack
}

// generate follows the stack file in t's directory. If it cannot tell all of the units, t itself stands for them.
// given are the blocks that the stack above adds.
func (s *Stack) generate(t *Terragrunt, given *terragruntConfig, depth int) {
	file := tree.Join(t.Dir, StackFile)
	c := t.open(file, t.Dir)
	body := *c.document.Body
	for _, included := range c.included() {
		body.Blocks = slices.Concat(body.Blocks, included.document.Body.Blocks)
	}
	c.document, c.includes = &source.Document{Body: &body}, nil
	c.evaluateAll(&body)
	configs := []*terragruntConfig{c}
	if beside := tree.Join(t.Dir, stackAutoincludeFile); given == nil && t.session.Tree.Exists(beside) {
		given = t.open(beside, t.Dir)
		given.evaluateAll(given.document.Body)
	}
	if given != nil {
		configs = append(configs, given)
	}
	var components []component
	for _, config := range configs {
		for _, block := range config.document.Body.Blocks {
			if config == c && given.declares(block) {
				continue
			}
			if found, ok := s.place(config, block, depth); ok {
				components = append(components, found)
			}
		}
	}
	t.checkBudget(file)
	if len(t.Problems) > 0 && !slices.ContainsFunc(components, component.isUnit) {
		s.Units = append(s.Units, t)
	}
	for _, found := range components {
		switch {
		case found.isUnit():
			s.units = append(s.units, found)
		case found.isCopied:
			nested := found.start()
			s.generate(nested, found.autoinclude(nested), depth+1)
		default:
			unknown := found.start()
			unknown.watchSettingsAbove()
			unknown.Problem("%s: the stack %q comes from outside the repository, so its units cannot be known; "+
				"copy its %s into the repository", c.where(found.block), found.block.Labels[0], StackFile)
			s.Units = append(s.Units, unknown)
		}
	}
}

// declares reports whether c, which may be nil, has a block of the same kind and name.
func (c *terragruntConfig) declares(block *hclsyntax.Block) bool {
	return c != nil && slices.ContainsFunc(c.document.Body.Blocks, func(own *hclsyntax.Block) bool {
		return own.Type == block.Type && slices.Equal(own.Labels, block.Labels)
	})
}

// autoinclude returns what such a block says, if there is one. It is evaluated in the stack, and holds for t.
func (c component) autoinclude(t *Terragrunt) *terragruntConfig {
	for _, block := range c.block.Body.Blocks {
		if block.Type == "autoinclude" {
			given := *c.stack
			given.reader = reader{Inputs: t.Inputs, cwd: t.Dir, moduleDir: t.Dir}
			given.unit, given.dir, given.document, given.memo = t, t.Dir, &source.Document{Body: block.Body}, eval.Memo{}
			return &given
		}
	}
	return nil
}

func (c component) isUnit() bool { return c.block.Type == "unit" }

func (c *terragruntConfig) where(block *hclsyntax.Block) string {
	return fmt.Sprintf("%s:%d", c.session.Tree.Origin(c.file), block.TypeRange.Start.Line)
}

var remoteFolder = regexp.MustCompile(`[^:]//(.+)`)

// place copies a block's template to where Terragrunt would.
func (s *Stack) place(c *terragruntConfig, block *hclsyntax.Block, depth int) (component, bool) {
	if block.Type != "unit" && block.Type != "stack" || len(block.Labels) != 1 {
		return component{}, false
	}
	found := component{block: block, stack: c, dir: c.destination(block)}
	found.source = eval.String(c.attribute(block.Body, "source"))
	local, _, _ := strings.Cut(strings.TrimPrefix(found.source, "file://"), "?")
	name, inside := c.locateSource(local, c.attribute(block.Body, withCAS))
	if found.isCopied = inside && c.unit.isDir(name); found.isCopied {
		template, _ := c.Follow(name, nil)
		name = template.Path
		s.Templates = append(s.Templates, c.session.Tree.Origin(name))
	} else if folder := remoteFolder.FindStringSubmatch(local); folder != nil {
		s.Pinned = append(s.Pinned, path.Clean(folder[1]))
	}
	if enabled, known := eval.Truth(c.attribute(block.Body, "enabled")); known && !enabled {
		return component{}, false
	}
	fault := ""
	switch s.count++; {
	case depth >= maxStackDepth || s.count > maxComponents:
		fault = "is in a stack that holds itself, or is too large; simplify it"
		c.Widen()
	case !eval.Exact(found.dir) || local == "" || strings.HasPrefix(local, eval.Hole):
		fault = "has a path or source that cannot be known without running anything; write it out"
		c.Widen()
	case !tree.Within(found.dir, c.dir):
		fault = "has a path outside its stack; correct it"
	case !found.isCopied && (source.IsLocal(local) || strings.HasPrefix(local, checkout)):
		fault = "has a source that is not a directory of the repository; correct it"
		c.read(local + "/" + unitFile)
	}
	if fault != "" {
		c.Problem("%s: the %s %q %s", c.where(block), block.Type, block.Labels[0], fault)
		return component{}, false
	}
	if !found.isCopied {
		c.session.Tree.Make(found.dir)
		return found, true
	}
	c.session.Tree.Copy(name, found.dir)
	return found, true
}

func (c *terragruntConfig) destination(block *hclsyntax.Block) string {
	dir := eval.String(c.attribute(block.Body, "path"))
	if beside, _ := eval.Truth(c.attribute(block.Body, "no_dot_terragrunt_stack")); beside {
		return path.Join(c.dir, dir)
	}
	return path.Join(c.dir, tree.StackDir, dir)
}

// componentPath is unit.NAME or stack.NAME in a stack file.
func (c *terragruntConfig) componentPath(kind, name string) eval.Value {
	return c.memo.Get(kind+"."+name, func() eval.Value {
		for _, block := range c.document.Body.Blocks {
			if block.Type == kind && slices.Contains(block.Labels, name) {
				return eval.Object(map[string]eval.Value{"path": absolute(c.destination(block)), "name": eval.Text(name)})
			}
		}
		return eval.Unknown
	})
}

// start returns a component with its values, and with all that its stack reads.
func (c component) start() *Terragrunt {
	t := c.stack.session.newTerragrunt(c.dir)
	if c.block.Body.Attributes["values"] != nil {
		t.values = c.stack.attribute(c.block.Body, "values")
	}
	t.Include(c.stack.Inputs)
	return t
}

func (c component) readUnit() *Terragrunt {
	t := c.start()
	var given []*terragruntConfig
	if config := c.autoinclude(t); config != nil {
		given = append(given, config)
	}
	switch file := tree.Join(t.Dir, unitFile); {
	case !c.isCopied:
		c.assumeTemplate(t)
		t.mergeAll(given)
		t.HasSource = true
	case t.session.Tree.Exists(file + ".json"):
		t.read(file+".json", given...)
	default:
		t.read(file, given...)
	}
	return t
}

// assumeTemplate gives a unit whose template is in another repository all that its values may lead to.
func (c component) assumeTemplate(t *Terragrunt) {
	t.Remote, t.Variables, t.BackendType = []RemoteCall{{Source: c.source}}, eval.Unknown, eval.Hole
	t.watchSettingsAbove()
	own := &terragruntConfig{reader: reader{Inputs: t.Inputs, cwd: t.Dir, moduleDir: t.Dir}}
	eval.Leaves(t.givenValues(), "", func(_, text string) {
		isAnchored := source.IsLocal(text) || strings.HasPrefix(text, checkout)
		if isAnchored {
			t.depend(own, eval.Text(text), Dependency{All: true})
			own.mention(text, source.Path)
		}
		// The template may look for the path from the stack's directory, or from any above it.
		for _, dir := range tree.Upwards(c.stack.dir) {
			if eval.Exact(text) && strings.ContainsAny(text, "./") && !strings.HasPrefix(text, "../") {
				reader{Inputs: t.Inputs, cwd: dir, moduleDir: t.Dir}.mention(text, source.Path)
			}
		}
	})
}

// watchSettingsAbove notes what a template that cannot be seen may find in its parent folders.
func (t *Terragrunt) watchSettingsAbove() {
	for _, dir := range tree.Upwards(t.Dir)[1:] {
		t.Watch(Watch{dir, "*.{hcl,json,yaml,yml,tfvars}", Glob}, nil)
	}
}

// givenValues are those of the unit's stack, or else those in a file beside it.
func (t *Terragrunt) givenValues() eval.Value {
	if t.values != nil {
		return t.values
	}
	file := tree.Join(t.Dir, valuesFile)
	t.Add(file, nil)
	t.values, t.UsesValues = eval.Unknown, !t.session.Tree.Exists(file)
	if settings := t.session.Settings(file); settings.Fault == nil {
		t.values = eval.Object(settings.Values)
	}
	return t.values
}
