package trace

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
)

const maxInstances = 10_000

// A Run is how a root module is run.
type Run struct {
	Dir       string
	Parts     map[string]source.Part // its files, if they are not just those in Dir
	Overlay   string                 // a directory whose content is copied over Dir
	Tofu      bool
	Workspace eval.Value
	Variable  func(name string, fallback eval.Value) eval.Value
}

// A Result is what a unit's code refers to, besides files.
type Result struct {
	Modules map[string]*source.Module // by address without keys; the root's is empty
	Remote  []RemoteCall
	States  []StateRead
	Backend backend.Settings
}

// A RemoteCall is a module block whose source is not in the repository.
type RemoteCall struct{ Address, Source, Version string }

// A StateRead is a data source that reads a state.
type StateRead struct {
	Address   backend.Address
	Outputs   []string
	All       bool
	Block     *source.Block
	Arguments map[string]string // those that say which state it is, such as "config.key"
}

type tracer struct {
	Result
	Run
	inputs    *Inputs
	budget    eval.Budget
	instances int
}

// Trace follows a root module, and adds what it reads to the inputs.
func (in *Inputs) Trace(run Run) Result {
	t := &tracer{Run: run, inputs: in, Result: Result{Modules: map[string]*source.Module{}}}
	root := t.instantiate(run.Dir, nil, "", run.Variable)
	root.walk()
	if block := root.module.Backend; block != nil {
		t.Backend = backend.Settings{}
		for name, expr := range block.Settings {
			flatten(t.Backend, name, root.scope.Eval(expr))
		}
	}
	if t.budget.Spent() {
		in.Problem("%s is too large to follow, so some of its inputs may be unknown; split it, or simplify its loops",
			run.Dir)
	}
	if t.budget.GaveUp() || t.instances > maxInstances {
		in.Widen()
	}
	return t.Result
}

// Flatten reads a backend's settings from an object.
func Flatten(object eval.Value) backend.Settings {
	settings := backend.Settings{}
	flatten(settings, "", object)
	return settings
}

func flatten(settings backend.Settings, name string, value eval.Value) {
	c, ok := value.(*eval.Collection)
	switch {
	case !ok && len(eval.Texts(value)) > 0:
		settings[name] = eval.String(value)
	case ok && c.Map && strings.Count(name, ".") == 0:
		for i, key := range c.Keys {
			flatten(settings, strings.TrimPrefix(name+"."+key, "."), c.Items[i])
		}
	case ok && len(c.Items) == 1:
		flatten(settings, name, c.Items[0])
	}
}

// An instance is a module with the arguments of one call.
type instance struct {
	reader
	tracer   *tracer
	module   *source.Module
	parent   *instance
	address  string
	argument func(name string, fallback eval.Value) eval.Value
	scope    eval.Scope
	memo     eval.Memo
	children map[*source.Block][]*instance
}

func (t *tracer) instantiate(
	dir string, parent *instance, address string, argument func(string, eval.Value) eval.Value,
) *instance {
	n := &instance{
		tracer: t, module: t.inputs.session.Module(dir, t.Tofu), parent: parent, address: address, argument: argument,
		reader: reader{Inputs: t.inputs, cwd: t.Dir, moduleDir: dir}, memo: eval.Memo{},
		children: map[*source.Block][]*instance{},
	}
	if parent != nil {
		n.via = append(slices.Clip(parent.via), dir)
	} else if t.Parts != nil {
		n.module = t.inputs.session.Compose(dir, t.Parts, t.Tofu)
	}
	n.scope = eval.NewScope(n, &t.budget)
	t.Modules[address] = n.module
	n.Watch(Watch{Base: dir, Style: Code}, n.via)
	for _, fault := range n.module.Faults {
		n.Problem("%s", fault)
	}
	if n.module.OverLimit {
		n.Widen()
	}
	return n
}

func (n *instance) walk() {
	for _, block := range n.module.Blocks {
		if len(block.Sites) > 0 || block.ReadsState() {
			for _, scope := range n.instanceScopes(block) {
				n.visit(block, scope)
			}
		}
		if block.Kind == source.Call {
			for _, child := range n.called(block) {
				child.walk()
			}
		}
	}
}

// instanceScopes returns a scope for each instance of a block.
func (n *instance) instanceScopes(block *source.Block) (scopes []eval.Scope) {
	if block.ForEach == nil {
		return []eval.Scope{n.scope}
	}
	elements, _ := n.scope.Elements(block.ForEach)
	for _, element := range elements {
		scopes = append(scopes, n.scope.With("each", each(element, true)))
	}
	if len(scopes) == 0 {
		// Paths that do not depend on the instance still count.
		scopes = append(scopes, n.scope.With("each", eval.Nothing))
	}
	return scopes
}

func each(element eval.Element, isForEach bool) eval.Value {
	// for_each takes no list, so a numbered element is from one that a type constraint has made a set.
	if _, numbered := element.Key.(eval.Constant); numbered && isForEach {
		element.Key = element.Value
	}
	return eval.Object(map[string]eval.Value{"key": element.Key, "value": element.Value})
}

// anyInstance returns one scope that stands for all instances of a block.
func (n *instance) anyInstance(block *source.Block) eval.Scope {
	if block.ForEach == nil {
		return n.scope
	}
	return n.scope.With("each", n.memo.Get("each "+block.Address(), func() eval.Value {
		return anyElement(n.scope, block.ForEach, true)
	}))
}

func anyElement(scope eval.Scope, collection source.Expr, isForEach bool) eval.Value {
	elements, _ := scope.Elements(collection)
	return eval.Lazy(func(name string) eval.Value {
		values := make([]eval.Value, len(elements))
		for i, element := range elements {
			values[i] = eval.Attr(each(element, isForEach), name)
		}
		return eval.Either(values...)
	})
}

func (n *instance) visit(block *source.Block, scope eval.Scope) {
	for _, site := range block.Sites {
		inner := scope
		for _, loop := range site.Loops {
			inner = inner.With(loop.Iterator, anyElement(inner, loop.Over, false))
		}
		value := inner.Eval(site.Expr)
		switch {
		case !site.NamesPaths || block.ReadsState():
		case block.Kind == source.Call && len(n.called(block)) > 0:
			n.mentionFiles(value)
		default:
			n.mentions(site.Name, value)
			n.mentionFrom(inner.Eval(site.WorkingDir), site.Name, value)
		}
	}
	if block.ReadsState() && eval.String(scope.Eval(block.Count)) != "0" {
		n.readState(block, scope)
	}
}

// mentionFiles notes the files handed to a local module. What it does with a directory, its own code shows.
func (n *instance) mentionFiles(value eval.Value) {
	eval.Leaves(value, "", func(_, text string) {
		anchored := source.IsLocal(text) || strings.HasPrefix(text, checkout)
		if name, ok := n.locate(text); ok && anchored && n.session.Tree.Exists(name) {
			n.Add(name, n.via)
		}
	})
}

// mentionFrom notes a command's words as paths from its working directory.
func (n *instance) mentionFrom(workingDir eval.Value, name string, command eval.Value) {
	for _, dir := range eval.Texts(workingDir) {
		if located, ok := n.locate(dir); ok && eval.Exact(dir) && source.RoleOf(name) == source.Command {
			if target, err := n.session.Tree.Resolve(located); err == nil {
				reader{n.Inputs, target.Path, n.moduleDir, n.via}.mentions(name, command)
			}
		}
	}
}

func (n *instance) readState(block *source.Block, scope eval.Scope) {
	outputs, all := n.module.References.Outputs(block.Type, block.Name)
	argument := func(name string) eval.Value { return scope.Eval(block.Arguments[name]) }
	add := func(address backend.Address, arguments map[string]string) {
		n.tracer.States = append(n.tracer.States, StateRead{address, outputs, all, block, arguments})
	}
	workspaces := eval.Call("coalesce", argument("workspace"), eval.Text(backend.DefaultWorkspace))
	for _, workspace := range eval.Texts(workspaces) {
		if block.Type == source.TFEOutputs {
			organization := eval.String(eval.Call("coalesce", argument("organization"), eval.Unknown))
			add(backend.Address{Type: backend.Cloud, Store: eval.Hole + "/" + organization, Key: workspace},
				map[string]string{"organization": organization, "workspace": workspace})
			continue
		}
		typ := eval.String(argument("backend"))
		for _, config := range eval.Choices(argument("config")) {
			for _, settings := range alternatives(config, backend.KeySetting(typ)) {
				if name, ok := n.locate(settings["path"]); typ == backend.Local && ok {
					add(backend.LocalAddress(name), map[string]string{"config.path": eval.Hole + pathEnd(settings["path"])})
				} else if address, _ := backend.Locate(typ, settings, workspace); address.Type != "" {
					add(address, backend.Identity(typ, settings, workspace))
				}
			}
		}
	}
}

// pathEnd drops the start of a path, which path.module or path.cwd may spell in another way.
func pathEnd(name string) string { return strings.TrimLeft(strings.TrimPrefix(name, checkout), "./") }

// alternatives returns a backend's settings once for each key that it may have.
func alternatives(config eval.Value, keySetting string) (all []backend.Settings) {
	settings := Flatten(config)
	if c, ok := config.(*eval.Collection); !ok || c.Loose {
		settings[keySetting] = eval.Hole
	}
	for _, key := range eval.Texts(eval.Attr(config, keySetting)) {
		settings = maps.Clone(settings)
		settings[keySetting] = key
		all = append(all, settings)
	}
	if len(all) == 0 {
		return append(all, settings)
	}
	return all
}
