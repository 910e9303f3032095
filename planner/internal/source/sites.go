package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/planner/internal/eval"
)

// A Site is an argument that may read or name a file.
type Site struct {
	Name       string
	Expr       Expr
	Loops      []Loop // the dynamic blocks around it
	NamesPaths bool   // its value goes to a provider or module, which may open it
	WorkingDir Expr   // where a command runs, if the block says
}

// A Loop is a dynamic block.
type Loop struct {
	Iterator string
	Over     Expr
}

// A Role is what an argument's name says about its strings.
type Role int

// The roles, from weakest to strongest.
const (
	Plain     Role = iota
	Path           // a file, even without a leading ./
	Directory      // a file or a directory that is read whole
	Command        // words, any of which may be a path
)

// RoleOf tells an argument's role from its name.
func RoleOf(name string) Role {
	switch name {
	case "command", "commands", "program", "inline", "interpreter", "execute", "cmd", "args":
		return Command
	case "source_dir", "source_directory", "source_path", "context", "build_context", "context_path",
		"docker_context_path", "chart",
		"base_dir", "directory", "source_code_path":
		return Directory
	}
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "path", "paths", "file", "files", "filename", "filepath", "dir", "source", "script", "scripts", "dockerfile",
		"playbook", "zip", "package":
		return Path
	}
	return Plain
}

// ReadsFile reports whether a function's first argument is a path.
func ReadsFile(function string) bool {
	return strings.HasPrefix(function, "file") || function == "templatefile"
}

// References are what a file's expressions say about other states and about workspaces.
type References struct {
	StateUses       []StateUse
	UsesWorkspace   bool
	UsesValues      bool // those that a Terragrunt stack gives
	WorkspaceTables []Table
}

// A StateUse is a reference to a remote state's output, or to all of them if Output is empty.
type StateUse struct{ Type, Name, Output string }

// A Table is a lookup whose key may be the workspace's name.
type Table struct{ Collection, Key Expr }

func (f *File) findSites(block *Block, body *hclsyntax.Body, loops []Loop, usesPaths bool) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		expr := body.Attributes[name].Expr
		if name == "description" || name == "depends_on" || name == "source" && block.Kind == Call {
			continue
		}
		found := f.Scan(expr)
		namesPaths := usesPaths && name != "for_each" && (found.mayBePath || RoleOf(name) != Plain)
		if found.readsFile || namesPaths {
			block.Sites = append(block.Sites, Site{name, expr, loops, namesPaths, argument(body.Attributes, "working_dir")})
		}
	}
	for _, nested := range body.Blocks {
		inner := loops
		if nested.Type == "dynamic" && len(nested.Labels) == 1 {
			loop := Loop{nested.Labels[0], argument(nested.Body.Attributes, "for_each")}
			if iterator := argument(nested.Body.Attributes, "iterator"); iterator != nil {
				loop.Iterator = hcl.ExprAsKeyword(iterator)
			}
			if inner = append(slices.Clip(loops), loop); loop.Over != nil && f.Scan(loop.Over).readsFile {
				block.Sites = append(block.Sites, Site{Expr: loop.Over, Loops: loops})
			}
		}
		f.findSites(block, nested.Body, inner, usesPaths && nested.Type != "lifecycle")
	}
}

type traits struct{ readsFile, mayBePath bool }

// Scan notes an expression's references, and returns what else it holds.
func (r *References) Scan(expr Expr) (found traits) {
	var narrowed hclsyntax.Node
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch e := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			found.readsFile = found.readsFile || ReadsFile(e.Name)
			if e.Name == "lookup" && len(e.Args) > 1 {
				r.noteTable(e.Args[0], e.Args[1])
			}
		case *hclsyntax.IndexExpr:
			r.noteTable(e.Collection, e.Key)
		case *hclsyntax.LiteralValueExpr:
			found.mayBePath = found.mayBePath || e.Val.Type() == cty.String && IsLocal(e.Val.AsString())
		case *hclsyntax.ObjectConsKeyExpr:
			found.mayBePath = found.mayBePath || RoleOf(hcl.ExprAsKeyword(e.Wrapped)) != Plain
		case *hclsyntax.RelativeTraversalExpr:
			if index, ok := e.Source.(*hclsyntax.IndexExpr); ok {
				if start, ok := index.Collection.(*hclsyntax.ScopeTraversalExpr); ok && len(start.Traversal) == 3 {
					narrowed = start
					r.noteStateUse(slices.Concat(start.Traversal, e.Traversal))
				}
			}
		case *hclsyntax.ScopeTraversalExpr:
			root := e.Traversal.RootName()
			found.mayBePath = found.mayBePath || root == "path" || root == "local" || root == "each"
			r.UsesValues = r.UsesValues || root == "values"
			r.UsesWorkspace = r.UsesWorkspace || IsWorkspace(e)
			if node != narrowed {
				r.noteStateUse(e.Traversal)
			}
		}
		return nil
	})
	return found
}

// IsWorkspace reports whether an expression is terraform.workspace.
func IsWorkspace(expr Expr) bool {
	names := Names(expr)
	return len(names) == 2 && (names[0] == "terraform" || names[0] == "tofu") && names[1] == "workspace"
}

// Names returns the steps of an expression that is a plain reference, such as local.name.
func Names(expr Expr) []string {
	if wrapped, ok := expr.(*hclsyntax.TemplateWrapExpr); ok {
		expr = wrapped.Wrapped
	}
	if reference, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
		return stepNames(reference.Traversal)
	}
	return nil
}

func stepNames(traversal hcl.Traversal) []string {
	names := make([]string, len(traversal))
	for i, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names[i] = step.Name
		case hcl.TraverseAttr:
			names[i] = step.Name
		case hcl.TraverseIndex:
			names[i] = eval.String(eval.FromCty(step.Key))
		}
	}
	return names
}

func (r *References) noteTable(collection, key Expr) {
	if names := Names(key); IsWorkspace(key) || len(names) == 2 && names[0] == "local" {
		r.WorkspaceTables = append(r.WorkspaceTables, Table{collection, key})
	}
}

// Dependency is the type of a StateUse in a Terragrunt file.
const Dependency = "dependency"

func (r *References) noteStateUse(traversal hcl.Traversal) {
	if root := traversal.RootName(); root != Data && root != Dependency {
		return
	}
	names := stepNames(traversal)
	if names[0] == Data {
		names = names[1:]
	}
	if len(names) < 2 || names[0] != RemoteState && names[0] != TFEOutputs && names[0] != Dependency {
		return
	}
	use, rest := StateUse{Type: names[0], Name: names[1]}, names[2:]
	holdsOutputs := func(name string) bool {
		return name == "outputs" || name == "values" || name == "nonsensitive_values"
	}
	i := slices.IndexFunc(rest, holdsOutputs)
	if i >= 0 && i+1 < len(rest) {
		use.Output = rest[i+1]
	}
	r.StateUses = append(r.StateUses, use)
}

// Outputs lists the outputs of a state that are used, unless all may be.
func (r *References) Outputs(typ, name string) (outputs []string, all bool) {
	for _, use := range r.StateUses {
		if use.Type == typ && use.Name == name {
			if use.Output == "" {
				return nil, true
			}
			outputs = append(outputs, use.Output)
		}
	}
	return outputs, false
}
