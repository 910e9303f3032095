package preview

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// guardProviders makes the plan fail if a provider's settings take an unknown value from an upstream. Most providers
// take such a value for unset, and would plan against another region, account or cluster without a word.
func (m *module) guardProviders(modulesRead bool) {
	trail := trail{uses: map[string][]hcl.Traversal{}, modulesRead: modulesRead}
	m.eachBlock(func(_ *source, block *hclsyntax.Block) { trail.note(block) })
	var settings []string
	m.eachBlock(func(s *source, block *hclsyntax.Block) {
		if block.Type != "provider" {
			return
		}
		eachReference(block.Body, func(reference hcl.Traversal) {
			if trail.leadsToUpstream(reference, map[string]bool{}) {
				settings = append(settings, string(reference.SourceRange().SliceBytes(s.text)))
			}
		})
	})
	if len(settings) > 0 {
		slices.Sort(settings)
		m.add("data \"terraform_remote_state\" %q {\nbackend = \"local\"", ProviderGuard)
		m.add("count = sha1(jsonencode([%s])) == \"\" ? 1 : 0\n}", strings.Join(settings, ", "))
	}
}

// eachBlock visits the blocks of the files in the native syntax.
func (m *module) eachBlock(visit func(*source, *hclsyntax.Block)) {
	for _, s := range m.sources {
		if body, ok := s.body.(*hclsyntax.Body); ok {
			for _, block := range body.Blocks {
				visit(s, block)
			}
		}
	}
}

// A trail says what each local value and data source refers to. It leaves out the unit's own resources: what they
// leave unknown is unknown in the real plan too.
type trail struct {
	uses        map[string][]hcl.Traversal
	modulesRead bool // some called module reads an upstream
}

func (t trail) note(block *hclsyntax.Block) {
	switch block.Type {
	case "locals":
		for name, attribute := range block.Body.Attributes {
			t.uses["local."+name] = attribute.Expr.Variables()
		}
	case "data":
		address := "data." + strings.Join(block.Labels, ".")
		eachReference(block.Body, func(reference hcl.Traversal) { t.uses[address] = append(t.uses[address], reference) })
	}
}

func (t trail) leadsToUpstream(reference hcl.Traversal, seen map[string]bool) bool {
	length := 2
	if reference.RootName() == "data" {
		length = 3
	}
	name := dotted(reference[:min(length, len(reference))])
	if strings.HasPrefix(name, "local."+Prefix) || t.modulesRead && reference.RootName() == "module" {
		return true
	}
	if seen[name] {
		return false
	}
	seen[name] = true
	return slices.ContainsFunc(t.uses[name], func(next hcl.Traversal) bool { return t.leadsToUpstream(next, seen) })
}
