package preview

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// LostOutput finds a plain use of a removed output in the root module, for code that cannot be planned yet. It returns
// where that is and what Removal says of it, which is empty if there is none.
func (c Code) LostOutput() (at hcl.Range, removal string) {
	readers := readersOf(c.Upstreams)
	m, err := c.readModule(c.Root, readers)
	if err != nil {
		return at, ""
	}
	m.eachBlock(func(_ *source, block *hclsyntax.Block) {
		if block.Type == "data" && len(block.Labels) == 2 && block.Body.Attributes["defaults"] != nil {
			delete(readers, "data."+block.Labels[0]+"."+block.Labels[1])
		}
	})
	m.eachBlock(func(_ *source, block *hclsyntax.Block) {
		for _, reference := range plainReferences(block) {
			if removal != "" || len(reference) < 5 || readers[dotted(reference[:3])] == nil {
				continue
			}
			if matches := readers[dotted(reference[:3])].matches; len(matches) == 1 && holdsOutputs(reference[3:4]) {
				upstream := c.Upstreams[matches[0].upstream]
				at, removal = reference.SourceRange(), Removal([]Upstream{upstream}, quote(dotted(reference[4:5])))
			}
		}
	})
	return at, removal
}

func holdsOutputs(step hcl.Traversal) bool {
	return slices.Contains([]string{"outputs", "values", "nonsensitive_values"}, dotted(step))
}

// plainReferences leaves out those whose failure may not count: in try, can and conditions.
func plainReferences(block *hclsyntax.Block) (references []hcl.Traversal) {
	var lenient []hcl.Range
	_ = hclsyntax.VisitAll(block, func(node hclsyntax.Node) hcl.Diagnostics { // a node comes before its parts
		switch node := node.(type) {
		case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
			lenient = append(lenient, node.Range())
		case *hclsyntax.FunctionCallExpr:
			if node.Name == "try" || node.Name == "can" {
				lenient = append(lenient, node.Range())
			}
		case *hclsyntax.ScopeTraversalExpr:
			if !slices.ContainsFunc(lenient, node.Range().Overlaps) {
				references = append(references, node.Traversal)
			}
		}
		return nil
	})
	slices.SortFunc(references, func(a, b hcl.Traversal) int {
		return a.SourceRange().Start.Byte - b.SourceRange().Start.Byte
	})
	return references
}
