package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var (
	oneName     = []string{"name"}
	typeAndName = []string{"type", "name"}

	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "removed"},
		{Type: "module", LabelNames: oneName},
		{Type: "variable", LabelNames: oneName},
		{Type: "provider", LabelNames: oneName},
		{Type: "check", LabelNames: oneName},
		{Type: "resource", LabelNames: typeAndName},
		{Type: "data", LabelNames: typeAndName},
		{Type: "ephemeral", LabelNames: typeAndName},
		{Type: "action", LabelNames: typeAndName},
	}}
	provisioners = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provisioner", LabelNames: oneName}}}

	// innerSchemas name the blocks that matter inside other blocks.
	innerSchemas = map[string]*hcl.BodySchema{
		"terraform": {Blocks: []hcl.BlockHeaderSchema{
			{Type: "backend", LabelNames: oneName}, {Type: "cloud"}, {Type: "encryption"}, {Type: "required_providers"},
		}},
		"check":    {Blocks: []hcl.BlockHeaderSchema{{Type: "data", LabelNames: typeAndName}}},
		"resource": provisioners,
		"removed":  provisioners,
	}
)

// add merges a file over the earlier ones.
func (m *Module) add(file *hcl.File) {
	m.Anchored = m.Anchored || anchor.Match(file.Bytes)
	m.addBlocks(file.Body, fileSchema, file.Bytes)
}

func (m *Module) addBlocks(body hcl.Body, schema *hcl.BodySchema, text []byte) {
	for _, block := range m.content(body, schema).Blocks {
		switch block.Type {
		case "module":
			m.addCall(block)
		case "variable":
			m.addVariable(block)
		case "backend":
			m.addBackend(block, text)
		case "cloud":
			m.Backend = &Backend{Type: "cloud"}
		case "encryption":
			m.Encrypted = true
		case "required_providers":
			m.addRequirements(block)
		case "provider":
			m.addProvider(block)
		case "resource", "data", "ephemeral", "action":
			m.addResource(block)
			readsOutputs := block.Labels[0] == "terraform_remote_state" || block.Labels[0] == "tfe_outputs"
			m.readsData = m.readsData || block.Type == "data" && !readsOutputs
		case "provisioner":
			m.LocalExec = m.LocalExec || block.Labels[0] == "local-exec"
		}
		if inner := innerSchemas[block.Type]; inner != nil {
			m.addBlocks(block.Body, inner, text)
		}
	}
}

func (m *Module) content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	content, _, diagnostics := body.PartialContent(schema)
	m.Broken = m.Broken || diagnostics.HasErrors()
	return content
}

func (m *Module) attributes(block *hcl.Block, names ...string) hcl.Attributes {
	var schema hcl.BodySchema
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	return m.content(block.Body, &schema).Attributes
}

// literal returns an unknown value for anything but written-out data: evaluating could take any time and memory.
func literal(expression hcl.Expression) cty.Value {
	native, isNative := expression.(hclsyntax.Expression)
	if isNative && hclsyntax.VisitAll(native, refuseComputation).HasErrors() {
		return cty.DynamicVal
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() {
		return cty.DynamicVal
	}
	return value
}

func refuseComputation(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.UnaryOpExpr:
		return nil
	case *hclsyntax.ObjectConsKeyExpr:
		if hcl.ExprAsKeyword(node.Wrapped) != "" || isText(node.Wrapped) {
			return nil
		}
	case *hclsyntax.TemplateExpr:
		if isText(node) {
			return nil
		}
	}
	return hcl.Diagnostics{{Severity: hcl.DiagError}}
}

func isText(expression hclsyntax.Expression) bool {
	template, ok := expression.(*hclsyntax.TemplateExpr)
	return ok && !slices.ContainsFunc(template.Parts, func(part hclsyntax.Expression) bool {
		value, ok := part.(*hclsyntax.LiteralValueExpr)
		return !ok || value.Val.Type() != cty.String
	})
}

func (m *Module) addCall(block *hcl.Block) {
	call := m.Calls[block.Labels[0]]
	for name, attribute := range m.attributes(block, "source", "version") {
		text, ok := plainString(attribute.Expr)
		call.Computed = call.Computed || !ok
		if name == "source" {
			call.Source = text
		} else {
			call.Version = text
		}
	}
	m.Calls[block.Labels[0]] = call
}

func (m *Module) addVariable(block *hcl.Block) {
	variable := m.Variables[block.Labels[0]]
	for name, attribute := range m.attributes(block, "sensitive", "ephemeral", "default") {
		switch value := literal(attribute.Expr); name {
		case "sensitive":
			variable.Sensitive = !value.RawEquals(cty.False)
		case "ephemeral":
			variable.Ephemeral = !value.RawEquals(cty.False)
		default:
			variable.Default = value
		}
	}
	m.Variables[block.Labels[0]] = variable
}

func (m *Module) addBackend(block *hcl.Block, text []byte) {
	m.Backend = &Backend{Type: block.Labels[0]}
	if body, ok := block.Body.(*hclsyntax.Body); ok && allLiteral(body) {
		m.Backend.Text = string(body.Range().SliceBytes(text))
	}
}

func allLiteral(body *hclsyntax.Body) bool {
	for _, attribute := range body.Attributes {
		if !literal(attribute.Expr).IsWhollyKnown() {
			return false
		}
	}
	return len(body.Blocks) == 0
}
