package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// Call implements [eval.Host].
func (n *instance) Call(name string, args []eval.Value) (eval.Value, bool) {
	return n.call(name, args, n.scope)
}

// Variable implements [eval.Host] with Terraform's names.
func (n *instance) Variable(kind string) eval.Value {
	switch kind {
	case "var":
		return n.lazy(kind, n.variable)
	case "local":
		return n.lazy(kind, func(name string) eval.Value { return evalOrUnknown(n.scope, n.module.Locals[name]) })
	case "module":
		return n.lazy(kind, n.outputs)
	case "path":
		return eval.Lazy(n.path)
	case "terraform", "tofu":
		return eval.Lazy(func(string) eval.Value { return n.tracer.Workspace })
	case source.Data:
		return eval.Lazy(func(typ string) eval.Value { return n.resources(source.Data, typ) })
	}
	return n.resources(source.Resource, kind)
}

func (n *instance) lazy(kind string, compute func(name string) eval.Value) eval.Value {
	return eval.Lazy(func(name string) eval.Value {
		return n.memo.Get(kind+"."+name, func() eval.Value { return compute(name) })
	})
}

func evalOrUnknown(scope eval.Scope, expr source.Expr) eval.Value {
	if expr == nil {
		return eval.Unknown
	}
	return scope.Eval(expr)
}

func (n *instance) variable(name string) eval.Value {
	declared := n.module.Variables[name]
	return eval.Conform(n.argument(name, evalOrUnknown(n.scope, declared.Default)), declared.Type)
}

func (n *instance) path(name string) eval.Value {
	switch relative := tree.Rel(n.cwd, n.moduleDir); {
	case name == "cwd":
		return absolute(n.cwd)
	case name == "root":
		return eval.Text(".")
	case source.IsLocal(relative):
		return eval.Text(relative)
	default:
		return eval.Text("./" + relative) // the dot marks it as a path wherever it ends up
	}
}

// repeated wraps what stands for every instance of a block with count or for_each.
func repeated(block *source.Block, instance eval.Value) eval.Value {
	switch {
	case block.ForEach != nil:
		return &eval.Collection{Map: true, Keys: []string{eval.Hole}, Items: []eval.Value{instance}, Loose: true}
	case block.Count != nil:
		return &eval.Collection{Items: []eval.Value{instance}, Loose: true}
	}
	return instance
}

func (n *instance) outputs(call string) eval.Value {
	block := n.module.Block(source.Call, "", call)
	if block == nil || len(n.called(block)) != 1 {
		return eval.Unknown
	}
	child := n.called(block)[0]
	return repeated(block, child.lazy("output", func(name string) eval.Value {
		return evalOrUnknown(child.scope, child.module.Outputs[name])
	}))
}

// resources knows only the arguments that may be paths, such as an archive's output_path.
func (n *instance) resources(kind, typ string) eval.Value {
	if !strings.Contains(typ, "_") {
		return eval.Unknown
	}
	return eval.Lazy(func(name string) eval.Value {
		block := n.module.Block(kind, typ, name)
		if block == nil || block.ReadsState() {
			return eval.Unknown
		}
		return repeated(block, n.lazy(block.Address(), func(argument string) eval.Value {
			return evalOrUnknown(n.anyInstance(block), block.Arguments[argument])
		}))
	})
}

// codeDirs lists the modules that a path with holes may name. A hole stands for one directory's name, or a part of it.
func (s *Session) codeDirs(pattern string) []string {
	pattern = path.Clean(pattern)
	base, glob := tree.SplitGlob(strings.ReplaceAll(pattern, eval.Hole, "*") + "/*")
	target, err := s.Tree.Resolve(base)
	if err != nil {
		return nil
	}
	var dirs []string
	for _, match := range s.expand(Watch{target.Path, glob, Glob}) {
		if tfconfig.IsCode(path.Base(match.Name)) {
			dirs = append(dirs, path.Join(target.Path, path.Dir(match.Name)))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// modulesEndingLike lists the modules that a source may name if only its end is known.
func (s *Session) modulesEndingLike(from string) []string {
	tail := path.Clean("/" + from[strings.LastIndex(from, eval.Hole)+1:])
	if tail == "/" {
		return nil
	}
	return s.codeDirs("**" + tail)
}
