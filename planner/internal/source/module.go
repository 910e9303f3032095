package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/tree"
)

// A Module is a directory's configuration files, merged as Terraform merges them.
type Module struct {
	File     // Fault is unset; see Faults
	Dir      string
	Paths    []string // its configuration files, even those that the tool passes over
	Faults   []string
	TofuOnly []string // files that Terraform would pass over, with no .tf twin
	HasTofu  bool
	origins  map[*Block]string
	blocks   map[string]*Block
}

// splitExtension returns the parts of a configuration file's name, such as "main", ".tf" and ".json".
func splitExtension(name string) (stem, language, json string, ok bool) {
	if isJSON(name) {
		name, json = strings.TrimSuffix(name, ".json"), ".json"
	}
	for _, language := range []string{".tf", ".tofu"} {
		if stem, ok := strings.CutSuffix(name, language); ok {
			return stem, language, json, !strings.HasPrefix(name, ".")
		}
	}
	return "", "", "", false
}

// IsCode reports whether Terraform or OpenTofu loads a file of this name as configuration.
func IsCode(name string) bool {
	_, _, _, ok := splitExtension(name)
	return ok
}

// IsAutoVars reports whether Terraform loads a var file of this name without being told to.
func IsAutoVars(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

type moduleKey struct {
	dir  string
	tofu bool
}

// Module returns the module in a real directory, as OpenTofu sees it or as Terraform does.
func (l *Loader) Module(dir string, tofu bool) *Module {
	if module, ok := l.modules.Load(moduleKey{dir, tofu}); ok {
		return module.(*Module)
	}
	m := &Module{Dir: dir, origins: map[*Block]string{}, blocks: map[string]*Block{}}
	primary, overrides := m.list(l.Tree.Entries(dir), tofu)
	for i, name := range slices.Concat(primary, overrides) {
		m.merge(name, l.File(name), i >= len(primary))
	}
	module, _ := l.modules.LoadOrStore(moduleKey{dir, tofu}, m)
	if !m.HasTofu {
		l.modules.LoadOrStore(moduleKey{dir, !tofu}, module)
	}
	return module.(*Module)
}

func (m *Module) list(entries []tree.Entry, tofu bool) (primary, overrides []string) {
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name] = true
	}
	for _, entry := range entries {
		stem, language, json, ok := splitExtension(entry.Name)
		if !ok || entry.Kind == tree.Dir {
			continue
		}
		name := tree.Join(m.Dir, entry.Name)
		m.Paths, m.HasTofu = append(m.Paths, name), m.HasTofu || language == ".tofu"
		if language == ".tofu" && !names[stem+".tf"+json] {
			m.TofuOnly = append(m.TofuOnly, name)
		}
		switch {
		case language == ".tofu" && !tofu, language == ".tf" && tofu && names[stem+".tofu"+json]:
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return primary, overrides
}

func (m *Module) merge(name string, f *File, override bool) {
	if f.Fault != nil {
		m.Faults = append(m.Faults, f.Fault.In(name))
	}
	if override && len(f.RequiredVersion) > 0 {
		m.RequiredVersion = nil
	}
	m.Backend = cmp.Or(f.Backend, m.Backend)
	m.RequiredVersion = append(m.RequiredVersion, f.RequiredVersion...)
	m.StateUses = append(m.StateUses, f.StateUses...)
	m.WorkspaceTables = append(m.WorkspaceTables, f.WorkspaceTables...)
	m.UsesWorkspace = m.UsesWorkspace || f.UsesWorkspace
	putAll(&m.Requirements, f.Requirements)
	putAll(&m.Locals, f.Locals)
	putAll(&m.Outputs, f.Outputs)
	for name, variable := range f.Variables {
		base := m.Variables[name]
		put(&m.Variables, name, Variable{cmp.Or(variable.Default, base.Default), cmp.Or(variable.Type, base.Type), variable.Secret || base.Secret})
	}
	for _, block := range f.Blocks {
		if base := m.blocks[block.Address()]; override && base != nil {
			block = base.overriddenBy(block)
			m.Blocks[slices.Index(m.Blocks, base)], m.origins[block] = block, m.origins[base]
		} else {
			m.Blocks, m.origins[block] = append(m.Blocks, block), name
		}
		m.blocks[block.Address()] = block
	}
}

func (b *Block) overriddenBy(override *Block) *Block {
	merged := *b
	merged.ForEach, merged.Count = cmp.Or(override.ForEach, b.ForEach), cmp.Or(override.Count, b.Count)
	merged.Arguments, merged.Sites = maps.Clone(b.Arguments), slices.Concat(b.Sites, override.Sites)
	putAll(&merged.Arguments, override.Arguments)
	return &merged
}

// Block returns the block with an address, or nil. A module call has no type.
func (m *Module) Block(kind, typ, name string) *Block { return m.blocks[kind+"."+typ+"."+name] }

// Origin returns the file that declares a block.
func (m *Module) Origin(block *Block) string { return m.origins[block] }

// Has reports whether the module has a block of one of the kinds.
func (m *Module) Has(kinds ...string) bool {
	return slices.ContainsFunc(m.Blocks, func(b *Block) bool { return slices.Contains(kinds, b.Kind) })
}
