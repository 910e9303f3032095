package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
)

// Settings is a var file or a backend file.
type Settings struct {
	Fault     *Fault
	Encrypted bool // a step before init may decrypt it, so it may set anything
	Keys      []string
	Values    map[string]eval.Value
}

var (
	armour  = regexp.MustCompile(`\A\s*(-----BEGIN (PGP MESSAGE|AGE ENCRYPTED FILE)|\$ANSIBLE_VAULT)`)
	keyLine = regexp.MustCompile(`(?m)^(?:\s{0,4}")?([A-Za-z_][\w-]*)"?\s*[=:]`)
)

// maxSettingsSyntax is the size of the largest var file that HCL's parser is given.
const maxSettingsSyntax = 256 << 10

// largeSettings is the size from which it pays to spare a var file that parser.
const largeSettings = 64 << 10

// ParseSettings reads a var file or a backend file.
func ParseSettings(data []byte, isJSON bool) *Settings {
	s := &Settings{Values: map[string]eval.Value{}}
	if !tfconfig.IsUTF16(data) && (bytes.IndexByte(data, 0) >= 0 || isCipherText(data) || isBinary(data)) {
		s.Encrypted = true
		return s
	}
	switch {
	case len(data) > largeSettings && s.readPlain(data, isJSON):
	case len(data) > maxSettingsSyntax:
		s.Fault = &Fault{OverLimit: true, Message: fmt.Sprintf("is larger than %d KB, so it must be valid UTF-8 with "+
			"no mistake, no expression and at most %s values; correct it, or split it",
			maxSettingsSyntax>>10, english.Number(maxPlainValues))}
	case isJSON:
		s.readJSON(data)
	default:
		var body *hclsyntax.Body
		body, s.Fault = parseNative(data)
		for name, expr := range flatSettings(body) {
			s.Values[name] = eval.Literal(expr)
		}
	}
	// The keys decide which roots a file belongs to, and a broken file still belongs to them.
	if s.Fault != nil {
		for _, match := range keyLine.FindAllSubmatch(data, -1) {
			s.Values[string(match[1])] = eval.Unknown
		}
	}
	s.Keys = slices.Sorted(maps.Keys(s.Values))
	return s
}

func isCipherText(data []byte) bool {
	return bytes.Contains(data, []byte("ENC[AES256_GCM,")) || armour.Match(data)
}

// isBinary tells binary data from text with a few bytes in another encoding.
func isBinary(data []byte) bool {
	return !utf8.Valid(data) && len(bytes.ToValidUTF8(data, nil)) < len(data)*3/4
}

func (s *Settings) readPlain(data []byte, isJSON bool) bool {
	data = bytes.TrimPrefix(data, []byte(tfconfig.ByteOrderMark))
	if !utf8.Valid(data) || isJSON && !json.Valid(data) {
		return false
	}
	values, ok := readPlain(string(data), isJSON)
	if ok {
		s.Values = values
	}
	return ok
}

func (s *Settings) readJSON(data []byte) {
	body, fault := parseJSON(data)
	attributes, diagnostics := body.JustAttributes()
	if s.Fault = fault; fault == nil {
		s.Fault = faultOf(diagnostics)
	}
	for name, attribute := range attributes {
		value, _ := attribute.Expr.Value(nil)
		s.Values[name] = eval.FromCty(value)
	}
}

// Sets reports whether the file sets a key.
func (s *Settings) Sets(key string) bool { return s.Values[key] != nil }

// A Lock is a dependency lock file.
type Lock struct {
	Fault    *Fault
	Versions map[string]string // by the provider's full address
}

func parseLock(data []byte) *Lock {
	body, fault := parseNative(data)
	lock := &Lock{fault, map[string]string{}}
	for _, block := range body.Blocks {
		if block.Type == Provider && len(block.Labels) == 1 {
			lock.Versions[block.Labels[0]] = literal(block.Body.Attributes, "version")
		}
	}
	return lock
}

// A Document is a whole file in native syntax, such as Terragrunt's.
type Document struct {
	Fault *Fault
	Body  *hclsyntax.Body
	References
}

func parseDocument(data []byte, isJSON bool) *Document {
	d := &Document{}
	if isJSON {
		generic, fault := parseJSON(data)
		d.Body, _ = nativeBody(generic, "terragrunt")
		// JSON does not show whether a block has a label, and an include may have one or none.
		if slices.ContainsFunc(d.Body.Blocks, isIncludeWithoutPath) {
			d.Body, _ = nativeBody(generic, "terragrunt with labels")
		}
		d.Fault = fault
	} else {
		d.Body, d.Fault = parseNative(data)
	}
	d.scanBody(d.Body)
	return d
}

func isIncludeWithoutPath(block *hclsyntax.Block) bool {
	return block.Type == "include" && block.Body.Attributes["path"] == nil
}

func (d *Document) scanBody(body *hclsyntax.Body) {
	for _, attribute := range body.Attributes {
		d.Scan(attribute.Expr)
	}
	for _, block := range body.Blocks {
		d.scanBody(block.Body)
	}
}
