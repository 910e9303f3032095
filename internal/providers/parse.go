package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

const (
	maxFileSize = 4 << 20
	maxNesting  = 5000
)

// readFile reads a job's file, which may be a link to a pipe or to something endless.
func readFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, errors.New("not a regular file of at most 4 MiB")
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, info.Size()))
}

func parseFile(name string) (hcl.Body, error) {
	text, err := readFile(name)
	if err != nil {
		return nil, err
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	switch isJSON := strings.HasSuffix(name, ".json"); {
	case isJSON && json.Valid(text): // which limits nesting too
		file, diagnostics = hcljson.Parse(text, "")
	case !isJSON && shallow(text):
		file, diagnostics = hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	default:
		return nil, errors.New("its brackets do not match, or nest too deeply")
	}
	if diagnostics.HasErrors() {
		return nil, withoutText(diagnostics)
	}
	return file.Body, nil
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// shallow reports whether HCL's parser can take a text: it recurses without limit, and a full stack ends the process.
// An operator that it recurses on counts as a level until the enclosing bracket closes.
func shallow(text []byte) bool {
	type bracket struct {
		closer hclsyntax.TokenType
		depth  int
	}
	var open []bracket
	depth := 0
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			last := len(open) - 1
			if last < 0 || open[last].closer != token.Type {
				return false
			}
			depth, open = open[last].depth, open[:last]
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenStar: // a splat outlasts its own brackets
			depth++
			if len(open) > 0 {
				open[len(open)-1].depth++
			}
		}
		if closer, opens := closers[token.Type]; opens {
			open = append(open, bracket{closer, depth})
			depth++
		}
		if depth > maxNesting {
			return false
		}
	}
	return true
}

// withoutText says where a problem is without quoting the file, which may be a link to one the job cannot read.
func withoutText(diagnostics hcl.Diagnostics) error {
	first := diagnostics[0]
	if first.Subject == nil {
		return errors.New(first.Summary)
	}
	return fmt.Errorf("line %d: %s", first.Subject.Start.Line, first.Summary)
}
