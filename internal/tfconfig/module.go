package tfconfig

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Usual are the limits for code that is about to be run.
var Usual = Limits{Size: 16 << 20, Nesting: 5000}

// Module is what one directory declares.
type Module struct {
	Calls     map[string]Call
	Variables map[string]Variable
	Backend   *Backend // nil if there is none
	Anchored  bool     // it may use its own absolute path
	Encrypted bool     // it configures OpenTofu's encryption
	LocalExec bool     // it has such a provisioner
	Unclear   bool     // what it says of providers is not all written out
	Broken    bool     // a file could not be parsed, so all of the above may be incomplete

	readsData bool
	required  map[string]ProviderUse // by local name
	uses      map[string]ProviderUse // by block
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

var anchor = regexp.MustCompile(`\b(abspath|pathexpand)\s*\(|\bpath\.cwd\b`)

// Load reads the module in dir as Terraform would, or OpenTofu.
func Load(fsys fs.FS, dir string, tofu bool) (Module, error) {
	names, err := List(fsys, dir, tofu)
	if err != nil {
		return Module{}, err
	}
	module := Module{
		Calls: map[string]Call{}, Variables: map[string]Variable{},
		required: map[string]ProviderUse{}, uses: map[string]ProviderUse{},
	}
	for _, name := range names {
		if file, err := Usual.Parse(fsys, path.Join(dir, name)); err == nil {
			module.add(file)
		} else {
			module.Broken = true
		}
	}
	return module, nil
}

// Values reads a var file or a backend file of up to 1 MB, since the parser takes 200 times that in memory.
// A value that is not written out is unknown.
func Values(fsys fs.FS, name string) (map[string]cty.Value, error) {
	file, err := Limits{Size: 1 << 20, Nesting: Usual.Nesting}.Parse(fsys, name)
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

// AutomaticVarFiles returns the var files that Terraform loads by itself for the root module in dir.
func AutomaticVarFiles(fsys fs.FS, dir string) (names []string) {
	entries, _ := fs.ReadDir(fsys, dir) // no directory, no files
	for _, entry := range entries {
		if IsAutoVars(entry.Name()) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}
