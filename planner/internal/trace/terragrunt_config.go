package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A terragruntConfig is one file, as it is evaluated for one unit.
type terragruntConfig struct {
	reader
	unit     *Terragrunt
	file     string
	dir      string // what get_terragrunt_dir gives: the including file's directory, for an included one
	name     string // of the include block
	strategy string
	document *source.Document
	includes []*terragruntConfig
	scope    eval.Scope
	memo     eval.Memo
	close    bool // see closely
}

func (t *Terragrunt) open(file, dir string) *terragruntConfig {
	c := &terragruntConfig{
		reader: reader{Inputs: t.Inputs, cwd: dir, moduleDir: path.Dir(file)}, unit: t, file: file, dir: dir,
		document: t.session.Document(file), memo: eval.Memo{},
	}
	c.scope = eval.NewScope(c, &t.budget)
	t.Add(file, nil)
	t.Fault(file, c.document.Fault)
	return c
}

// closely returns c as it is with every file's content and every feature's default. Paths are found without these,
// since a feature may be overridden, but generated code and exclusions need them.
func (c *terragruntConfig) closely() *terragruntConfig {
	twin := *c
	twin.close, twin.memo = true, eval.Memo{}
	twin.scope = eval.NewScope(&twin, &c.unit.budget)
	return &twin
}

// included opens the files that c includes. Terragrunt allows one level.
func (c *terragruntConfig) included() []*terragruntConfig {
	for _, block := range c.document.Body.Blocks {
		if block.Type != "include" {
			continue
		}
		text := eval.String(c.attribute(block.Body, "path"))
		name, ok := c.locate(text)
		if !ok || !eval.Exact(text) {
			c.read(text)
			c.Problem("%s:%d: the included file cannot be found without running anything; name one that is in the repository",
				c.file, block.TypeRange.Start.Line)
			continue
		}
		parent := c.unit.open(path.Clean(name), c.dir)
		parent.name, parent.strategy = strings.Join(block.Labels, ""), eval.String(c.attribute(block.Body, "merge_strategy"))
		c.includes, c.unit.Includes = append(c.includes, parent), append(c.unit.Includes, parent.file)
	}
	return slices.Clip(c.includes)
}

func (c *terragruntConfig) attribute(body *hclsyntax.Body, name string) eval.Value {
	if attribute, ok := body.Attributes[name]; ok {
		return c.scope.Eval(attribute.Expr)
	}
	return eval.Nothing
}

// evaluateAll evaluates every expression, so that the files they read are noted.
func (c *terragruntConfig) evaluateAll(body *hclsyntax.Body) {
	for _, attribute := range body.Attributes {
		c.scope.Eval(attribute.Expr)
	}
	for _, block := range body.Blocks {
		c.evaluateAll(block.Body)
	}
}

// section returns a top-level attribute, or the blocks of that name as an object.
func (c *terragruntConfig) section(name string) eval.Value {
	return c.memo.Get(name, func() eval.Value {
		attributes, found := map[string]eval.Value{}, false
		for _, block := range c.document.Body.Blocks {
			if block.Type != name {
				continue
			}
			into := attributes
			if found = true; len(block.Labels) > 0 {
				into = map[string]eval.Value{}
			}
			for key := range block.Body.Attributes {
				into[key] = c.attribute(block.Body, key)
			}
			if len(block.Labels) > 0 {
				attributes[block.Labels[0]] = eval.Object(into)
			}
		}
		if !found {
			return c.attribute(c.document.Body, name)
		}
		return eval.Object(attributes)
	})
}

func (c *terragruntConfig) local(name string) eval.Value {
	return c.memo.Get("local."+name, func() eval.Value {
		for _, block := range c.document.Body.Blocks {
			if block.Type == "locals" && block.Body.Attributes[name] != nil {
				return c.attribute(block.Body, name)
			}
		}
		return eval.Unknown
	})
}

// exported is the config as read_terragrunt_config and an exposed include show it.
func (c *terragruntConfig) exported() eval.Value {
	return eval.Lazy(func(name string) eval.Value {
		if name == source.Dependency {
			return eval.Unknown
		}
		return c.section(name)
	})
}

// Variable implements [eval.Host] with Terragrunt's names.
func (c *terragruntConfig) Variable(kind string) eval.Value {
	switch kind {
	case "local":
		return eval.Lazy(c.local)
	case "values":
		return c.unit.givenValues()
	case "unit", "stack":
		return eval.Lazy(func(name string) eval.Value { return c.componentPath(kind, name) })
	case "feature":
		if c.close {
			return eval.Lazy(c.feature)
		}
	case "include":
		if len(c.includes) == 1 && c.includes[0].name == "" {
			return c.includes[0].exported()
		}
		return eval.Lazy(func(name string) eval.Value { return c.parent([]eval.Value{eval.Text(name)}).exported() })
	}
	return eval.Unknown
}

func (c *terragruntConfig) feature(name string) eval.Value {
	var defaults []eval.Value
	for _, config := range append(slices.Clip(c.includes), c) {
		defaults = append(defaults, eval.Attr(eval.Attr(config.section("feature"), name), "default"))
	}
	slices.Reverse(defaults)
	return eval.Object(map[string]eval.Value{"value": eval.Call("try", append(defaults, eval.Unknown)...)})
}

// parent is the included config that a path function is about.
func (c *terragruntConfig) parent(args []eval.Value) *terragruntConfig {
	for _, parent := range c.includes {
		if len(args) == 0 || parent.name == eval.String(args[0]) {
			return parent
		}
	}
	return c
}

// Call implements [eval.Host] with Terragrunt's functions.
func (c *terragruntConfig) Call(name string, args []eval.Value) (eval.Value, bool) {
	if value, ok := c.directory(name, args); ok {
		return value, true
	}
	if name == "find_in_parent_folders" {
		return c.findInParentFolders(args), true
	}
	if len(args) == 0 {
		return nil, false
	}
	switch name {
	case "get_env":
		return eval.Either(append([]eval.Value{eval.Unknown}, args[1:]...)...), true
	case "run_cmd":
		c.unit.runsScript = true
		c.mentions("command", eval.List(args...))
		return eval.Unknown, true
	case "read_terragrunt_config":
		return eval.MapText(args[0], func(text string) eval.Value { return c.readConfig(text, args[1:]) }), true
	case "sops_decrypt_file", "read_tfvars_file":
		return c.Call("filemd5", args)
	case "mark_glob_as_read":
		return eval.MapText(args[len(args)-1], c.markGlob), true
	case "mark_as_read":
		c.Call("filemd5", args)
		return args[0], true
	}
	// In an included file, a relative path may start at either file.
	if c.moduleDir != c.cwd && source.ReadsFile(name) {
		reader{c.Inputs, c.moduleDir, c.moduleDir, nil}.call(name, args, c.scope)
	}
	value, ok := c.call(name, args, c.scope)
	if c.close && (name == "file" || name == "templatefile") {
		value = eval.MapText(args[0], func(text string) eval.Value { return c.wholeContent(text, args[1:]) })
	}
	return value, ok
}

func (c *terragruntConfig) markGlob(text string) eval.Value {
	if name, ok := c.locate(text); ok && eval.Exact(text) {
		c.WatchGlob(name)
	} else {
		c.read(globToHoles(text))
	}
	return eval.Unknown
}

func (c *terragruntConfig) directory(function string, args []eval.Value) (eval.Value, bool) {
	parent := c.parent(args).moduleDir
	switch function {
	case "get_terragrunt_dir":
		return absolute(c.dir), true
	case "get_original_terragrunt_dir":
		return absolute(c.unit.Dir), true
	case "get_parent_terragrunt_dir":
		return absolute(parent), true
	case "get_repo_root":
		return absolute("."), true
	case "get_path_from_repo_root":
		return eval.Text(c.dir), true
	case "get_path_to_repo_root":
		return eval.Text(tree.Rel(c.dir, ".")), true
	case "path_relative_to_include":
		return eval.Text(tree.Rel(parent, c.dir)), true
	case "path_relative_from_include":
		return eval.Text(tree.Rel(c.dir, parent)), true
	}
	return nil, false
}

func (c *terragruntConfig) findInParentFolders(args []eval.Value) eval.Value {
	if len(args) == 0 {
		args = []eval.Value{eval.Text("terragrunt.hcl")}
	}
	return eval.MapText(args[0], func(name string) eval.Value {
		if !eval.Exact(name) {
			return eval.Concat(eval.Unknown, eval.Text("/"+name))
		}
		for _, dir := range tree.Upwards(c.dir)[1:] {
			target, err := c.session.Tree.Resolve(dir + "/" + name)
			if err == nil && target.Kind != tree.Missing {
				return absolute(path.Join(dir, name))
			}
			c.addTarget(target, nil) // a nearer file would take over
		}
		return eval.Either(args[1:]...)
	})
}

func (c *terragruntConfig) readConfig(text string, fallback []eval.Value) eval.Value {
	c.read(text)
	name, ok := c.locate(text)
	if !ok || !eval.Exact(text) {
		return eval.Unknown
	}
	if name = path.Clean(name); !c.session.Tree.Exists(name) {
		if beside := path.Join(c.moduleDir, text); c.session.Tree.Exists(beside) {
			name = beside
		} else {
			return eval.Either(fallback...)
		}
	}
	if c.unit.configs[name] == nil {
		read := c.unit.open(name, path.Dir(name))
		c.unit.configs[name] = read
		for _, config := range append(read.included(), read) {
			config.evaluateAll(config.document.Body)
			for _, block := range config.document.Body.Blocks {
				if block.Type == source.Dependency {
					c.unit.mergeBlock(config, block, &source.References{})
				}
			}
		}
	}
	return c.unit.configs[name].exported()
}
