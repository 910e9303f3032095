package generator

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A folder is the Terramate configuration of one directory, with what it imports.
type folder struct {
	files  []string
	blocks []*hclsyntax.Block
	fault  string
}

// A stack is a directory with a stack block.
type stack struct {
	dir, file string
	body      *hclsyntax.Body
}

type terramate struct {
	finder
	folders map[string]*folder
	stacks  []stack
}

func (f finder) readTerramate() {
	t := terramate{finder: f, folders: map[string]*folder{}}
	for _, file := range f.inventory.Terramate {
		t.readFile(file)
	}
	commitsCode := slices.ContainsFunc(t.stacks, func(s stack) bool {
		return slices.ContainsFunc(t.outputs(s), func(o output) bool { return o.committed })
	})
	for _, s := range t.stacks {
		root := &Root{Config: s.file}
		for _, watched := range s.strings("watch") {
			root.files = append(root.files, t.locate(s.dir, watched))
		}
		t.requireCode(root, s, commitsCode)
		runsTerraform := len(t.Parts(s.dir)) > 0 || t.Tree.Exists(tree.Join(s.dir, "terragrunt.hcl"))
		if root.Problem != "" || runsTerraform {
			t.roots[s.dir] = root
		}
	}
	t.order()
}

func (t *terramate) readFile(file string) {
	dir := path.Dir(file)
	if t.folders[dir] == nil {
		t.folders[dir] = &folder{}
	}
	if name, ok := strings.CutSuffix(path.Base(file), ".tmgen"); ok { // the whole file is one block's content
		block := &hclsyntax.Block{Type: "generate_hcl", Labels: []string{name}, Body: t.Document(file).Body}
		t.folders[dir].files, t.folders[dir].blocks = append(t.folders[dir].files, file), append(t.folders[dir].blocks, block)
		return
	}
	t.load(t.folders[dir], file)
	for _, block := range t.Document(file).Body.Blocks {
		if block.Type == "stack" && !t.inventory.IsSample(dir) {
			t.stacks = append(t.stacks, stack{dir, file, block.Body})
		}
	}
}

func (t *terramate) load(into *folder, file string) {
	if slices.Contains(into.files, file) {
		return
	}
	document := t.Document(file)
	into.files, into.blocks = append(into.files, file), append(into.blocks, document.Body.Blocks...)
	if document.Fault != nil {
		into.fault = document.Fault.In(file)
	}
	for _, block := range document.Body.Blocks {
		if block.Type == "import" {
			base, pattern := tree.SplitGlob(t.locate(path.Dir(file), eval.String(literal(block.Body, "source"))))
			for _, match := range t.Tree.Glob(base, pattern, nil) {
				t.load(into, match.Path)
			}
		}
	}
}

// locate reads a path as Terramate does: an absolute one starts at the repository's root.
func (t *terramate) locate(dir, name string) string {
	if path.IsAbs(name) {
		dir = "."
	}
	return path.Join(dir, name)
}

func literal(body *hclsyntax.Body, name string) eval.Value {
	if attribute := body.Attributes[name]; attribute != nil {
		return eval.Literal(attribute.Expr)
	}
	return eval.Nothing
}

func (s stack) strings(attribute string) (texts []string) {
	eval.Leaves(literal(s.body, attribute), "", func(_, text string) { texts = append(texts, text) })
	return texts
}

// An output is a file for Terraform that a block may generate in a stack.
type output struct {
	block                *hclsyntax.Block
	committed, isCertain bool
}

func (t *terramate) outputs(s stack) (outputs []output) {
	for _, dir := range tree.Upwards(s.dir) {
		if t.folders[dir] == nil {
			continue
		}
		for _, block := range t.folders[dir].blocks {
			if block.Type != "generate_hcl" && block.Type != "generate_file" || len(block.Labels) != 1 {
				continue
			}
			name := block.Labels[0]
			if !path.IsAbs(name) && (tfconfig.IsCode(path.Base(name)) || strings.Contains(name, ".tfvars")) {
				outputs = append(outputs, output{block, t.Tree.Exists(path.Join(s.dir, name)), !isConditional(block.Body)})
			}
		}
	}
	return outputs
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
	for _, o := range t.outputs(s) {
		if !o.committed && (o.isCertain || !commitsCode) {
			root.Problem = fmt.Sprintf("Terramate generates %s, which is not committed, and Terrace cannot run it. "+
				"Commit what `terramate generate` writes, %s", o.block.Labels[0], orIgnore)
			t.findModules(root, s.dir, o.block.Body)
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
	for _, dir := range tree.Upwards(s.dir) {
		root.watches = append(root.watches, trace.Watch{Base: dir, Pattern: "*.{tm,tm.hcl,tmgen}", Style: trace.Glob})
		if folder := t.folders[dir]; folder != nil {
			root.files = append(root.files, folder.files...)
		}
	}
}

// findModules notes the local modules that generated code calls. A source that is computed may be any.
func (t *terramate) findModules(root *Root, dir string, body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		from := eval.String(literal(block.Body, "source"))
		isCall := block.Type == source.Call || block.Type == "tm_dynamic" && slices.Contains(block.Labels, source.Call)
		switch {
		case !isCall:
			t.findModules(root, dir, block.Body)
		case source.IsLocal(from) && eval.Exact(from):
			root.modules = append(root.modules, path.Join(dir, from))
		case from == "" || source.IsLocal(from) || strings.HasPrefix(from, eval.Hole):
			root.watches = append(root.watches, trace.Watch{Base: ".", Pattern: "**/*.{tf,tofu}", Style: trace.Glob})
		}
	}
}

// order follows after and before. Terramate also runs a stack before those inside it.
func (t *terramate) order() {
	after := map[string][]string{}
	for _, s := range t.stacks {
		after[s.dir] = slices.Concat(after[s.dir], tree.Upwards(s.dir)[1:], t.selected(s, "after"))
		for _, dir := range t.selected(s, "before") {
			after[dir] = append(after[dir], s.dir)
		}
	}
	isStack := map[string]bool{}
	for _, s := range t.stacks {
		isStack[s.dir] = true
	}
	for dir, root := range t.roots {
		// A stack that runs no Terraform still passes its order on.
		reached, pending := map[string]bool{}, slices.Clone(after[dir])
		for ; len(pending) > 0; pending = pending[1:] {
			if next := pending[0]; isStack[next] && !reached[next] {
				if reached[next] = true; t.roots[next] == nil {
					pending = append(pending, after[next]...)
				}
			}
		}
		root.after = slices.Sorted(maps.Keys(reached))
	}
}

// selected lists the stacks that an attribute names: those in a directory, or those with some tags.
func (t *terramate) selected(s stack, attribute string) (dirs []string) {
	for _, entry := range s.strings(attribute) {
		query, byTag := strings.CutPrefix(entry, "tag:")
		within := t.locate(s.dir, entry)
		for _, other := range t.stacks {
			if byTag && hasTags(other.strings("tags"), query) || !byTag && tree.Within(other.dir, within) {
				dirs = append(dirs, other.dir)
			}
		}
	}
	return dirs
}

// hasTags answers a query in which a comma is "or", a colon "and", and a tilde "not".
func hasTags(tags []string, query string) bool {
	fails := func(term string) bool {
		tag, negated := strings.CutPrefix(term, "~")
		return slices.Contains(tags, tag) == negated
	}
	return slices.ContainsFunc(strings.Split(query, ","), func(clause string) bool {
		return !slices.ContainsFunc(strings.Split(clause, ":"), fails)
	})
}
