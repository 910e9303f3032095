package trace

import (
	"fmt"
	"path"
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
	stack.generate(s.newTerragrunt(stack.Dir), 0)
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
func (s *Stack) generate(t *Terragrunt, depth int) {
	file := tree.Join(t.Dir, StackFile)
	c := t.open(file, t.Dir)
	body := *c.document.Body
	for _, included := range c.included() {
		body.Blocks = slices.Concat(body.Blocks, included.document.Body.Blocks)
	}
	c.document, c.includes = &source.Document{Body: &body}, nil
	c.evaluateAll(&body)
	var components []component
	for _, block := range body.Blocks {
		if found, ok := s.place(c, block, depth); ok {
			components = append(components, found)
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
			s.generate(found.start(), depth+1)
		default:
			unknown := found.start()
			unknown.watchSettingsAbove()
			unknown.Problem("%s: the stack %q comes from outside the repository, so its units cannot be known; "+
				"copy its %s into the repository", c.where(found.block), found.block.Labels[0], StackFile)
			s.Units = append(s.Units, unknown)
		}
	}
}

func (c component) isUnit() bool { return c.block.Type == "unit" }

func (c *terragruntConfig) where(block *hclsyntax.Block) string {
	return fmt.Sprintf("%s:%d", c.session.Tree.Origin(c.file), block.TypeRange.Start.Line)
}

// place copies a block's template to where Terragrunt would.
func (s *Stack) place(c *terragruntConfig, block *hclsyntax.Block, depth int) (component, bool) {
	enabled, known := eval.Truth(c.attribute(block.Body, "enabled"))
	if block.Type != "unit" && block.Type != "stack" || len(block.Labels) != 1 || known && !enabled {
		return component{}, false
	}
	found := component{block: block, stack: c, dir: c.destination(block)}
	found.source = eval.String(c.attribute(block.Body, "source"))
	local, _, _ := strings.Cut(strings.TrimPrefix(found.source, "file://"), "?")
	name, inside := c.locate(local)
	found.isCopied = inside && c.unit.isDir(name)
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
	template, _ := c.Follow(name, nil)
	s.Templates = append(s.Templates, c.session.Tree.Origin(template.Path))
	c.session.Tree.Copy(template.Path, found.dir)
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
	// What an autoinclude block says is evaluated in the stack, and holds for the unit.
	inUnit := *c.stack
	inUnit.reader = reader{Inputs: t.Inputs, cwd: t.Dir, moduleDir: t.Dir}
	switch file := tree.Join(t.Dir, unitFile); {
	case !c.isCopied:
		t.HasSource, t.Remote, t.Variables = true, []RemoteCall{{Source: c.source}}, eval.Unknown
		t.BackendType = eval.Hole
		t.watchSettingsAbove()
		eval.Leaves(t.givenValues(), "", func(_, text string) {
			if source.IsLocal(text) || strings.HasPrefix(text, checkout) {
				t.depend(&inUnit, eval.Text(text), Dependency{All: true})
				inUnit.mention(text, source.Path)
			}
		})
	case t.session.Tree.Exists(file + ".json"):
		t.read(file + ".json")
	default:
		t.read(file)
	}
	for _, block := range c.block.Body.Blocks {
		if block.Type == "autoinclude" {
			inUnit.document, inUnit.memo = &source.Document{Body: block.Body}, eval.Memo{}
			t.merge(&inUnit, &source.References{}, true)
		}
	}
	return t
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
