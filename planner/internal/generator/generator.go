// Package generator reads the files of the programs that write Terraform code and that Terrace cannot run: Terramate,
// Atmos and CDKTF.
package generator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/layout"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Root is a directory in which a generator has Terraform run.
type Root struct {
	Config  string // the file that makes it so
	Problem string // why its code is not all in the repository

	files   []string
	watches []trace.Watch
	modules []string // those that its missing code calls
	after   []string // directories
}

// Upstreams lists the directories whose units apply first. The root may be nil.
func (r *Root) Upstreams() []string {
	if r == nil {
		return nil
	}
	return r.after
}

// AddInputs notes the files that may feed the root.
func (r *Root) AddInputs(inputs *trace.Inputs) {
	for _, file := range r.files {
		inputs.Add(file, nil)
	}
	for _, watch := range r.watches {
		inputs.Watch(watch, nil)
	}
	unknown := func(string, eval.Value) eval.Value { return eval.Unknown }
	for _, dir := range r.modules {
		inputs.Trace(trace.Run{Dir: dir, Tofu: true, Workspace: eval.Unknown, Variable: unknown})
	}
}

type finder struct {
	*trace.Session
	inventory *layout.Inventory
	roots     map[string]*Root
}

// Roots finds the generators' roots, by directory.
func Roots(session *trace.Session, inventory *layout.Inventory) map[string]*Root {
	f := finder{session, inventory, map[string]*Root{}}
	f.readTerramate()
	for _, file := range inventory.Atmos {
		if !inventory.IsSample(path.Dir(file)) {
			f.readAtmos(file)
		}
	}
	for _, file := range inventory.CDKTF {
		if !inventory.IsSample(path.Dir(file)) {
			f.readCDKTF(file)
		}
	}
	return f.roots
}

const orIgnore = "or leave it to that tool, under `ignore` in " + config.File

func (f finder) text(file string) []byte {
	text, _ := f.Text(file)
	return []byte(strings.TrimPrefix(text, tfconfig.ByteOrderMark))
}

func (f finder) isDir(name string) bool {
	target, err := f.Tree.Resolve(name)
	return err == nil && target.Kind == tree.Dir
}

type atmosFolder struct {
	Path string `yaml:"base_path"`
}

// readAtmos takes every manifest for an input of every component, since manifests import and inherit from each other.
func (f finder) readAtmos(file string) {
	var settings struct {
		Path       string `yaml:"base_path"`
		Stacks     atmosFolder
		Components struct{ Terraform atmosFolder }
	}
	_ = yaml.Unmarshal(f.text(file), &settings) // a broken file leaves the usual folders
	stacks := cmp.Or(settings.Stacks.Path, "stacks")
	base := path.Join(path.Dir(file), settings.Path)
	if !f.isDir(path.Join(base, stacks)) {
		base = "." // the file is often kept where a container image puts it
		if f.isDir(path.Join(settings.Path, stacks)) {
			base = path.Join(".", settings.Path)
		}
	}
	components := path.Join(base, cmp.Or(settings.Components.Terraform.Path, "components/terraform"))
	root := &Root{
		Config: file, files: []string{file},
		Problem: fmt.Sprintf("Atmos (%s) makes this unit's backend and variables, and Terrace cannot run it. Commit them "+
			"and list that file under `ignore_inputs`, %s", file, orIgnore),
		watches: []trace.Watch{
			{Base: path.Join(base, stacks), Pattern: "**", Style: trace.Glob},
			{Base: base, Pattern: "{vendor.yaml,vendor.yml,vendor/*.yaml,atmos.d/**,.atmos.d/**}", Style: trace.Glob},
			{Base: components, Pattern: "**/component.{yaml,yml}", Style: trace.Glob},
		},
	}
	called, found := f.inventory.Called(), false
	for _, dir := range f.inventory.CodeDirs {
		inner := tree.Rel(components, dir)
		isModule := called[dir] || slices.Contains(tree.Segments(inner), "modules") || f.inventory.IsSample(inner)
		if tree.Within(dir, components) && !isModule {
			f.roots[dir], found = root, true
		}
	}
	if !found {
		f.roots[path.Join(base, stacks)] = root // the components are fetched, so the manifests stand for them
	}
}

// readCDKTF leaves a project whose output is committed to be discovered like any other code.
func (f finder) readCDKTF(file string) {
	var settings struct {
		Output  string
		Modules []json.RawMessage `json:"terraformModules"`
	}
	_ = json.Unmarshal(f.text(file), &settings) // a broken file leaves the usual folder
	dir := path.Dir(file)
	output := path.Join(dir, cmp.Or(settings.Output, "cdktf.out"))
	if slices.ContainsFunc(f.inventory.CodeDirs, func(code string) bool { return tree.Within(code, output) }) {
		return
	}
	root := &Root{
		Config: file, watches: []trace.Watch{{Base: dir, Pattern: eval.Hole, Style: trace.Loosely}},
		Problem: fmt.Sprintf("CDKTF (%s) makes this unit's code, and Terrace cannot run it. Commit %s, %s",
			file, output, orIgnore),
	}
	for _, entry := range settings.Modules {
		var module struct{ Source string }
		if json.Unmarshal(entry, &module.Source) != nil {
			_ = json.Unmarshal(entry, &module) // a module is a source, or an object with one
		}
		if local := path.Join(dir, module.Source); strings.HasPrefix(module.Source, ".") && f.isDir(local) {
			root.modules = append(root.modules, local)
		}
	}
	f.roots[dir] = root
}
