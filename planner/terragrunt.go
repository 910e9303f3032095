package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/layout"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

// stacks are a repository's Terragrunt stacks, once generated.
type stacks struct {
	units     []*trace.Terragrunt
	templates map[string]bool
	pinned    map[string]bool // folders of remote sources
}

// copies reports whether a stack copies a directory, by itself or with one above it.
func (s stacks) copies(dir string) bool {
	return slices.ContainsFunc(tree.Upwards(dir), func(above string) bool { return s.templates[above] })
}

// generateStacks follows every stack that is not itself another's template.
func (d *discovery) generateStacks() stacks {
	found := stacks{templates: map[string]bool{}, pinned: map[string]bool{}}
	var all []*trace.Stack
	var cataloged []string
	for _, file := range d.inventory.Stacks {
		if dir := path.Dir(file); !d.rules.declares(dir) && inCatalog(dir) {
			cataloged = append(cataloged, dir)
			continue
		}
		stack := d.Stack(file)
		all = append(all, stack)
		if d.StackUsesValues(file) && !d.rules.declares(stack.Dir) {
			for _, unit := range stack.Units {
				unit.Problem("%s uses values that nothing gives it, so it may be a template. If so, put it under `ignore` in %s; "+
					"if not, commit a terragrunt.values.hcl beside it", file, config.File)
			}
		}
		for _, dir := range stack.Templates {
			found.templates[dir] = true
		}
		for _, dir := range stack.Pinned {
			found.pinned[dir] = true
		}
	}
	for _, stack := range all {
		holdsItself := slices.Contains(stack.Templates, stack.Dir)
		if !found.copies(stack.Dir) || holdsItself || d.rules.declares(stack.Dir) {
			found.units = append(found.units, stack.Units...)
		}
	}
	for _, dir := range cataloged {
		if !found.copies(dir) {
			d.warnOfTemplate(dir)
		}
	}
	return found
}

// inCatalog goes by two folders, since a service may be called catalog.
var inCatalog = regexp.MustCompile(`(^|/)catalog/(units|stacks)/`).MatchString

func (d *discovery) warnOfTemplate(dir string) {
	if !d.rules.ignores(dir) {
		d.warnings = append(d.warnings, fmt.Sprintf("%s is taken for a template that no stack uses, and is not planned; "+
			"if it is deployed as it stands, name it under `layers` in %s", dir, config.File))
	}
}

// isUnusedTemplate recognises a template that no stack names, so that it is not applied to a state of its own.
func (d *discovery) isUnusedTemplate(t *trace.Terragrunt, s stacks) bool {
	inUnitsFolder := path.Base(path.Dir(t.Dir)) == "units"
	return inCatalog(t.Dir) || t.UsesValues && (s.hasBeside(t.Dir) || inUnitsFolder)
}

// hasBeside reports whether a template lies in the same folder as dir.
func (s stacks) hasBeside(dir string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.templates)), func(template string) bool {
		return path.Dir(template) == path.Dir(dir)
	})
}

// mayBeTemplate is for a unit that only its owners can tell from a template.
func (d *discovery) mayBeTemplate(t *trace.Terragrunt, s stacks) bool {
	amongTemplates := s.hasBeside(t.Dir) && path.Dir(t.Dir) != "."
	return len(d.inventory.Stacks) > 0 && (t.UsesValues || amongTemplates || s.pinned[t.Dir])
}

// readTerragrunt finds Terragrunt's units, and so decides what some directories are.
func (d *discovery) readTerragrunt(s stacks, isRoot map[string]bool) layout.Hints {
	files := d.inventory.Terragrunt
	for _, file := range files {
		isRoot[path.Dir(file)] = true
	}
	configs := make([]*trace.Terragrunt, len(files))
	parallel(len(configs), func(i int) { configs[i] = d.Terragrunt(files[i]) })
	included := map[string]bool{}
	hints := layout.Hints{
		Terragrunt: map[string]bool{}, Sources: maps.Clone(s.templates), Declared: d.rules.declares, Ignored: d.rules.ignores,
	}
	for _, t := range slices.Concat(configs, s.units) {
		for _, file := range t.Includes {
			included[file] = true
		}
		for _, dir := range t.Sources {
			hints.Sources[d.Tree.Origin(dir)] = true
		}
	}
	d.terragrunt = map[string]*trace.Terragrunt{}
	for i, t := range configs {
		switch declared := d.rules.declares(t.Dir); {
		case included[files[i]] || !t.RunsCode() && len(t.Problems) == 0:
		case s.copies(t.Dir) && !declared:
		case d.isUnusedTemplate(t, s) && !declared:
			hints.Sources[t.Dir] = true
			d.warnOfTemplate(t.Dir)
		default:
			if d.mayBeTemplate(t, s) && !declared {
				t.Problem("%s may be a stack's template. If so, put it under `ignore` in %s; if it is deployed as it "+
					"stands, name it under `layers`", t.Dir, config.File)
			}
			hints.Terragrunt[t.Dir], d.terragrunt[t.Dir] = true, t
		}
	}
	for _, t := range s.units {
		hints.Terragrunt[t.Dir], d.terragrunt[t.Dir] = true, t
	}
	return hints
}

func (d *discovery) resolveTerragrunt(u *draft) {
	t := d.terragrunt[u.Dir]
	t.WatchSurroundings()
	extras := t.Extras()
	var values variables
	run := trace.Run{
		Overlay:   u.Dir,
		Tofu:      u.Tool.Name != toolTerraform,
		Workspace: eval.Text(cmp.Or(u.Workspace, backend.DefaultWorkspace)),
		Variable: func(name string, fallback eval.Value) eval.Value {
			value := values.get(name, eval.Call("lookup", t.Variables, eval.Text(name), fallback))
			if extra, ok := extras[name]; ok {
				return eval.Either(value, extra)
			}
			return value
		},
	}
	u.code = trace.Result{Remote: t.Remote, Modules: map[string]*source.Module{}}
	typ, settings := t.BackendType, t.Backend
	for _, run.Dir = range append([]string{u.Dir}, t.Sources...) {
		if run.Parts = nil; run.Dir != u.Dir || len(t.Sources) == 0 {
			run.Parts = t.WorkingCopy(run.Dir)
		}
		values = d.variables(u, slices.Concat(d.copiedVarFiles(run.Dir, u.Dir), t.VarFiles, u.VarFiles))
		u.inputs.Watch(trace.Watch{Base: run.Dir, Style: trace.AutoVars}, nil)
		result := u.trace(run)
		u.code.Remote, u.code.States = append(u.code.Remote, result.Remote...), append(u.code.States, result.States...)
		if block := result.Modules[""].Backend; typ == "" && block != nil {
			typ, settings = block.Type, result.Backend
		}
		maps.Copy(u.code.Modules, result.Modules)
	}
	for _, dir := range t.Sources {
		u.inputs.Through(dir)
	}
	u.Dormant = t.Skip
	u.locateTerragruntState(typ, settings)
}

// copiedVarFiles lists the var files that Terraform loads by itself in a working copy, in its order.
func (d *discovery) copiedVarFiles(sourceDir, unitDir string) []string {
	byName := map[string]string{}
	for _, file := range slices.Concat(layout.AutoVarFiles(d.Tree, sourceDir), layout.AutoVarFiles(d.Tree, unitDir)) {
		name := path.Base(file)
		if strings.HasPrefix(name, "terraform.tfvars") {
			name = " " + name // these come first
		}
		byName[name] = file
	}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[name])
	}
	return files
}

// listStacks gives each unit the stacks that hold it or any unit that it depends on, since Terragrunt reads them all.
func (d *discovery) listStacks(drafts []*draft) {
	readers := map[string][]*draft{}
	for _, u := range drafts {
		for _, id := range u.DependsOn {
			readers[id] = append(readers[id], u)
		}
	}
	var need func(u *draft, stack string)
	need = func(u *draft, stack string) {
		if u.Terragrunt && !slices.Contains(u.Stacks, stack) {
			u.Stacks = append(u.Stacks, stack)
			for _, reader := range readers[u.ID] {
				need(reader, stack)
			}
		}
	}
	for _, u := range drafts {
		if t := d.terragrunt[u.Dir]; t != nil && t.Stack != "" {
			need(u, t.Stack)
		}
	}
}
