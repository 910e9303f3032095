package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
)

// A File is what discovery needs of one configuration file. It depends on the content alone, and is never changed.
type File struct {
	Fault           *Fault
	Backend         *Backend
	RequiredVersion []string
	Requirements    map[string]Requirement // by local name
	Variables       map[string]Variable
	Locals, Outputs map[string]Expr
	Blocks          []*Block
	References
}

// Backend is a backend or cloud block.
type Backend struct {
	Type     string
	Settings map[string]Expr
}

// A Requirement is an entry of required_providers.
type Requirement struct{ Source, Constraint string }

// A Variable is an input variable. Default is nil if it is required.
type Variable struct {
	Default, Type Expr
	Secret        bool
}

// A Block is a resource, data source, module call or any other block that may read files.
type Block struct {
	Kind, Type, Name string
	Line             int
	ForEach, Count   Expr
	Arguments        map[string]Expr // all for local modules and remote states; otherwise those that may be paths
	Sites            []Site
}

// Kinds of block.
const (
	Resource = "resource"
	Data     = "data"
	Call     = "module"
	Provider = "provider"
)

// Data sources that read another root's outputs.
const (
	RemoteState = "terraform_remote_state"
	TFEOutputs  = "tfe_outputs"
)

// Address names the block within its module.
func (b *Block) Address() string { return b.Kind + "." + b.Type + "." + b.Name }

// ReadsState reports whether the block reads another root's outputs.
func (b *Block) ReadsState() bool {
	return b.Kind == Data && (b.Type == RemoteState || b.Type == TFEOutputs)
}

// IsLocal reports whether a module source is a path, as Terraform decides it.
func IsLocal(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") || source == "." || source == ".."
}

// ParseFile reads a .tf or .tofu file, or its JSON form.
func ParseFile(data []byte, json bool) *File {
	f := &File{}
	body := f.parse(data, json)
	for _, block := range body.Blocks {
		f.add(block)
	}
	return f
}

func (f *File) parse(data []byte, json bool) (body *hclsyntax.Body) {
	if json {
		generic, fault := parseJSON(data)
		body, diagnostics := nativeBody(generic, "")
		if f.Fault = fault; fault == nil {
			f.Fault = faultOf(diagnostics)
		}
		return body
	}
	if body, f.Fault = parseNative(data); f.Fault != nil && f.Fault.Line > 0 {
		return salvage(data)
	}
	return body
}

func (f *File) add(syntax *hclsyntax.Block) {
	labels := append(slices.Clip(syntax.Labels), "", "")
	block := &Block{Kind: syntax.Type, Name: labels[0], Line: syntax.TypeRange.Start.Line}
	if len(syntax.Labels) == 2 {
		block.Type, block.Name = labels[0], labels[1]
	}
	arguments := syntax.Body.Attributes
	switch syntax.Type {
	case "terraform":
		f.addSettings(syntax.Body)
		return
	case "variable":
		secret, _ := eval.Truth(eval.Literal(argument(arguments, "sensitive")))
		ephemeral, _ := eval.Truth(eval.Literal(argument(arguments, "ephemeral")))
		put(&f.Variables, block.Name, Variable{
			Default: argument(arguments, "default"), Type: argument(arguments, "type"), Secret: secret || ephemeral,
		})
	case "locals":
		for name, local := range arguments {
			put(&f.Locals, name, local.Expr)
		}
	case "output":
		put(&f.Outputs, block.Name, argument(arguments, "value"))
	default:
		block.ForEach, block.Count = argument(arguments, "for_each"), argument(arguments, "count")
		block.keepArguments(syntax.Body)
	}
	usesPaths := syntax.Type != "variable" && syntax.Type != "locals" && syntax.Type != "output"
	f.findSites(block, syntax.Body, nil, usesPaths)
	if usesPaths || len(block.Sites) > 0 {
		f.Blocks = append(f.Blocks, block)
	}
}

func (b *Block) keepArguments(body *hclsyntax.Body) {
	all := b.ReadsState()
	if b.Kind == Call {
		source := eval.String(eval.Literal(argument(body.Attributes, "source")))
		all = IsLocal(source) || strings.HasPrefix(source, "/") || !eval.Exact(source) || source == ""
	}
	for name, attribute := range body.Attributes {
		if all || RoleOf(name) != Plain || name == "version" && b.Kind == Call {
			put(&b.Arguments, name, attribute.Expr)
		}
	}
	// Before Terraform 0.12, a remote state's config was a block.
	for _, nested := range body.Blocks {
		if all && nested.Type == "config" {
			object := &hclsyntax.ObjectConsExpr{}
			for name, attribute := range nested.Body.Attributes {
				keyword := &hclsyntax.ScopeTraversalExpr{Traversal: hcl.Traversal{hcl.TraverseRoot{Name: name}}}
				key := &hclsyntax.ObjectConsKeyExpr{Wrapped: keyword}
				object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: key, ValueExpr: attribute.Expr})
			}
			put(&b.Arguments, "config", Expr(object))
		}
	}
}

func (f *File) addSettings(body *hclsyntax.Body) {
	if version := literal(body.Attributes, "required_version"); version != "" {
		f.RequiredVersion = append(f.RequiredVersion, version)
	}
	for _, block := range body.Blocks {
		switch {
		case block.Type == "backend" && len(block.Labels) == 1:
			f.Backend = &Backend{block.Labels[0], flatSettings(block.Body)}
		case block.Type == backend.Cloud:
			f.Backend = &Backend{backend.Cloud, flatSettings(block.Body)}
		case block.Type == "required_providers":
			for name, attribute := range block.Body.Attributes {
				entry := eval.Literal(attribute.Expr)
				constraint := eval.String(entry) + eval.String(eval.Attr(entry, "version"))
				put(&f.Requirements, name, Requirement{eval.String(eval.Attr(entry, "source")), constraint})
			}
		}
	}
}

// flatSettings lists a body's arguments, and those of its blocks as "block.argument".
func flatSettings(body *hclsyntax.Body) map[string]Expr {
	settings := map[string]Expr{}
	for name, attribute := range body.Attributes {
		settings[name] = attribute.Expr
	}
	for _, block := range body.Blocks {
		for name, attribute := range block.Body.Attributes {
			settings[block.Type+"."+name] = attribute.Expr
		}
	}
	return settings
}

func argument(attributes hclsyntax.Attributes, name string) Expr {
	if attribute, ok := attributes[name]; ok {
		return attribute.Expr
	}
	return nil
}

func literal(attributes hclsyntax.Attributes, name string) string {
	if text := eval.String(eval.Literal(argument(attributes, name))); eval.Exact(text) {
		return text
	}
	return ""
}

// put leaves maps nil until they are needed, since most files need few of them.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func putAll[V any](m *map[string]V, more map[string]V) {
	if *m == nil && len(more) > 0 {
		*m = make(map[string]V, len(more))
	}
	maps.Copy(*m, more)
}
