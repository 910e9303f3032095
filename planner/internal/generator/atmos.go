package generator

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

const usualStacks, usualComponents = "stacks", "components/terraform"

var (
	declaresComponents = regexp.MustCompile(`(?m)^components:\s+(terraform|helmfile):`)
	includedFile       = regexp.MustCompile(`!include(?:\.raw)?\s+["']*([^\s"']+)`)
	importedManifest   = regexp.MustCompile(`(?m)[\s\["'](\.\./[^\s,\]"']+)`)
	atmosTemplate      = regexp.MustCompile(`\{\{.*?\}\}`)
)

// atmosFiles lists each atmos.yaml. It may be kept outside the repository, and then the usual layout stands for it.
func (f finder) atmosFiles() []string {
	files := slices.Clone(f.inventory.Atmos)
	seen := map[string]bool{}
	for _, dir := range f.inventory.CodeDirs {
		base, _, found := strings.Cut("./"+dir, "/"+usualComponents+"/")
		if !found || seen[base] || len(f.inventory.Atmos) > 0 {
			continue
		}
		seen[base] = true
		isManifest := func(file string) bool { return declaresComponents.Match(f.text(file)) }
		if slices.ContainsFunc(f.matching(path.Join(base, usualStacks, "**/*.{yaml,yml}")), isManifest) {
			files = append(files, path.Join(base, "atmos.yaml"))
		}
	}
	return files
}

func (f finder) matching(rooted string) (files []string) {
	base, pattern := tree.SplitGlob(rooted)
	if target, err := f.Tree.Resolve(base); err == nil && target.Kind == tree.Dir {
		for _, match := range f.Tree.Glob(target.Path, pattern, nil) {
			files = append(files, match.Path)
		}
	}
	return files
}

type atmosFolder struct {
	Path string `yaml:"base_path"`
}

type atmosSettings struct {
	Path       string `yaml:"base_path"`
	Import     []string
	Stacks     atmosFolder
	Components struct{ Terraform atmosFolder }
}

// readAtmosSettings merges an atmos.yaml over what it imports, and lists those files.
func (f finder) readAtmosSettings(file string) (settings atmosSettings, files []string) {
	dir := path.Dir(file)
	files = append([]string{file}, f.matching(path.Join(dir, "{atmos.d,.atmos.d}/**/*.{yaml,yml}"))...)
	for i := 0; i < len(files); i++ {
		settings.Import = nil
		_ = yaml.Unmarshal(f.text(files[i]), &settings) // a broken file leaves the usual folders
		for _, pattern := range settings.Import {
			for _, base := range []string{dir, path.Join(dir, settings.Path)} {
				found := f.matching(path.Join(base, pattern) + "{,.yaml,.yml,/**/*.yaml,/**/*.yml}")
				files = append(files, slices.DeleteFunc(found, func(name string) bool { return slices.Contains(files, name) })...)
			}
		}
	}
	_ = yaml.Unmarshal(f.text(file), &settings)
	return settings, files
}

// readAtmos takes every manifest for an input of every component, since manifests import and inherit from each other.
func (f finder) readAtmos(file string) {
	settings, files := f.readAtmosSettings(file)
	stacks := cmp.Or(settings.Stacks.Path, usualStacks)
	base := path.Join(path.Dir(file), settings.Path)
	if !f.isDir(path.Join(base, stacks)) {
		base = "." // the file is often kept where a container image puts it
		if f.isDir(path.Join(settings.Path, stacks)) {
			base = path.Join(".", settings.Path)
		}
	}
	stacks = path.Join(base, stacks)
	components := path.Join(base, cmp.Or(settings.Components.Terraform.Path, usualComponents))
	root := &Root{
		Config: file, files: files, reads: f.readByManifests(base, stacks),
		Problem: fmt.Sprintf("Atmos (%s) makes this unit's backend and variables, and Terrace cannot run it. Commit them "+
			"and list that file under `ignore_inputs`, %s", file, orIgnore),
		watches: []trace.Watch{
			{Base: stacks, Pattern: "**", Style: trace.Glob},
			{Base: base, Pattern: "{vendor.yaml,vendor.yml,vendor/**/*.yaml,{vendor,atmos,.atmos}.d/**}", Style: trace.Glob},
			{Base: components, Pattern: "**/component.{yaml,yml}", Style: trace.Glob},
		},
	}
	if !f.isDir(stacks) { // the environment says where they are
		root.watches = append(root.watches, trace.Watch{Base: ".", Pattern: "**/*.{yaml,yml}", Style: trace.Glob})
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
		f.roots[stacks] = root // the components are fetched, so the manifests stand for them
	}
}

// readByManifests lists the files that manifests include, and the manifests that they import from other folders.
func (f finder) readByManifests(base, stacks string) (reads []read) {
	for _, manifest := range f.matching(path.Join(stacks, "**/*.{yaml,yml,tmpl}")) {
		text, dir := atmosTemplate.ReplaceAllString(string(f.text(manifest)), eval.Hole), path.Dir(manifest)
		for _, match := range includedFile.FindAllStringSubmatch(text, -1) {
			reads = append(reads, read{base, match[1]}, read{dir, match[1]})
		}
		for _, match := range importedManifest.FindAllStringSubmatch(text, -1) {
			if !tree.Within(path.Join(dir, match[1]), stacks) {
				reads = append(reads, read{dir, strings.ReplaceAll(match[1], "*", eval.Hole) + eval.Hole})
			}
		}
	}
	return reads
}
