// Package markdown quotes untrusted text, and shows Terrace's own Markdown as GitHub would, in a browser or a terminal.
// Raw HTML is never passed on: the few tags that Terrace writes are recognised, and any other is shown as text.
package markdown

import (
	"html/template"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"
)

var converter = goldmark.New(
	// The default is a style attribute, which the pages' content security policy forbids.
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
	goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(ownTags{}, 0))),
)

// HTML renders whole paragraphs, lists, tables and folds.
func HTML(text string) template.HTML {
	var out strings.Builder
	_ = converter.Convert([]byte(text), &out) // only writing can fail
	return template.HTML(out.String())
}

// Inline renders one line, with no paragraph around it.
func Inline(text string) template.HTML {
	rendered := string(HTML(strings.Join(strings.Fields(text), " ")))
	return template.HTML(strings.TrimSuffix(strings.TrimPrefix(rendered, "<p>"), "</p>\n"))
}

// LineClass is the style of a diff's line.
func LineClass(line string) string {
	return lineClasses[line[:min(len(line), 1)]]
}

var lineClasses = map[string]string{"+": "add", "-": "del", "!": "mod", "#": "note"}

const foldEnd = "</details>"

var (
	foldStart = regexp.MustCompile(`^<details><summary>(.*)</summary>$`)
	comment   = regexp.MustCompile(`^<!--.*-->$`)
)

// ownTags replaces goldmark's rendering of HTML, images and code blocks.
type ownTags struct{}

func (ownTags) RegisterFuncs(registry renderer.NodeRendererFuncRegisterer) {
	for kind, render := range map[ast.NodeKind]func(ast.Node, []byte) string{
		ast.KindHTMLBlock: blockTag, ast.KindRawHTML: inlineTag, ast.KindFencedCodeBlock: codeBlock,
		ast.KindImage: func(ast.Node, []byte) string { return "(image)" },
	} {
		registry.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering {
				return ast.WalkContinue, nil
			}
			_, err := w.WriteString(render(node, source))
			return ast.WalkSkipChildren, err
		})
	}
}

func blockTag(node ast.Node, source []byte) string {
	text := blockText(node, source)
	switch title := foldStart.FindStringSubmatch(text); {
	case title != nil:
		return "<details><summary>" + template.HTMLEscapeString(title[1]) + "</summary>\n"
	case text == foldEnd:
		return foldEnd
	case comment.MatchString(text):
		return ""
	}
	return "<p>" + template.HTMLEscapeString(text) + "</p>\n"
}

func inlineTag(node ast.Node, source []byte) string {
	switch tag := string(node.(*ast.RawHTML).Segments.Value(source)); tag {
	case "<sub>":
		return "<small>"
	case "</sub>":
		return "</small>"
	default:
		return template.HTMLEscapeString(tag)
	}
}

func codeBlock(node ast.Node, source []byte) string {
	var out strings.Builder
	for line := range strings.Lines(string(node.Lines().Value(source))) {
		if class := LineClass(line); class != "" && isDiff(node, source) {
			out.WriteString(`<span class="` + class + `">` + template.HTMLEscapeString(line) + "</span>")
		} else {
			out.WriteString(template.HTMLEscapeString(line))
		}
	}
	return "<pre>" + out.String() + "</pre>\n"
}

func isDiff(node ast.Node, source []byte) bool {
	return string(node.(*ast.FencedCodeBlock).Language(source)) == "diff"
}

func blockText(node ast.Node, source []byte) string {
	return strings.TrimSpace(string(node.Lines().Value(source)))
}
