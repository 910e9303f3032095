package preview

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/tfconfig"
)

// Code is a unit's installed code, and what it is to be given.
type Code struct {
	Files     fs.FS
	Root      string
	Dirs      []string // of all its modules, the root's included
	Tofu      bool
	Upstreams []Upstream
	States    []string             // for each upstream, where the tool finds what its State returns
	Variables map[string]cty.Value // the root's that have unknown parts, which Terragrunt cannot pass
}

// A module is a directory that is being edited.
type module struct {
	sources []*source
	added   strings.Builder
}

// Edits returns what makes the code read the planned outputs.
func (c Code) Edits() (edits []Edit, err error) {
	readers, found := readersOf(c.Upstreams), map[string]bool{}
	inner := slices.DeleteFunc(slices.Clone(c.Dirs), func(dir string) bool { return dir == c.Root })
	for _, dir := range append(inner, c.Root) {
		m, err := c.readModule(dir, readers)
		if err != nil {
			return nil, err
		}
		if dir == c.Root {
			err = m.giveVariables(c.Variables)
		}
		if err := errors.Join(err, m.giveOutputs(readers, c.States, found)); err != nil {
			return nil, err
		}
		if dir == c.Root && HasUnknown(c.Upstreams) {
			m.guardProviders(len(edits) > 0)
		}
		if m.added.Len() > 0 {
			edits = append(append(edits, edited(m.sources)...), Edit{Name: path.Join(dir, File), New: []byte(m.added.String())})
		}
	}
	for _, address := range slices.Sorted(maps.Keys(readers)) {
		if !found[address] {
			return nil, fmt.Errorf("%s is not a block of its own in the installed code", address)
		}
	}
	return edits, nil
}

// readModule parses a called module only if it mentions one of the readers.
func (c Code) readModule(dir string, readers map[string]*reader) (*module, error) {
	names, err := tfconfig.List(c.Files, dir, c.Tofu)
	if err != nil {
		return nil, err
	}
	mentionsReader := func(name string) bool {
		text, _ := tfconfig.Usual.Read(c.Files, path.Join(dir, name)) // the tool has read it
		return slices.ContainsFunc(slices.Collect(maps.Values(readers)), func(r *reader) bool {
			return bytes.Contains(text, []byte(r.typ))
		})
	}
	m := &module{}
	if dir != c.Root && !slices.ContainsFunc(names, mentionsReader) {
		return m, nil
	}
	for _, name := range names {
		s, err := readSource(c.Files, path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		m.sources = append(m.sources, s)
	}
	return m, nil
}

func (m *module) redirect(names map[string]string) (err error) {
	for _, s := range m.sources {
		err = errors.Join(err, s.redirect(names))
	}
	return err
}

func (m *module) add(format string, arguments ...any) {
	fmt.Fprintf(&m.added, format+"\n", arguments...)
}
