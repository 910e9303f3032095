// Package source parses a repository's Terraform files, and keeps of each only what discovery needs.
package source

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/tfconfig"
)

// Expr is an expression, from a file in either syntax.
type Expr = hclsyntax.Expression

// A Fault is why a file cannot be used.
type Fault struct {
	Line      int
	Message   string
	OverLimit bool // the file may be sound, but was not read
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

// precheck returns why a file is unsafe to give to a parser, if it is.
func precheck(data []byte, json bool) *Fault {
	if err := tfconfig.Check(data, json, tfconfig.MaxNesting); err != nil {
		return &Fault{Message: err.Error(), OverLimit: !tfconfig.IsUTF16(data)}
	}
	return nil
}

// parseNative returns as much of a file as can be parsed.
func parseNative(data []byte) (*hclsyntax.Body, *Fault) {
	if fault := precheck(data, false); fault != nil {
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

// outlineOf reduces a broken block to its backend type or its module source, which decide what is a root.
func outlineOf(block []byte) string {
	if match := backendStart.FindSubmatch(block); match != nil && bytes.HasPrefix(block, []byte("terraform")) {
		return fmt.Sprintf("terraform {\nbackend \"%s%s\" {}\n}", match[1], match[2])
	}
	if match := sourceLine.FindSubmatch(block); match != nil && bytes.HasPrefix(block, []byte("module")) {
		return fmt.Sprintf("module %q {\nsource = %[1]q\n}", match[1])
	}
	return ""
}

func precheckTemplate(data []byte) *Fault {
	return precheck([]byte("x = <<END_OF_TEMPLATE\n"+string(data)), false)
}

// ParseTemplate parses the content of a file given to templatefile. It returns nil if that fails.
func ParseTemplate(data []byte) Expr {
	if precheckTemplate(data) != nil {
		return nil
	}
	expr, diagnostics := hclsyntax.ParseTemplate(data, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil
	}
	return expr
}
