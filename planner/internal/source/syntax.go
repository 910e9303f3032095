// Package source parses a repository's Terraform files, and keeps of each only what discovery needs.
package source

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Expr is an expression, from a file in either syntax.
type Expr = hclsyntax.Expression

// A Fault is why a file cannot be used.
type Fault struct {
	Line    int
	Message string
}

// In describes the fault of the named file.
func (f *Fault) In(file string) string {
	if f.Line == 0 {
		return file + " " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", file, f.Line, f.Message)
}

func faultOf(diagnostics hcl.Diagnostics) *Fault {
	for _, d := range diagnostics {
		if d.Severity == hcl.DiagError {
			fault := &Fault{Line: 1, Message: strings.TrimSuffix(d.Summary+". "+d.Detail, " ")}
			if d.Subject != nil {
				fault.Line = d.Subject.Start.Line
			}
			return fault
		}
	}
	return nil
}

var byteOrderMark = []byte("\uFEFF")

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// refuse names what must not reach a parser.
func refuse(data []byte, json bool) *Fault {
	switch {
	case isUTF16(data):
		return &Fault{Message: "is UTF-16, which Terraform cannot read; save it as UTF-8"}
	case !json && hasEndlessHeredoc(data):
		return &Fault{Message: "has a heredoc too long to parse; move the text to a file, and read it with file or templatefile"}
	case tooDeep(data, json):
		return &Fault{Message: fmt.Sprintf("nests more than %d levels deep; simplify it", maxNesting)}
	}
	return nil
}

// parseNative returns as much of a file as can be parsed.
func parseNative(data []byte) (*hclsyntax.Body, *Fault) {
	if fault := refuse(data, false); fault != nil {
		return &hclsyntax.Body{}, fault
	}
	if bytes.Count(data, []byte("\r")) > 1 && !bytes.Contains(data, []byte("\n")) {
		body, _ := parseNative(bytes.ReplaceAll(data, []byte("\r"), []byte("\n")))
		return body, &Fault{Message: "ends its lines with a bare CR, which Terraform cannot read; save it with LF or CRLF"}
	}
	file, diagnostics := hclsyntax.ParseConfig(data, "", hcl.InitialPos)
	return file.Body.(*hclsyntax.Body), faultOf(diagnostics)
}

var (
	blockStart   = regexp.MustCompile(`(?m)^(terraform|variable|locals|module|data|resource|provider|output)\b.*\{`)
	backendStart = regexp.MustCompile(`(?m)^[^#/\n]*?\b(?:backend\s+"?(\w+)|(cloud)\s*\{)`)
	sourceLine   = regexp.MustCompile(`(?m)^\s*source\s*=\s*"(\.\.?/[^"$\n]*)"`)
)

// salvage parses a broken file block by block, so that one mistake hides no backend, variable or module call.
func salvage(data []byte) *hclsyntax.Body {
	body := &hclsyntax.Body{}
	starts, line := blockStart.FindAllIndex(data, -1), 1
	for i, start := range starts {
		end := len(data)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		if i == 0 {
			line += bytes.Count(data[:start[0]], []byte("\n"))
		}
		chunk, at := data[start[0]:end], hcl.Pos{Line: line, Column: 1}
		line += bytes.Count(chunk, []byte("\n"))
		file, diagnostics := hclsyntax.ParseConfig(chunk, "", at)
		if outline := outlineOf(chunk); diagnostics.HasErrors() && outline != "" {
			file, _ = hclsyntax.ParseConfig([]byte(outline), "", at)
		}
		body.Blocks = append(body.Blocks, file.Body.(*hclsyntax.Body).Blocks...)
	}
	return body
}

// outlineOf rewrites a broken block as the one fact in it that decides what is a root.
func outlineOf(block []byte) string {
	if match := backendStart.FindSubmatch(block); match != nil && bytes.HasPrefix(block, []byte("terraform")) {
		return fmt.Sprintf("terraform {\nbackend \"%s%s\" {}\n}", match[1], match[2])
	}
	if match := sourceLine.FindSubmatch(block); match != nil && bytes.HasPrefix(block, []byte("module")) {
		return fmt.Sprintf("module %q {\nsource = %[1]q\n}", match[1])
	}
	return ""
}

// maxHeredoc bounds lines times bytes, by which the parser's time grows: it allows 20,000 lines of 50 bytes.
const maxHeredoc = 2e10

func hasEndlessHeredoc(data []byte) bool {
	if !bytes.Contains(data, []byte("<<")) || float64(bytes.Count(data, []byte("\n")))*float64(len(data)) < maxHeredoc {
		return false
	}
	tokens, _ := hclsyntax.LexConfig(data, "", hcl.InitialPos)
	size, work := 0, 0.0
	for _, token := range tokens {
		if size += len(token.Bytes); token.Type != hclsyntax.TokenStringLit {
			size = 0
		}
		work += 2 * float64(size)
	}
	return work > maxHeredoc
}

const (
	maxNesting = 10_000
	deepeners  = "([{!-?+*/%&|<>=."
)

// tooDeep guards the parsers, which recurse, and whose stack overflow would end the process.
func tooDeep(data []byte, json bool) bool {
	count := 0
	for _, c := range []byte(deepeners) {
		count += bytes.Count(data, []byte{c})
	}
	if count <= maxNesting {
		return false
	}
	if json {
		return jsonDepth(data) > maxNesting
	}
	tokens, _ := hclsyntax.LexConfig(data, "", hcl.InitialPos)
	// Each open bracket counts one, and one more for each operator since its last item began.
	levels, depth := []level{{lines: true}}, 0
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if token.Type != hclsyntax.TokenTemplateInterp {
				top.operators, depth = top.operators+1, depth+1
			}
			levels, depth = append(levels, level{lines: token.Type == hclsyntax.TokenOBrace && !startsLoop(tokens[i+1:])}), depth+1
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd:
			if len(levels) > 1 {
				levels, depth = levels[:len(levels)-1], depth-top.operators-1
			}
		case hclsyntax.TokenNewline, hclsyntax.TokenComma:
			if top.lines || token.Type == hclsyntax.TokenComma {
				top.operators, depth = 0, depth-top.operators
			}
		case hclsyntax.TokenIdent, hclsyntax.TokenNumberLit, hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit, hclsyntax.TokenComment,
			hclsyntax.TokenOQuote, hclsyntax.TokenCQuote, hclsyntax.TokenEqual:
		default:
			top.operators, depth = top.operators+1, depth+1
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

type level struct {
	operators int
	lines     bool // a new line starts a new item
}

func startsLoop(tokens hclsyntax.Tokens) bool {
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return string(token.Bytes) == "for"
		}
	}
	return false
}

func jsonDepth(data []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

// ParseTemplate parses the content of a file given to templatefile. It returns nil if that fails.
func ParseTemplate(data []byte) Expr {
	if refuse([]byte("x = <<END_OF_TEMPLATE\n"+string(data)), false) != nil {
		return nil
	}
	expr, diagnostics := hclsyntax.ParseTemplate(data, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil
	}
	return expr
}
