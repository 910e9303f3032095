package tfconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// MaxNesting is the deepest syntax tree that is ever let through. HCL recurses without limit as it parses, walks
// and evaluates, and a full stack ends the process.
const MaxNesting = 10_000

// ByteOrderMark starts the files that some editors save as UTF-8.
const ByteOrderMark = "\uFEFF"

// IsUTF16 reports whether a text starts as one in UTF-16 does.
func IsUTF16(text []byte) bool {
	return bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff})
}

// Check refuses what must not reach a parser. Its error reads on from the file's name, and quotes none of the text.
func Check(text []byte, isJSON bool, nesting int) error {
	switch {
	case IsUTF16(text):
		return errors.New("is UTF-16, which Terraform cannot read; save it as UTF-8")
	case isJSON:
		return checkJSON(bytes.TrimPrefix(text, []byte(ByteOrderMark)))
	case hasEndlessHeredoc(text):
		return errors.New("has a heredoc too long to parse; move the text to a file, and read it with file or templatefile")
	case tooDeep(text, nesting):
		return fmt.Errorf("is nested more than %d levels deep; simplify it", nesting)
	}
	return nil
}

// checkJSON relies on encoding/json, whose own limit is MaxNesting. HCL reads on after a mistake, at any depth.
func checkJSON(text []byte) error {
	if count(text, "[{") <= MaxNesting || json.Valid(text) {
		return nil
	}
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(text, &struct{}{}), &syntax) {
		text = text[:syntax.Offset]
	}
	return fmt.Errorf(
		"is not valid JSON, or is nested more than %d levels deep; look at line %d",
		MaxNesting,
		1+count(text, "\n"),
	)
}

func count(text []byte, characters string) (n int) {
	for _, c := range []byte(characters) {
		n += bytes.Count(text, []byte{c})
	}
	return n
}

// maxHeredoc bounds lines times bytes, by which the parser's time grows: it allows 20,000 lines of 50 bytes.
const maxHeredoc = 2e10

func hasEndlessHeredoc(text []byte) bool {
	if !bytes.Contains(text, []byte("<<")) || float64(count(text, "\n"))*float64(len(text)) < maxHeredoc {
		return false
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	size, work := 0, 0.0
	for _, token := range tokens {
		if size += len(token.Bytes); token.Type != hclsyntax.TokenStringLit {
			size = 0
		}
		work += 2 * float64(size)
	}
	return work > maxHeredoc
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// A bracket is one that is still open.
type bracket struct {
	closer         hclsyntax.TokenType
	outside, start int  // the depth to return to when it closes, and when its next item starts
	lines          bool // a new line starts a new item
}

// tooDeep counts the open brackets, and in each the operators since its last item began. What the parser recurses on
// may go as deep as nesting, and what only makes a chain, such as a + b.c, as deep as MaxNesting.
func tooDeep(text []byte, nesting int) bool {
	level := MaxNesting / nesting
	if level*count(text, "([{!-?*")+count(text, "+/%&|<>=.") <= MaxNesting {
		return false
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	open, depth := []bracket{{lines: true}}, 0
	for i, token := range tokens {
		switch top := open[len(open)-1]; token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			next := firstOf(tokens[i+1:])
			if token.Type == hclsyntax.TokenTemplateControl || next.Type == hclsyntax.TokenStar {
				depth += level // directives and splats outlast their own brackets
			} else if token.Type != hclsyntax.TokenTemplateInterp {
				depth++
			}
			hasLines := token.Type == hclsyntax.TokenOBrace && string(next.Bytes) != "for"
			open = append(open, bracket{closers[token.Type], depth, depth + level, hasLines})
			depth += level
		case top.closer:
			depth, open = top.outside, open[:len(open)-1]
		case hclsyntax.TokenComma:
			depth = top.start
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if top.lines && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				depth = top.start
			}
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			depth += level
		case hclsyntax.TokenIdent, hclsyntax.TokenNumberLit, hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit,
			hclsyntax.TokenOQuote, hclsyntax.TokenCQuote, hclsyntax.TokenEqual:
		default:
			depth++
		}
		if depth > MaxNesting {
			return true
		}
	}
	return false
}

// firstOf skips new lines and comments.
func firstOf(tokens hclsyntax.Tokens) hclsyntax.Token {
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return token
		}
	}
	return hclsyntax.Token{}
}
