package tfconfig

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// Limits bound the files that a reader takes.
type Limits struct {
	Size    int64
	Nesting int // at most MaxNesting
}

// Read reads a file that may be a link to a pipe, or to something endless.
func (l Limits) Read(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > l.Size {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MB", name, l.Size>>20)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, info.Size()))
}

// Parse reads a file in the syntax that its name says. A mistake in it comes as hcl.Diagnostics.
func (l Limits) Parse(fsys fs.FS, name string) (*hcl.File, error) {
	text, err := l.Read(fsys, name)
	if err != nil {
		return nil, err
	}
	if err := Check(text, IsJSON(name), l.Nesting); err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if IsJSON(name) {
		file, diagnostics = hcljson.Parse(text, name)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return file, nil
}
