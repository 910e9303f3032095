package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// called returns the local modules that a block calls. OpenTofu lets the source depend on variables.
func (n *instance) called(block *source.Block) []*instance {
	if children, ok := n.children[block]; ok {
		return children
	}
	n.children[block] = nil
	address := strings.TrimPrefix(n.address+".module."+block.Name, ".")
	for _, from := range eval.Texts(n.scope.Eval(block.Arguments["source"])) {
		if inside, ok := strings.CutPrefix(from, checkout+"/"); ok {
			from = "./" + tree.Rel(n.moduleDir, ".") + "/" + inside // as in code that Terragrunt generates
		}
		var dirs []string
		if source.IsLocal(from) {
			dirs = n.moduleDirs(block, strings.ReplaceAll(from, `\`, "/"))
			dirs = append(dirs, n.admit(block, n.overlaid(from))...)
		} else {
			version := eval.String(n.scope.Eval(block.Arguments["version"]))
			n.tracer.Remote = append(n.tracer.Remote, RemoteCall{address, from, version})
		}
		if strings.HasPrefix(from, eval.Hole) {
			dirs = n.admit(block, n.session.modulesEndingLike(from))
		}
		for _, dir := range dirs {
			argument := func(name string, fallback eval.Value) eval.Value {
				if expr, ok := block.Arguments[name]; ok {
					return orDefault(n.anyInstance(block).Eval(expr), fallback)
				}
				return fallback
			}
			n.children[block] = append(n.children[block], n.tracer.instantiate(dir, n, address, argument))
		}
	}
	return n.children[block]
}

// orDefault allows for nullable = false, which turns null into the default.
func orDefault(value, fallback eval.Value) eval.Value {
	if constant, ok := value.(eval.Constant); ok && constant.IsNull() && len(eval.Texts(fallback)) > 0 {
		return eval.Either(value, fallback)
	}
	return value
}

// overlaid returns the directory that Terragrunt lays over a module in the working copy, if there is one.
func (n *instance) overlaid(from string) []string {
	dir := path.Join(n.moduleDir, from)
	if n.tracer.Overlay == "" || n.tracer.Overlay == n.cwd || !tree.Within(dir, n.cwd) {
		return nil
	}
	return n.session.codeDirs(glob.Quote(path.Join(n.tracer.Overlay, tree.Rel(n.cwd, dir))))
}

// admit keeps those of the modules that a call may name which are not among its callers.
func (n *instance) admit(block *source.Block, candidates []string) (dirs []string) {
	for _, dir := range candidates {
		if dir != n.cwd && !slices.Contains(n.via, dir) {
			dirs = append(dirs, n.moduleDirs(block, "./"+tree.Rel(n.moduleDir, dir))...)
		}
	}
	return dirs
}

func (n *instance) moduleDirs(block *source.Block, from string) (dirs []string) {
	where := n.module.Origin(block)
	if !eval.Exact(from) {
		return n.admit(block, n.session.codeDirs(n.moduleDir+"/"+from))
	}
	target, err := n.Follow(n.moduleDir+"/"+from, n.via)
	if err != nil {
		n.Problem("%s:%d: the source of module %q %v; move the module into the repository, or give it a remote source", where,
			block.Line, block.Name, err)
		return nil
	}
	for caller := n; caller != nil; caller = caller.parent {
		if caller.moduleDir == target.Path {
			n.Problem("%s:%d: modules call each other in a circle: %s; remove one of the calls", where, block.Line,
				strings.Join(slices.Concat([]string{n.cwd}, n.via, []string{target.Path}), " → "))
			return nil
		}
	}
	if n.tracer.instances++; n.tracer.instances > maxInstances {
		n.Problem("%s makes more than %d module calls; split it", n.cwd, maxInstances)
		return nil
	}
	if target.Kind != tree.Dir {
		// It may be fetched before init, and is read as soon as it is committed.
		n.addTarget(target, n.via)
		return nil
	}
	return []string{target.Path}
}
