package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A ProviderUse is one place where a module names a provider.
type ProviderUse struct {
	Name       string // the module's own name for it
	Source     string // as required_providers gives it; may be empty
	Constraint string
	Type       string // of the resource that uses it, if one does
}

// ProviderUses lists the module's requirements, provider blocks and resources.
func (m *Module) ProviderUses() []ProviderUse {
	uses := slices.AppendSeq(slices.Collect(maps.Values(m.required)), maps.Values(m.uses))
	for i, use := range uses {
		uses[i].Source = m.required[use.Name].Source
	}
	return uses
}

func (m *Module) addRequirements(block *hcl.Block) {
	attributes, diagnostics := block.Body.JustAttributes()
	m.Unclear = m.Unclear || diagnostics.HasErrors()
	for name, attribute := range attributes {
		required := ProviderUse{Name: name}
		pairs, diagnostics := hcl.ExprMap(attribute.Expr)
		if diagnostics.HasErrors() { // the old form, which is only a constraint
			required.Constraint = m.text(attribute.Expr)
		}
		for _, pair := range pairs {
			switch m.text(pair.Key) {
			case "source":
				required.Source = m.text(pair.Value)
			case "version":
				required.Constraint = m.text(pair.Value)
			}
		}
		m.required[name] = required
	}
}

// addProvider changes only what the block sets, which is how override files merge. So does addResource.
func (m *Module) addProvider(block *hcl.Block) {
	attributes, key := m.attributes(block, "alias", "version"), "provider."+block.Labels[0]
	if alias := attributes["alias"]; alias != nil {
		key += "." + m.text(alias.Expr)
	}
	use := m.uses[key]
	use.Name = block.Labels[0]
	if version := attributes["version"]; version != nil {
		use.Constraint = m.text(version.Expr)
	}
	m.uses[key] = use
}

func (m *Module) addResource(block *hcl.Block) {
	key := block.Type + "." + strings.Join(block.Labels, ".")
	use, overriding := m.uses[key]
	if !overriding {
		use.Type = block.Labels[0]
		use.Name, _, _ = strings.Cut(use.Type, "_")
	}
	if provider := m.attributes(block, "provider")["provider"]; provider != nil {
		use.Name = m.providerName(provider.Expr)
	}
	m.uses[key] = use
}

// providerName finds aws in aws, aws.east, "aws.east" and OpenTofu's aws.region[each.key].
func (m *Module) providerName(expression hcl.Expression) string {
	if indexed, ok := expression.(*hclsyntax.IndexExpr); ok {
		expression = indexed.Collection
	}
	if reference, ok := expression.(*hclsyntax.ScopeTraversalExpr); ok {
		return reference.Traversal.RootName()
	}
	name, _, _ := strings.Cut(m.text(expression), ".")
	return name
}

// text returns a plain string, and notes any other value as unclear.
func (m *Module) text(expression hcl.Expression) string {
	if key, ok := expression.(*hclsyntax.ObjectConsKeyExpr); ok && hcl.ExprAsKeyword(key.Wrapped) != "" {
		return hcl.ExprAsKeyword(key.Wrapped)
	}
	text, ok := plainString(expression)
	m.Unclear = m.Unclear || !ok
	return text
}

// plainString also refuses a template in JSON syntax, which reads as a string.
func plainString(expression hcl.Expression) (string, bool) {
	text, ok := asString(literal(expression))
	return text, ok && !strings.Contains(text, "${")
}
