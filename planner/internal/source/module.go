package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Module is a directory's configuration files, merged as Terraform merges them.
type Module struct {
	File      // Fault is unset; see Faults
	Dir       string
	Paths     []string // its configuration files, even those that the tool ignores
	Faults    []string
	TofuOnly  []string // .tofu files that have no .tf file of the same name
	HasTofu   bool
	OverLimit bool // a file was not read
	origins   map[*Block]string
	blocks    map[string]*Block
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
	m := l.Compose(dir, l.Parts(dir), tofu)
	module, _ := l.modules.LoadOrStore(moduleKey{dir, tofu}, m)
	if !m.HasTofu {
		l.modules.LoadOrStore(moduleKey{dir, !tofu}, module)
	}
	return module.(*Module)
}

// A Part is one file of a module.
type Part struct {
	Origin    string // the file in the repository that it is, or that generates it
	Generated *File  // nil if it is that file
}

// Parts returns the configuration files in a directory, by name.
func (l *Loader) Parts(dir string) map[string]Part {
	parts := map[string]Part{}
	for _, entry := range l.Tree.Entries(dir) {
		if entry.Kind != tree.Dir && tfconfig.IsCode(entry.Name) {
			parts[entry.Name] = Part{Origin: l.Tree.Origin(tree.Join(dir, entry.Name))}
		}
	}
	return parts
}

// Compose returns the module that some files would be if they lay in one directory.
func (l *Loader) Compose(dir string, parts map[string]Part, tofu bool) *Module {
	m := &Module{Dir: dir, origins: map[*Block]string{}, blocks: map[string]*Block{}}
	names := slices.Sorted(maps.Keys(parts))
	for _, name := range names {
		m.Paths = append(m.Paths, parts[name].Origin)
		if twin, isTofu := tfconfig.TerraformTwin(name); isTofu {
			m.HasTofu = true
			if _, found := parts[twin]; !found {
				m.TofuOnly = append(m.TofuOnly, parts[name].Origin)
			}
		}
	}
	primary, overrides := tfconfig.Choose(names, tofu)
	for i, name := range slices.Concat(primary, overrides) {
		file := parts[name].Generated
		if file == nil {
			file = l.File(parts[name].Origin)
		}
		m.merge(parts[name].Origin, file, i >= len(primary))
	}
	return m
}

func (m *Module) merge(name string, f *File, override bool) {
	if f.Fault != nil {
		m.Faults, m.OverLimit = append(m.Faults, f.Fault.In(name)), m.OverLimit || f.Fault.OverLimit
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
		put(&m.Variables, name, Variable{
			cmp.Or(variable.Default, base.Default), cmp.Or(variable.Type, base.Type), variable.Secret || base.Secret,
		})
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
