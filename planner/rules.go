package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/layout"
	"github.com/terrace/terrace/planner/internal/stage"
	"github.com/terrace/terrace/planner/internal/tree"
)

// rules are the parts of terrace.yaml that bear on discovery.
type rules struct {
	layers   []rule
	literal  map[string][]int // the layers entries that name one directory
	patterns []int            // the rest
	ignore   []glob.Pattern
}

type rule struct {
	config.Layer
	dir    glob.Pattern
	except []glob.Pattern
}

// isPattern reports whether a path in an entry is a glob. Brackets alone do not make it one, as in apps/[id].
func isPattern(name string) bool { return glob.HasWildcard(strings.ReplaceAll(name, "[", "")) }

func compileRules(cfg config.Config) rules {
	r := rules{literal: map[string][]int{}}
	for i, layer := range cfg.Layers {
		compiled := rule{Layer: layer}
		for _, dir := range layer.Except {
			compiled.except = append(compiled.except, glob.Compile(config.CleanDir(dir)))
		}
		if dir := config.CleanDir(layer.Dir); isPattern(dir) {
			compiled.dir, r.patterns = glob.Compile(dir), append(r.patterns, i)
		} else {
			r.literal[dir] = append(r.literal[dir], i)
		}
		r.layers = append(r.layers, compiled)
	}
	for _, dir := range cfg.Ignore {
		if dir = config.CleanDir(dir); dir != "." {
			dir += "/**"
		}
		r.ignore = append(r.ignore, glob.Compile(dir))
	}
	return r
}

func (r rules) declares(dir string) bool { return len(r.literal[dir]) > 0 }

func (r rules) ignores(dir string) bool { return matchesAny(r.ignore, dir) }

func matchesAny(patterns []glob.Pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern glob.Pattern) bool { return pattern.Match(name) })
}

// unused warns of entries that match no unit. An entry that misses a unit only by letter case gives that unit a
// problem, so that it does not run without its settings.
func (r rules) unused(drafts []*draft) (warnings []string) {
	used := map[int]bool{}
	for _, u := range drafts {
		for _, i := range u.settings.entries {
			used[i] = true
		}
	}
	for i, layer := range r.layers {
		if used[i] {
			continue
		}
		warnings = append(warnings,
			fmt.Sprintf("%s: the layers entry for %q matches no unit; correct or remove it", config.File, layer.Dir))
		dir := config.CleanDir(layer.Dir)
		exact, anyCase := []glob.Pattern{glob.Compile(dir)}, []glob.Pattern{glob.Compile(strings.ToLower(dir))}
		for _, u := range drafts {
			if matchesAny(anyCase, strings.ToLower(u.Dir)) && !matchesAny(exact, u.Dir) {
				u.inputs.Problem("%s: the layers entry for %q differs from %s in letter case; correct it", config.File, layer.Dir,
					u.Dir)
			}
		}
	}
	return warnings
}

// A match is a layers entry that applies to a root, with what its dir captured.
type match struct {
	config.Layer
	index           int
	captured        map[string]string
	listedIn, fault string // its environments_file, and why that cannot be used
}

type matches []match

func (r rules) match(dir string) (found matches) {
	for _, i := range r.literal[dir] {
		found = append(found, match{Layer: r.layers[i].Layer, index: i})
	}
	for _, i := range r.patterns {
		if captured, ok := r.layers[i].dir.Capture(dir); ok && !matchesAny(r.layers[i].except, dir) {
			found = append(found, match{Layer: r.layers[i].Layer, index: i, captured: captured})
		}
	}
	slices.SortFunc(found, func(a, b match) int { return a.index - b.index })
	return found
}

// place overrides the label and region that were guessed from the path with those that the entries capture.
func (ms matches) place(root *layout.Root) {
	for _, m := range ms {
		label, region := m.captured[config.PlaceholderEnvironment], m.captured[config.PlaceholderRegion]
		if label == "" && region == "" {
			continue
		}
		root.Label, root.Region, root.Production = cmp.Or(label, root.Label), cmp.Or(region, root.Region), false
		root.Layer = nil
		for _, segment := range tree.Segments(root.Dir) {
			if segment = withoutAffix(segment, root.Label); segment != "" && segment != root.Region {
				root.Layer = append(root.Layer, segment)
			}
		}
	}
}

// withoutAffix takes an environment's name off either end of a path segment.
func withoutAffix(segment, name string) string {
	for _, separator := range []string{"-", "_", "."} {
		segment = strings.TrimPrefix(strings.TrimSuffix(segment, separator+name), name+separator)
	}
	if segment == name {
		return ""
	}
	return segment
}

// labels lists the units that the entries declare: by name, or else by the files that match their patterns.
func (ms matches) labels(root *layout.Root, t *tree.Tree) (labels []string) {
	for _, m := range ms {
		labels = append(labels, m.Environments...)
	}
	backendFiles := func(m match) []string { return m.BackendFiles }
	varFiles := func(m match) []string { return m.VarFiles }
	for _, patterns := range []func(match) []string{backendFiles, varFiles} {
		for _, m := range ms {
			if len(labels) == 0 && root.Label == "" && len(m.Only) == 0 {
				labels = m.labelsFromFiles(patterns(m), root, t)
			}
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(labels, func(label string) bool {
		defer func() { seen[label] = true }()
		return seen[label]
	})
}

func (m match) labelsFromFiles(patterns []string, root *layout.Root, t *tree.Tree) (labels []string) {
	const marker = "{" + config.PlaceholderEnvironment + "}"
	for _, pattern := range patterns {
		if !strings.Contains(pattern, marker) || len(labels) > 0 {
			continue
		}
		rooted := m.glob(pattern, &Unit{Dir: root.Dir, Region: root.Region}, marker)
		capture := glob.Compile(rooted)
		for _, file := range filesMatching(strings.ReplaceAll(rooted, marker, "*"), t) {
			if captured, ok := capture.Capture(file); ok && !layout.IsGeneral(captured[config.PlaceholderEnvironment]) {
				labels = append(labels, captured[config.PlaceholderEnvironment])
			}
		}
	}
	return labels
}

func filesMatching(rooted string, t *tree.Tree) (files []string) {
	base, pattern := tree.SplitGlob(rooted)
	if target, err := t.Resolve(base); err == nil {
		for _, found := range t.Glob(target.Path, pattern, nil) {
			files = append(files, path.Join(base, found.Name))
		}
	}
	return files
}

func (m match) value(name string, u *Unit) string {
	switch name {
	case config.PlaceholderEnvironment:
		return cmp.Or(u.Label, Shared)
	case config.PlaceholderRegion:
		return u.Region
	case config.PlaceholderDir:
		return u.Dir
	case config.PlaceholderName:
		return cmp.Or(m.captured[name], path.Base(u.Dir))
	}
	return m.captured[name]
}

func (m match) text(text string, u *Unit) string {
	return config.Expand(text, func(name string) string { return m.value(name, u) })
}

// glob turns one of the entry's paths into a glob from the repository's root.
// If environment is set, it replaces {environment}.
func (m match) glob(pattern string, u *Unit, environment string) string {
	rooted := config.Expand(pattern, func(name string) string {
		if name == config.PlaceholderEnvironment && environment != "" {
			return environment
		}
		return glob.Quote(m.value(name, u))
	})
	if strings.HasPrefix(rooted, "/") {
		return config.CleanDir(rooted)
	}
	return path.Join(glob.Quote(u.Dir), rooted)
}

// files expands a list of paths. A plain path must be there; a glob may match nothing.
func (m match) files(patterns []string, u *Unit, t *tree.Tree) (files []string) {
	for _, pattern := range patterns {
		switch name := m.text(pattern, u); {
		case isPattern(config.Expand(pattern, func(string) string { return "" })):
			files = append(files, filesMatching(m.glob(pattern, u, ""), t)...)
		case strings.HasPrefix(name, "/"):
			files = append(files, config.CleanDir(name))
		default:
			files = append(files, path.Join(u.Dir, name))
		}
	}
	return files
}

// settings are what the entries say about a unit, beyond the fields of Unit.
type settings struct {
	config.Toolchain
	entries      []int
	name, stage  string
	operatorVars []glob.Pattern
	inputs       []string // globs from the repository's root
	ignoreInputs []glob.Pattern
	dependsOn    []string
}

func (m match) covers(u *Unit) bool {
	label := cmp.Or(u.Label, Shared)
	if len(m.Environments) > 0 {
		return slices.Contains(m.Environments, label)
	}
	return len(m.Only) == 0 || slices.ContainsFunc(m.Only, func(name string) bool { return stage.Covers(name, label) })
}

func (ms matches) apply(u *draft, t *tree.Tree) {
	var ownBackendFiles, ownVarFiles bool
	for _, m := range ms {
		if !m.covers(&u.Unit) {
			continue
		}
		// The first entry with files replaces those that were discovered, and later entries add to it.
		if m.BackendFiles != nil && !ownBackendFiles {
			u.BackendFiles, ownBackendFiles = nil, true
		}
		if m.VarFiles != nil && !ownVarFiles {
			u.VarFiles, ownVarFiles = nil, true
		}
		u.BackendFiles = append(u.BackendFiles, m.files(m.BackendFiles, &u.Unit, t)...)
		u.VarFiles = append(u.VarFiles, m.files(m.VarFiles, &u.Unit, t)...)
		u.BackendConfig, u.Vars = m.overlay(u.BackendConfig, m.BackendConfig, &u.Unit), m.overlay(u.Vars, m.Vars, &u.Unit)
		u.Workspace = cmp.Or(m.text(m.Workspace, &u.Unit), u.Workspace)
		u.settings.add(m, &u.Unit)
		if m.Problem != "" {
			u.inputs.Problem("%s: %s", config.File, m.Problem)
		}
		if m.fault != "" {
			u.inputs.Problem("%s", m.fault)
			u.inputs.Add(m.listedIn, nil)
		}
	}
}

func (m match) overlay(values, more map[string]string, u *Unit) map[string]string {
	if len(more) == 0 {
		return values
	}
	merged := map[string]string{}
	maps.Copy(merged, values)
	for name, value := range more {
		merged[name] = m.text(value, u)
	}
	return merged
}

func (s *settings) add(m match, u *Unit) {
	s.entries = append(s.entries, m.index)
	s.name, s.stage = cmp.Or(m.text(m.Name, u), m.captured[config.PlaceholderLayer], s.name), cmp.Or(m.Stage, s.stage)
	s.Toolchain = overrideToolchain(m.Toolchain, s.Toolchain)
	for _, name := range m.OperatorVars {
		s.operatorVars = append(s.operatorVars, glob.Compile(name))
	}
	for _, pattern := range m.Inputs {
		s.inputs = append(s.inputs, m.glob(pattern, u, ""))
	}
	for _, pattern := range m.IgnoreInputs {
		s.ignoreInputs = append(s.ignoreInputs, glob.Compile(m.glob(pattern, u, "")+"/**"))
	}
	for _, upstream := range m.DependsOn {
		if strings.HasPrefix(upstream, ".") || strings.HasPrefix(upstream, "/") {
			upstream = "/" + m.glob(upstream, u, "")
		}
		s.dependsOn = append(s.dependsOn, m.text(upstream, u))
	}
}

// overrideToolchain returns base with top's values. If the tools differ, base's version is dropped.
func overrideToolchain(top, base config.Toolchain) config.Toolchain {
	if top.Tool != "" && base.Tool != "" && top.Tool != base.Tool {
		base.Version = ""
	}
	return config.Toolchain{
		Tool:        cmp.Or(top.Tool, base.Tool),
		Version:     cmp.Or(top.Version, base.Version),
		Parallelism: cmp.Or(top.Parallelism, base.Parallelism),
	}
}
