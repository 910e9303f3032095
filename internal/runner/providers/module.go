package providers

import (
	"errors"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/tfconfig"
)

const maxNesting = 5000

var limits = tfconfig.Limits{Size: 4 << 20, Nesting: maxNesting}

var errUnclear = errors.New("the code is not plain enough to read without Terraform")

// A module is what one directory's code says about providers. Providers go by their local names.
type module struct {
	required  map[string]requirement
	blocks    map[string]usage  // provider blocks, by name and alias
	resources map[string]usage  // by mode, type and name
	calls     map[string]string // sources by call name; empty if not a literal
	localExec bool
}

type requirement struct{ source, constraint string }

type usage struct{ provider, typ, constraint string }

var (
	resourceLabels = []string{"type", "name"}
	fileSchema     = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "removed"},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "check", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: resourceLabels},
		{Type: "data", LabelNames: resourceLabels},
		{Type: "ephemeral", LabelNames: resourceLabels},
		{Type: "action", LabelNames: resourceLabels},
	}}
	provisioners = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provisioner", LabelNames: []string{"type"}}}}
	innerSchemas = map[string]*hcl.BodySchema{
		"terraform": {Blocks: []hcl.BlockHeaderSchema{{Type: "required_providers"}}},
		"removed":   provisioners,
		"check":     {Blocks: []hcl.BlockHeaderSchema{{Type: "data", LabelNames: resourceLabels}}},
	}
)

func readModule(dir string, openTofu bool) (*module, error) {
	files := os.DirFS(dir)
	names, err := tfconfig.List(files, ".", openTofu)
	if err != nil {
		return nil, err
	}
	m := &module{required: map[string]requirement{}, blocks: map[string]usage{}, resources: map[string]usage{}, calls: map[string]string{}}
	for _, name := range names {
		file, err := limits.Parse(files, name)
		if err != nil {
			return nil, err
		}
		if err := m.readBody(file.Body, fileSchema); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *module) readBody(body hcl.Body, schema *hcl.BodySchema) error {
	content, _, diagnostics := body.PartialContent(schema)
	if diagnostics.HasErrors() {
		return errUnclear
	}
	for _, block := range content.Blocks {
		if err := m.readBlock(block); err != nil {
			return err
		}
	}
	return nil
}

// readBlock changes only what the block sets, which is how override files merge.
func (m *module) readBlock(block *hcl.Block) error {
	switch block.Type {
	case "terraform", "check", "removed":
		return m.readBody(block.Body, innerSchemas[block.Type])
	case "required_providers":
		return m.readRequirements(block.Body)
	case "module":
		if source := attribute(block.Body, "source"); source != nil {
			m.calls[block.Labels[0]], _ = literal(source)
		}
		return nil
	case "provider":
		return m.readProvider(block)
	case "provisioner":
		m.localExec = m.localExec || block.Labels[0] == "local-exec"
		return nil
	case "resource":
		return errors.Join(m.readResource(block), m.readBody(block.Body, provisioners))
	default:
		return m.readResource(block)
	}
}

func (m *module) readRequirements(body hcl.Body) error {
	attributes, diagnostics := body.JustAttributes()
	if diagnostics.HasErrors() {
		return errUnclear
	}
	for name, attribute := range attributes {
		required, err := readRequirement(attribute.Expr)
		if err != nil {
			return err
		}
		m.required[name] = required
	}
	return nil
}

func readRequirement(expression hcl.Expression) (required requirement, err error) {
	pairs, diagnostics := hcl.ExprMap(expression)
	if diagnostics.HasErrors() {
		required.constraint, err = literal(expression)
		return required, err
	}
	for _, pair := range pairs {
		key := hcl.ExprAsKeyword(pair.Key)
		if key == "" {
			key, err = literal(pair.Key)
		}
		switch key {
		case "source":
			required.source, err = literal(pair.Value)
		case "version":
			required.constraint, err = literal(pair.Value)
		}
		if err != nil {
			return required, err
		}
	}
	return required, nil
}

func (m *module) readProvider(block *hcl.Block) (err error) {
	var alias string
	if expression := attribute(block.Body, "alias"); expression != nil {
		if alias, err = literal(expression); err != nil {
			return err
		}
	}
	key := block.Labels[0] + "." + alias
	use := m.blocks[key]
	use.provider = block.Labels[0]
	if expression := attribute(block.Body, "version"); expression != nil {
		use.constraint, err = literal(expression)
	}
	m.blocks[key] = use
	return err
}

func (m *module) readResource(block *hcl.Block) error {
	typ := block.Labels[0]
	key := block.Type + "." + typ + "." + block.Labels[1]
	use, overriding := m.resources[key]
	if !overriding {
		use.typ = typ
		use.provider, _, _ = strings.Cut(typ, "_")
	}
	if expression := attribute(block.Body, "provider"); expression != nil {
		if use.provider = referencedProvider(expression); use.provider == "" {
			return errUnclear
		}
	}
	m.resources[key] = use
	return nil
}

// referencedProvider finds aws in aws, aws.east, "aws.east" and OpenTofu's aws.region[each.key].
func referencedProvider(expression hcl.Expression) string {
	if indexed, ok := expression.(*hclsyntax.IndexExpr); ok {
		expression = indexed.Collection
	}
	if reference, ok := expression.(*hclsyntax.ScopeTraversalExpr); ok {
		return reference.Traversal.RootName()
	}
	text, _ := literal(expression)
	name, _, _ := strings.Cut(text, ".")
	return name
}

func attribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if found := content.Attributes[name]; found != nil {
		return found.Expr
	}
	return nil
}

// literal returns a plain string. Nothing is evaluated: nested for expressions could take any time and memory.
func literal(expression hcl.Expression) (string, error) {
	if key, ok := expression.(*hclsyntax.ObjectConsKeyExpr); ok {
		expression = key.Wrapped
	}
	if native, ok := expression.(hclsyntax.Expression); ok {
		if template, ok := native.(*hclsyntax.TemplateExpr); !ok || !template.IsStringLiteral() {
			return "", errUnclear
		}
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() || value.Type() != cty.String || value.IsNull() || strings.Contains(value.AsString(), "${") {
		return "", errUnclear
	}
	return value.AsString(), nil
}
