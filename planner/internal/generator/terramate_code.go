package generator

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

// An output is a file for Terraform that a block may generate in a stack.
type output struct {
	block                *hclsyntax.Block
	committed, isCertain bool
}

func generates(block *hclsyntax.Block) bool {
	return (block.Type == "generate_hcl" || block.Type == "generate_file") && len(block.Labels) == 1
}

// blocks lists those that a stack has or inherits.
func (t *terramate) blocks(s stack) (blocks []*hclsyntax.Block) {
	for _, dir := range tree.Upwards(s.dir) {
		if folder := t.folders[dir]; folder != nil {
			blocks = append(blocks, folder.blocks...)
		}
	}
	return blocks
}

func (t *terramate) outputs(s stack) (outputs []output) {
	for _, block := range slices.Concat(t.blocks(s), t.placed) {
		if !generates(block) {
			continue
		}
		file := t.locate(s.dir, block.Labels[0])
		if (path.Dir(file) == s.dir || !path.IsAbs(block.Labels[0])) && t.mayBeRead(s, path.Base(file)) {
			committed := t.Tree.Exists(file)
			outputs = append(outputs, output{block, committed, !isConditional(block.Body) || !committed && t.isIgnored(file)})
		}
	}
	return outputs
}

// mayBeRead reports whether Terraform looks for a file of that name by itself, or the stack's code names one.
func (t *terramate) mayBeRead(s stack, name string) bool {
	isSettings := strings.Contains(name, ".tfvars") || path.Ext(name) == ".tfbackend"
	if tfconfig.IsCode(name) || isSettings || strings.HasPrefix(name, "terragrunt.") {
		return true
	}
	return slices.ContainsFunc(t.Tree.Entries(s.dir), func(entry tree.Entry) bool {
		isCode := tfconfig.IsCode(entry.Name) || entry.Name == "terragrunt.hcl"
		return isCode && strings.Contains(string(t.text(tree.Join(s.dir, entry.Name))), name)
	})
}

// isIgnored reports whether some line of a .gitignore matches a file.
func (t *terramate) isIgnored(file string) bool {
	for _, dir := range tree.Upwards(path.Dir(file)) {
		for line := range strings.Lines(string(t.text(tree.Join(dir, ".gitignore")))) {
			pattern := strings.Trim(line, " /\r\n")
			if pattern != "" && glob.Match("**/"+pattern, tree.Rel(dir, file)) {
				return true
			}
		}
	}
	return false
}

func isConditional(body *hclsyntax.Body) bool {
	return body.Attributes["condition"] != nil || body.Attributes["inherit"] != nil ||
		slices.ContainsFunc(body.Blocks, func(block *hclsyntax.Block) bool {
			isEmpty := block.Type == "content" && len(block.Body.Blocks)+len(block.Body.Attributes) == 0
			mayBeEmpty := block.Type == "content" && isConditional(block.Body)
			return block.Type == "stack_filter" || block.Type == "tm_dynamic" || isEmpty || mayBeEmpty
		})
}

// requireCode gives a stack whose generated code is missing a problem, and all that may feed that code as inputs.
// Where other generated files are committed, one with a condition is taken to be missing because of that condition.
func (t *terramate) requireCode(root *Root, s stack, commitsCode bool) {
	if name := steeringVariable(t.blocks(s)); name != "" && t.runsTerraform(s) {
		root.Problem = fmt.Sprintf("Terramate sets %s when it runs Terraform, and Terrace cannot run it. Say the same "+
			"in terrace.yaml and list %s under `ignore_inputs`, %s", name, path.Base(s.file), orIgnore)
	}
	for _, o := range t.outputs(s) {
		if !o.committed && (o.isCertain || !commitsCode) {
			root.Problem = fmt.Sprintf("Terramate generates %s, which is not committed, and Terrace cannot run it. "+
				"Commit what `terramate generate` writes, %s", o.block.Labels[0], orIgnore)
			findModules(root, s.dir, o.block.Body)
		}
	}
	for _, dir := range tree.Upwards(s.dir) {
		if folder := t.folders[dir]; folder != nil && folder.fault != "" {
			root.Problem = folder.fault
		}
	}
	if root.Problem == "" {
		return
	}
	root.watches = append(root.watches, trace.Watch{Base: s.dir, Pattern: eval.Hole, Style: trace.Loosely})
	for _, dir := range tree.Upwards(s.dir) {
		root.watches = append(root.watches,
			trace.Watch{Base: dir, Pattern: "*.{tm,tm.hcl,tm.yml,tm.yaml,tmgen}", Style: trace.Glob})
		if folder := t.folders[dir]; folder != nil {
			root.files = append(root.files, folder.files...)
			for _, file := range folder.files {
				root.reads = append(root.reads, t.readBy(file, s)...)
			}
		}
	}
}

func (t *terramate) runsTerraform(s stack) bool {
	return len(t.Parts(s.dir)) > 0 || t.Tree.Exists(tree.Join(s.dir, "terragrunt.hcl"))
}

// steeringVariable finds one in terramate.config.run.env that chooses the state or the values.
func steeringVariable(blocks []*hclsyntax.Block) (found string) {
	for _, block := range blocks {
		switch block.Type {
		case "terramate", "config", "run":
			found = max(found, steeringVariable(block.Body.Blocks))
		case "env":
			for name := range block.Body.Attributes {
				if tfconfig.SteersTerraform(name) {
					found = max(found, name)
				}
			}
		}
	}
	return found
}

var readsFile = regexp.MustCompile(`^(tm_)?(file|templatefile)`)

// readBy lists the paths that a file's functions open, and those that the code that it generates does.
func (t *terramate) readBy(file string, s stack) (reads []read) {
	_ = hclsyntax.VisitAll(t.Document(file).Body, func(node hclsyntax.Node) hcl.Diagnostics {
		call, ok := node.(*hclsyntax.FunctionCallExpr)
		if !ok || len(call.Args) == 0 || !readsFile.MatchString(call.Name) {
			return nil
		}
		for _, text := range eval.Texts(eval.Literal(call.Args[0])) {
			if strings.HasSuffix(call.Name, "fileset") {
				text += "/" + eval.Hole
			}
			reads = append(reads, read{s.dir, text}, read{path.Dir(file), text})
		}
		return nil
	})
	return reads
}

// findModules notes the local modules that generated code calls. A source that is computed may be any.
func findModules(root *Root, dir string, body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		from := eval.String(literal(block.Body, "source"))
		isCall := block.Type == source.Call || block.Type == "tm_dynamic" && slices.Contains(block.Labels, source.Call)
		switch {
		case !isCall:
			findModules(root, dir, block.Body)
		case source.IsLocal(from) && eval.Exact(from):
			root.modules = append(root.modules, path.Join(dir, from))
		case from == "" || source.IsLocal(from) || strings.HasPrefix(from, eval.Hole):
			root.modulesIn = "."
			root.watches = append(root.watches, trace.Watch{Base: ".", Pattern: "**/*.{tf,tofu}", Style: trace.Glob})
		}
	}
}
