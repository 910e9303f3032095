package generator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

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
		Config: file, modulesIn: dir, files: f.reachedFrom(dir),
		watches: []trace.Watch{{Base: dir, Pattern: eval.Hole, Style: trace.Loosely}},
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

var (
	relativePath = regexp.MustCompile(`[\s"'\x60:](\.\.?/[\w./@-]*\w)`)
	isProgram    = regexp.MustCompile(`(\.([cm]?[jt]sx?|py|go|java|cs|csproj)|/(cdktf|package|tsconfig)\.json|/go\.mod)$`)
)

// reachedFrom lists the files outside a project that its programs name by a relative path, and those that these name.
func (f finder) reachedFrom(project string) (outside []string) {
	isInstalled := func(dir string) bool { return path.Base(dir) == "node_modules" }
	var pending []string
	for _, match := range f.Tree.Glob(project, "**", isInstalled) {
		pending = append(pending, match.Path)
	}
	seen := map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if !isProgram.MatchString("/" + pending[0]) {
			continue
		}
		for _, match := range relativePath.FindAllSubmatch(f.text(pending[0]), -1) {
			for _, from := range []string{path.Dir(pending[0]), project} {
				name := strings.TrimSuffix(path.Join(from, string(match[1])), ".js") // as TypeScript is imported
				if seen[name] || tree.Within(name, project) || tree.Within(project, name) {
					continue
				}
				seen[name] = true
				found := f.matching(glob.Quote(name) + "{,.*,/**}")
				outside, pending = append(outside, found...), append(pending, found...)
			}
		}
	}
	return outside
}
