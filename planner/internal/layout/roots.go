package layout

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/stage"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Root is a directory in which Terraform or Terragrunt is run.
type Root struct {
	Dir        string
	Module     *source.Module // what is run: for Terragrunt, its source
	Terragrunt bool
	Given      []string // the variables that Terragrunt sets
	Place
}

// Hints are what Terragrunt's files and terrace.yaml say about directories.
type Hints struct {
	Terragrunt map[string]bool       // Terragrunt's units
	Sources    map[string]bool       // the modules that they run
	Generated  []string              // the roots of other generators
	Declared   func(dir string) bool // terrace.yaml says that it is a root
	Ignored    func(dir string) bool
}

// Roots decides which directories are roots, and places them. It must be called before Variants.
func (s *Inventory) Roots(hints Hints) []*Root {
	used := s.usage()
	maps.Copy(used.called, hints.Sources)
	s.roots, s.above = map[string]*Root{}, map[string]bool{}
	for _, dir := range hints.Generated {
		s.addRoot(dir, false)
	}
	for dir := range hints.Terragrunt {
		s.addRoot(dir, true)
	}
	var undecided []*source.Module
	for _, dir := range s.CodeDirs {
		switch m := s.module(dir); {
		case s.roots[dir] != nil:
		case hints.Declared(dir):
			s.addRoot(dir, false)
		case hints.Sources[dir] || used.onlyHoldsLinkTargets(m):
		case !hasRemoteBackend(m):
			undecided = append(undecided, m)
		case !s.isScaffold(m) && !s.isModuleWithBackend(m, used):
			s.addRoot(dir, false)
		}
	}
	isModule := func(m *source.Module) bool { return used.called[m.Dir] || !s.runsAlone(m, used) }
	for _, m := range slices.DeleteFunc(undecided, isModule) {
		s.addRoot(m.Dir, false)
	}
	s.groupSettings()
	roots := slices.SortedFunc(maps.Values(s.roots), func(a, b *Root) int { return strings.Compare(a.Dir, b.Dir) })
	s.place(roots)
	s.index(roots)
	// Ignored roots are dropped last, so that ignoring one does not change how the others are read.
	return slices.DeleteFunc(roots, func(root *Root) bool { return hints.Ignored(root.Dir) })
}

func (s *Inventory) addRoot(dir string, terragrunt bool) {
	s.roots[dir] = &Root{Dir: dir, Module: s.module(dir), Terragrunt: terragrunt}
	for _, ancestor := range tree.Upwards(dir) {
		s.above[ancestor] = true
	}
}

func hasRemoteBackend(m *source.Module) bool {
	return m.Backend != nil && m.Backend.Type != backend.Local
}

// literalBackend is what a module's backend block says by itself.
func literalBackend(m *source.Module) backend.Settings {
	settings := backend.Settings{}
	if m.Backend != nil {
		for name, expr := range m.Backend.Settings {
			settings[name] = eval.String(eval.Literal(expr))
		}
	}
	return settings
}

// namesItsState reports whether a module's backend block needs no further settings.
func namesItsState(m *source.Module) bool {
	if !hasRemoteBackend(m) {
		return false
	}
	address, _ := backend.Locate(m.Backend.Type, literalBackend(m), "")
	return address.Known()
}

type usage struct {
	called map[string]bool // directories that a module block names
	linked map[string]bool // files that a link in another directory leads to
}

var remoteSubdirectory = regexp.MustCompile(`[^:]//([^?]+)`)

func (s *Inventory) usage() usage {
	used := usage{map[string]bool{}, map[string]bool{}}
	for _, dir := range s.CodeDirs {
		m := s.module(dir)
		for _, block := range m.Blocks {
			if block.Kind != source.Call {
				continue
			}
			from := eval.String(eval.Literal(block.Arguments["source"]))
			if match := remoteSubdirectory.FindStringSubmatch(from); !source.IsLocal(from) && match != nil {
				used.called[path.Clean(match[1])] = true // perhaps this repository, at a pinned commit
			} else if source.IsLocal(from) {
				if target, err := s.loader.Tree.Resolve(dir + "/" + strings.ReplaceAll(from, `\`, "/")); err == nil {
					used.called[target.Path] = true
				}
			}
		}
		for _, entry := range s.loader.Tree.Entries(dir) {
			if entry.Kind == tree.Link && tfconfig.IsCode(entry.Name) {
				if target, err := s.loader.Tree.Resolve(tree.Join(dir, entry.Name)); err == nil && path.Dir(target.Path) != dir {
					used.linked[target.Path] = true
				}
			}
		}
	}
	return used
}

// onlyHoldsLinkTargets reports whether a directory just holds the targets of other directories' links.
func (u usage) onlyHoldsLinkTargets(m *source.Module) bool {
	linked := len(slices.DeleteFunc(slices.Clone(m.Paths), func(name string) bool { return !u.linked[name] }))
	return linked > 0 && !namesItsState(m) && (linked == len(m.Paths) || !m.Has(source.Resource, source.Call))
}

var (
	scaffoldWords = words(`template templates skeleton skel scaffold scaffolds scaffolding boilerplate cookiecutter
		blueprint blueprints`)
	sampleWords = words("example examples sample samples fixture fixtures testdata tests docs doc vendor")
	moduleWords = words("module modules")
)

// named reports whether a segment of dir is one of the words, or else begins or ends with one.
func named(dir string, v vocabulary) (wholly, partly bool) {
	for _, segment := range tree.Segments(dir) {
		if tokens := stage.Tokens(segment); len(tokens) > 0 && (v.has(tokens[0]) || v.has(tokens[len(tokens)-1])) {
			wholly, partly = wholly || len(tokens) == 1, true
		}
	}
	return wholly, partly
}

var scaffoldBlank = regexp.MustCompile(
	`"[^"\n]*(\{\{ *[.\w][^"\n]*\}\}|\$[a-z]+_\w+|#[A-Z_]{4,}#|__[A-Z_]+__|<[A-Za-z_-]{4,}>)`)

// isScaffold reports whether a module is a template to copy.
// Its name is not enough: a root may be called launch-template.
func (s *Inventory) isScaffold(m *source.Module) bool {
	if strings.Contains(m.Dir, "{{") {
		return true
	}
	wholly, partly := named(m.Dir, scaffoldWords)
	if !partly || s.holdsBackendFile(m.Dir) {
		return false
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(literalBackend(m))), backend.HasPlaceholder) {
		return true
	}
	return !namesItsState(m) && (wholly || slices.ContainsFunc(m.Paths, func(name string) bool {
		text, _ := s.loader.Text(name)
		return scaffoldBlank.MatchString(text)
	}))
}

// isModuleWithBackend recognises the empty backend block that wrappers once needed in every module.
func (s *Inventory) isModuleWithBackend(m *source.Module, used usage) bool {
	_, amongModules := named(m.Dir, moduleWords)
	return amongModules && used.called[m.Dir] && len(m.Backend.Settings) == 0 && !s.holdsBackendFile(m.Dir)
}

func (s *Inventory) holdsBackendFile(dir string) bool {
	return slices.ContainsFunc(s.settingsPaths, func(name string) bool {
		if !tree.Within(name, dir) {
			return false
		}
		f := s.readSettings(name, dir)
		hasPlaceholder := func(key string) bool { return backend.HasPlaceholder(eval.String(f.Values[key])) }
		return f != nil && f.backend && !slices.ContainsFunc(f.Keys, hasPlaceholder)
	})
}

// runsAlone reports whether an uncalled directory with no remote backend is a root. Most are unused modules.
func (s *Inventory) runsAlone(m *source.Module, used usage) bool {
	if s.isNonRootPath(m.Dir) || !m.Has(source.Resource, source.Call) && len(m.Faults) == 0 && m.Backend == nil {
		return false
	}
	name, parent := path.Base(m.Dir), path.Dir(m.Dir)
	if word, ok := stage.Find(name); ok && word.Whole() && (word.Unambiguous || s.hasStagedSibling(m.Dir)) {
		return true
	}
	switch {
	case m.Backend != nil || slices.ContainsFunc(s.loader.Tree.Entries(m.Dir), isRootOnlyFile):
		return true
	case s.isAmongModules(m.Dir, used):
		return false
	case m.Has(source.Provider) || numbered.MatchString(name) || rootFolders.has(path.Base(parent)):
		return true
	}
	// With no other sign, it must be able to run as it is, and not be a part of a root or module.
	for _, ancestor := range tree.Upwards(m.Dir)[1:] {
		if s.code[ancestor] {
			return false
		}
	}
	return len(requiredVariables(m)) == 0
}

var (
	numbered    = regexp.MustCompile(`^\d+[-_.]`)
	rootFolders = words("stacks layers roots live envs environments")
)

// isAmongModules reports whether a directory's siblings are modules in use, and none is a root.
func (s *Inventory) isAmongModules(dir string, used usage) bool {
	called := 0
	for _, name := range s.siblings(dir) {
		sibling := tree.Join(path.Dir(dir), name)
		if s.above[sibling] {
			return false
		}
		if used.called[sibling] {
			called++
		}
	}
	return called > 1
}

func (s *Inventory) hasStagedSibling(dir string) bool {
	return slices.ContainsFunc(s.siblings(dir), isUnambiguousStage)
}

// isRootOnlyFile recognises files that only a root has.
func isRootOnlyFile(entry tree.Entry) bool {
	name := strings.TrimSuffix(entry.Name, ".json")
	isVarFile := strings.HasSuffix(name, ".tfvars") && !isSample(name)
	return isVarFile || strings.HasSuffix(name, ".tfstate") || strings.HasPrefix(name, "backend.tf.")
}

// isNonRootPath reports whether a path marks modules, examples, fixtures or scaffolds.
func (s *Inventory) isNonRootPath(dir string) bool {
	_, partly := named(dir, slices.Concat(moduleWords, sampleWords, scaffoldWords))
	if partly || strings.Contains(dir, "{{") {
		return true
	}
	return slices.ContainsFunc(tree.Upwards(dir), s.isTestDir)
}

// IsSample reports whether a path marks examples, fixtures or scaffolds. A stack may itself be called docs or test.
func (s *Inventory) IsSample(dir string) bool {
	inside, _ := named(path.Dir(dir), slices.Concat(sampleWords, scaffoldWords))
	isOne := words("example examples sample samples fixture fixtures testdata").has(path.Base(dir))
	return inside || isOne || slices.ContainsFunc(tree.Upwards(path.Dir(dir)), s.isTestDir)
}

// Called lists the directories that some module block names.
func (s *Inventory) Called() map[string]bool { return s.usage().called }

// isTestDir tells a directory of tests from an environment called test.
func (s *Inventory) isTestDir(dir string) bool {
	inFolder := environmentFolders.has(path.Base(path.Dir(dir)))
	return words("test testing e2e").has(path.Base(dir)) && !inFolder && !s.hasStagedSibling(dir)
}

func requiredVariables(m *source.Module) map[string]bool {
	required := map[string]bool{}
	for name, variable := range m.Variables {
		if variable.Default == nil {
			required[name] = true
		}
	}
	return required
}
