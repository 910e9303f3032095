package providers

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

const maxFileSize = 16 << 20

// readFile reads a job's file, which may be a link to a pipe or to something endless.
func readFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, errors.New("not a regular file of at most 16 MiB")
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
	if strings.HasSuffix(name, ".json") {
		file, diagnostics = hcljson.Parse(text, filepath.Base(name))
	} else {
		file, diagnostics = hclsyntax.ParseConfig(text, filepath.Base(name), hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return nil, withoutText(diagnostics)
	}
	return file.Body, nil
}

// withoutText says where a problem is without quoting the file, which may be a link to one the job cannot read.
func withoutText(diagnostics hcl.Diagnostics) error {
	first := diagnostics[0]
	if first.Subject == nil {
		return errors.New(first.Summary)
	}
	return fmt.Errorf("line %d: %s", first.Subject.Start.Line, first.Summary)
}
