package preview

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/tfconfig"
)

// A source is a file that is being edited.
type source struct {
	name      string
	old, text []byte
	body      hcl.Body // of text
}

func readSource(fsys fs.FS, name string) (*source, error) {
	file, err := tfconfig.Usual.Parse(fsys, name)
	if err != nil {
		return nil, err
	}
	return &source{name: name, old: file.Bytes, text: file.Bytes, body: file.Body}, nil
}

func (s *source) isJSON() bool { return tfconfig.IsJSON(s.name) }

// A splice puts text in the place of a range, and keeps the range's line ends.
type splice struct {
	hcl.Range
	text string
}

func (s *source) splice(splices []splice) error {
	if len(splices) == 0 {
		return nil
	}
	slices.SortFunc(splices, func(a, b splice) int { return a.Start.Byte - b.Start.Byte })
	var text []byte
	done := 0
	for _, edit := range splices {
		if edit.Start.Byte < done { // a part of the syntax tree can be reached twice
			continue
		}
		lines := strings.Repeat("\n", bytes.Count(edit.SliceBytes(s.text), []byte("\n")))
		text, done = append(append(text, s.text[done:edit.Start.Byte]...), edit.text+lines...), edit.End.Byte
	}
	s.text = append(text, s.text[done:]...)
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if s.isJSON() {
		file, diagnostics = hcljson.Parse(s.text, s.name)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(s.text, s.name, hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return diagnostics
	}
	s.body = file.Body
	return nil
}

// redirect points references at other names. Both are dotted, like "var.name".
func (s *source) redirect(names map[string]string) error {
	var splices []splice
	if body, ok := s.body.(*hclsyntax.Body); ok {
		eachReference(body, func(reference hcl.Traversal) {
			for length := 2; length <= min(3, len(reference)); length++ {
				if to, ok := names[dotted(reference[:length])]; ok {
					splices = append(splices, splice{reference[:length].SourceRange(), to})
				}
			}
		})
		return s.splice(splices)
	}
	for _, at := range referenceInJSON.FindAllIndex(s.text, -1) {
		if to, ok := names[string(s.text[at[0]:at[1]])]; ok {
			splices = append(splices, splice{hcl.Range{Start: hcl.Pos{Byte: at[0]}, End: hcl.Pos{Byte: at[1]}}, to})
		}
	}
	return s.splice(splices)
}

var referenceInJSON = regexp.MustCompile(`\b(data\.[\w-]+|var)\.[\w-]+`)

// eachReference leaves out depends_on, which takes no value from what it names.
func eachReference(body *hclsyntax.Body, visit func(hcl.Traversal)) {
	for name, attribute := range body.Attributes {
		if name != "depends_on" {
			for _, reference := range attribute.Expr.Variables() {
				visit(reference)
			}
		}
	}
	for _, block := range body.Blocks {
		eachReference(block.Body, visit)
	}
}

func dotted(reference hcl.Traversal) string {
	names := make([]string, len(reference))
	for i, step := range reference {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names[i] = step.Name
		case hcl.TraverseAttr:
			names[i] = step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				names[i] = step.Key.AsString()
			}
		}
	}
	return strings.Join(names, ".")
}

// take removes the blocks that have a type and labels, and hands each to visit first.
func (s *source) take(visit func(*hcl.Block), typ string, labels ...string) error {
	schema := hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: typ, LabelNames: labels}}}
	content, _, _ := s.body.PartialContent(&schema) // the tool has read the file
	var splices []splice
	for _, block := range content.Blocks {
		if !slices.Equal(block.Labels, labels) {
			continue
		}
		visit(block)
		if body, ok := s.body.(*hclsyntax.Body); ok {
			i := slices.IndexFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.TypeRange == block.TypeRange })
			splices = append(splices, splice{body.Blocks[i].Range(), ""})
		} else {
			splices = append(splices, splice{hcl.RangeBetween(block.DefRange, block.Body.MissingItemRange()), "null"})
		}
	}
	return s.splice(splices)
}

// attributesOf passes over the blocks inside a block.
func attributesOf(block *hcl.Block) hcl.Attributes {
	attributes, _ := block.Body.JustAttributes()
	delete(attributes, "lifecycle") // in JSON it looks like one
	return attributes
}

// native returns an attribute's expression in the native syntax.
func (s *source) native(attribute *hcl.Attribute) string {
	text := attribute.Expr.Range().SliceBytes(s.text)
	switch {
	case !s.isJSON():
		return string(text)
	case attribute.Name == "provider" || attribute.Name == "depends_on":
		return strings.NewReplacer(`"${`, "", `}"`, "", `"`, "").Replace(string(text))
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it has been parsed before
	return fromJSON(value)
}

func fromJSON(value any) string {
	var items []string
	switch value := value.(type) {
	case string:
		return template(value)
	case []any:
		for _, item := range value {
			items = append(items, fromJSON(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, template(key)+" = "+fromJSON(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	text, _ := json.Marshal(value) // a number, a boolean or null
	return string(text)
}

// template quotes the text around a JSON string's interpolations, and leaves those as they are.
func template(text string) string {
	tokens, _ := hclsyntax.LexTemplate([]byte(text), "", hcl.InitialPos) // the tool reports mistakes
	quoted, done := `"`, 0
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenStringLit {
			quoted += text[done:token.Range.Start.Byte] + escape.Replace(string(token.Bytes))
			done = token.Range.End.Byte
		}
	}
	return quoted + text[done:] + `"`
}

func edited(sources []*source) (edits []Edit) {
	for _, s := range sources {
		if !bytes.Equal(s.old, s.text) {
			edits = append(edits, Edit{s.name, s.old, s.text})
		}
	}
	return edits
}
