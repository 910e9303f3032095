package generator

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/planner/internal/eval"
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
	placed  []*hclsyntax.Block // those that generate a file at a path from the repository's root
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
			root.reads = append(root.reads, read{".", "./" + t.locate(s.dir, watched)})
		}
		t.requireCode(root, s, commitsCode)
		if root.Problem != "" || t.runsTerraform(s) {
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
		if generates(block) && path.IsAbs(block.Labels[0]) {
			t.placed = append(t.placed, block)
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
