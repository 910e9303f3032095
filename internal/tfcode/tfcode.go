// Package tfcode reads from a module's files the few facts that running it depends on. It evaluates nothing but
// literals, and leaves the reporting of mistakes to Terraform.
package tfcode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

const (
	maxFileSize = 16 << 20
	maxNesting  = 500
)

// Module is what one directory declares.
type Module struct {
	Calls     map[string]Call
	Variables map[string]Variable
	Backend   *Backend // nil if there is none
	Anchored  bool     // it may use its own absolute path
	Broken    bool     // a file could not be parsed, so all of the above may be incomplete
}

// Call is a module block.
type Call struct {
	Source, Version string
	Computed        bool // the source or version is not a literal
}

// Variable is a variable block.
type Variable struct {
	Sensitive, Ephemeral bool
	Default              cty.Value
}

// Backend is a backend or cloud block.
type Backend struct {
	Type string
	Text string // the block as written, if that is all there is to it: in native syntax, and made of literals
}

// Local reports whether a call names a directory of the same package.
func (c Call) Local() bool {
	source := strings.ReplaceAll(c.Source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

var (
	extension = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)
	anchor    = regexp.MustCompile(`\b(abspath|pathexpand)\s*\(|\bpath\.cwd\b`)
)

// IsCode reports whether a file is configuration for either tool.
func IsCode(name string) bool { return extension.MatchString(name) }

// Load reads the module in dir as Terraform would, or OpenTofu.
func Load(fsys fs.FS, dir string, tofu bool) (Module, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return Module{}, err
	}
	module := Module{Calls: map[string]Call{}, Variables: map[string]Variable{}}
	for _, name := range codeFiles(entries, tofu) {
		if file, err := parse(fsys, path.Join(dir, name)); err == nil {
			module.add(file)
		} else {
			module.Broken = true
		}
	}
	return module, nil
}

// codeFiles returns the files that the tool reads, with the override files last.
func codeFiles(entries []fs.DirEntry, tofu bool) []string {
	byStem := map[string]string{}
	for _, entry := range entries {
		name := entry.Name()
		match := extension.FindStringSubmatch(name)
		if match == nil || entry.IsDir() || strings.HasPrefix(name, ".") || match[1] == "tofu" && !tofu {
			continue
		}
		if stem := strings.TrimSuffix(name, match[0]) + "/" + match[2]; byStem[stem] == "" || match[1] == "tofu" {
			byStem[stem] = name
		}
	}
	rank := func(name string) int {
		if strings.HasSuffix("_"+extension.ReplaceAllString(name, ""), "_override") {
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(byStem), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
}

func parse(fsys fs.FS, name string) (*hcl.File, error) {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a readable file of at most %d MB", name, maxFileSize>>20)
	}
	text, err := fs.ReadFile(fsys, name)
	if err != nil {
		return nil, err
	}
	isJSON := strings.HasSuffix(name, ".json")
	if tooDeep(text, isJSON) {
		return nil, fmt.Errorf("%s is nested more than %d levels deep", name, maxNesting)
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if isJSON {
		file, diagnostics = hcljson.Parse(text, name)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return file, nil
}

// tooDeep guards the parsers, which recurse: a stack overflow cannot be recovered from, and would end the worker.
func tooDeep(text []byte, isJSON bool) bool {
	const harmlessSize = 16 << 10
	if len(text) <= harmlessSize {
		return false
	}
	if isJSON {
		return !json.Valid(text) // which has a limit of its own
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	levels, depth := []int{0}, 0 // levels holds the operators that are pending in each open bracket
	for _, token := range tokens {
		last := len(levels) - 1
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			levels, depth = append(levels, 0), depth+1
		case hclsyntax.TokenTemplateControl:
			levels[last]++
			levels, depth = append(levels, 0), depth+2
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if last > 0 {
				levels, depth = levels[:last], depth-1-levels[last]
			}
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			levels[last]++
			depth++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			levels[last], depth = 0, depth-levels[last]
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

// Values reads a var file or a backend file. A value that is not written out is unknown.
func Values(fsys fs.FS, name string) (map[string]cty.Value, error) {
	file, err := parse(fsys, name)
	if err != nil {
		return nil, err
	}
	attributes, diagnostics := file.Body.JustAttributes()
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	values := map[string]cty.Value{}
	for name, attribute := range attributes {
		values[name] = literal(attribute.Expr)
	}
	return values, nil
}

// Strings returns every string within a value.
func Strings(value cty.Value) (texts []string) {
	if value.Type() == cty.NilType {
		return nil
	}
	for _, part := range cty.DeepValues(value) {
		if text, ok := asString(part); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

func asString(value cty.Value) (string, bool) {
	if value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

var automatic = regexp.MustCompile(`(^terraform|\.auto)\.tfvars(\.json)?$`)

// AutomaticVarFiles returns the var files that Terraform loads by itself for the root module in dir.
func AutomaticVarFiles(fsys fs.FS, dir string) (names []string) {
	entries, _ := fs.ReadDir(fsys, dir) // no directory, no files
	for _, entry := range entries {
		if automatic.MatchString(entry.Name()) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}
