package source

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/tfconfig"
)

// jsonBlocks gives, for each kind of block, the blocks within it and how many labels they take.
// JSON itself does not tell a block from an attribute.
var jsonBlocks = map[string]map[string]int{
	"": {"terraform": 0, "locals": 0, "variable": 1, "output": 1, "module": 1, "provider": 1, "check": 1, "import": 0,
		"resource": 2, "data": 2, "ephemeral": 2, "action": 2},
	"terraform": {
		"backend": 1, "cloud": 0, "required_providers": 0,
		"extra_arguments": 1, "before_hook": 1, "after_hook": 1, "error_hook": 1, // in Terragrunt's files
	},
	"backend":                {"workspaces": 0},
	"cloud":                  {"workspaces": 0},
	"resource":               {"provisioner": 1, "dynamic": 1},
	"data":                   {"dynamic": 1},
	"dynamic":                {"content": 0},
	"content":                {"dynamic": 1},
	"terragrunt":             terragruntBlocks(0),
	"terragrunt with labels": terragruntBlocks(1),
}

func terragruntBlocks(includeLabels int) map[string]int {
	return map[string]int{
		"terraform": 0, "locals": 0, "include": includeLabels, "remote_state": 0, "dependencies": 0, "dependency": 1,
		"generate": 1, "exclude": 0, "feature": 1, "unit": 1, "stack": 1,
	}
}

func parseJSON(data []byte) (hcl.Body, *Fault) {
	if fault := precheck(data, true); fault != nil {
		return hcl.EmptyBody(), fault
	}
	file, diagnostics := hcljson.Parse(bytes.TrimPrefix(data, []byte(tfconfig.ByteOrderMark)), "")
	return file.Body, faultOf(diagnostics)
}

// nativeBody turns a JSON body into the native syntax tree, so that one reader serves both.
func nativeBody(body hcl.Body, kind string) (*hclsyntax.Body, hcl.Diagnostics) {
	schema := &hcl.BodySchema{}
	for name, labels := range jsonBlocks[kind] {
		schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: make([]string, labels)})
	}
	content, rest, diagnostics := body.PartialContent(schema)
	native := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, block := range content.Blocks {
		inner, more := nativeBody(block.Body, block.Type)
		diagnostics = append(diagnostics, more...)
		native.Blocks = append(native.Blocks, &hclsyntax.Block{
			Type: block.Type, Labels: block.Labels, Body: inner, TypeRange: block.DefRange,
		})
	}
	attributes, _ := rest.JustAttributes()
	for name, attribute := range attributes {
		native.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: nativeExpr(attribute.Expr)}
	}
	return native, diagnostics
}

func nativeExpr(expr hcl.Expression) Expr {
	if items, diagnostics := hcl.ExprList(expr); !diagnostics.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, nativeExpr(item))
		}
		return tuple
	}
	if pairs, diagnostics := hcl.ExprMap(expr); !diagnostics.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{
				KeyExpr: nativeExpr(pair.Key), ValueExpr: nativeExpr(pair.Value),
			})
		}
		return object
	}
	value, _ := expr.Value(nil)
	if value.Type() == cty.String {
		if template := ParseTemplate([]byte(value.AsString())); template != nil {
			return template
		}
	}
	return &hclsyntax.LiteralValueExpr{Val: value}
}
