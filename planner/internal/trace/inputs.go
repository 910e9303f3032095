// Package trace follows a unit's code to everything it reads: modules, files and other states.
package trace

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Session is what the units of one tree share while they are traced. It is safe for concurrent use.
type Session struct {
	*source.Loader
	IsRoot  func(dir string) bool
	matches sync.Map // Watch → []tree.Match
	decoded sync.Map // decodeKey → eval.Value
}

// Inputs are the files that a unit reads.
type Inputs struct {
	Files        map[string][]string // with the chain of modules through which each is first reached
	Watches      map[Watch][]string  // where a file would be read if it were there
	Problems     []string
	Widened      bool // a limit was reached, so every file counts
	session      *Session
	metLargeFile bool
}

// NewInputs returns an empty set.
func (s *Session) NewInputs() *Inputs {
	return &Inputs{Files: map[string][]string{}, Watches: map[Watch][]string{}, session: s}
}

// A Watch is a set of paths beneath a real directory.
type Watch struct {
	Base, Pattern string
	Style         Style
}

// A Style is how a watch's pattern is read.
type Style int

// The styles.
const (
	Exactly  Style = iota // Base is the one path
	Glob                  // a pattern of package glob
	FileSet               // a pattern of Terraform's fileset function
	Holes                 // a text with holes
	Loosely               // a text that ends in a hole; docs, code and other roots are left out
	Code                  // a module's configuration files
	AutoVars              // the var files that Terraform loads by itself
)

// Covers reports whether a file falls under the watch.
func (w Watch) Covers(file string, isRoot func(string) bool) bool {
	if w.Style == Exactly || !tree.Within(file, w.Base) {
		return tree.Within(file, w.Base)
	}
	for dir := path.Dir(file); w.Style == Loosely && dir != w.Base && dir != "."; dir = path.Dir(dir) {
		if isRoot(dir) || isHidden(dir) {
			return false
		}
	}
	return w.matches(tree.Rel(w.Base, file))
}

func isHidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

var notData = regexp.MustCompile(`(?i)(^|/)((readme|changelog|license|licence|codeowners|contributing|makefile)` +
	`(\.\w+)?|terrace\.yaml|terragrunt\.hcl)$|\.(md|tfvars|tfvars\.json|tfbackend|tftest\.hcl)$`)

func (w Watch) matches(name string) bool {
	switch w.Style {
	case Glob:
		return glob.Match(w.Pattern, name)
	case FileSet:
		return !doublestar.ValidatePattern(w.Pattern) || doublestar.MatchUnvalidated(w.Pattern, name)
	case Code:
		return !strings.Contains(name, "/") && tfconfig.IsCode(name)
	case AutoVars:
		return !strings.Contains(name, "/") && tfconfig.IsAutoVars(name)
	case Loosely:
		if notData.MatchString(name) || tfconfig.IsCode(path.Base(name)) || isHidden(name) {
			return false
		}
	}
	return eval.Matches(w.Pattern, name)
}

func (s *Session) expand(w Watch) []tree.Match {
	if matches, ok := s.matches.Load(w); ok {
		return matches.([]tree.Match)
	}
	pattern, skip := "**", (func(string) bool)(nil)
	switch w.Style {
	case Glob, FileSet:
		pattern = w.Pattern
	case Code, AutoVars:
		pattern = "*"
	case Loosely:
		skip = func(dir string) bool { return s.IsRoot(dir) || isHidden(dir) }
	}
	matches := s.Tree.Glob(w.Base, pattern, skip)
	if w.Style != Glob {
		matches = slices.DeleteFunc(matches, func(m tree.Match) bool { return !w.matches(m.Name) })
	}
	s.matches.Store(w, matches)
	return matches
}

// Problem notes why the unit cannot be planned.
func (in *Inputs) Problem(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(in.Problems, problem) {
		in.Problems = append(in.Problems, problem)
	}
}

// Widen makes every file in the repository an input. It is for wherever a limit keeps a path from being known.
func (in *Inputs) Widen() {
	in.Widened = true
	in.Watch(Watch{".", "**", Glob}, nil)
}

// WatchEveryModule is for code that cannot be seen, and so may call any module. The session must know its roots.
func (in *Inputs) WatchEveryModule() {
	in.Watch(Watch{".", "**/*.{tf,tofu,tf.json,tofu.json}", Glob}, nil)
	in.WatchModulesIn(".")
}

// WatchModulesIn notes the code and the data files of every module beneath a directory that is no root.
func (in *Inputs) WatchModulesIn(base string) {
	for _, dir := range in.session.codeDirs(glob.Quote(base) + "/**") {
		if !in.session.IsRoot(dir) {
			in.Watch(Watch{Base: dir, Style: Code}, nil)
			in.Watch(Watch{dir, eval.Hole, Loosely}, nil)
		}
	}
}

// Read notes a path, which may have holes, that a program in dir opens.
func (in *Inputs) Read(dir, text string) { reader{Inputs: in, cwd: dir, moduleDir: dir}.read(text) }

// Fault notes that a file cannot be used, if so.
func (in *Inputs) Fault(file string, fault *source.Fault) {
	if fault == nil {
		return
	}
	in.Problem("%s", fault.In(in.session.Tree.Origin(file)))
	if fault.OverLimit {
		in.Widen()
	}
}

// Include adds all of another set.
func (in *Inputs) Include(other *Inputs) {
	for file, via := range other.Files {
		keepShortest(in.Files, file, via)
	}
	for watch, via := range other.Watches {
		keepShortest(in.Watches, watch, via)
	}
	for _, problem := range other.Problems {
		in.Problem("%s", problem)
	}
	in.Widened = in.Widened || other.Widened
}

func keepShortest[K comparable](chains map[K][]string, key K, via []string) (isNew bool) {
	earlier, ok := chains[key]
	if !ok || len(via) < len(earlier) {
		chains[key] = via
	}
	return !ok
}

// Follow resolves a path, and notes the links on its way as inputs.
func (in *Inputs) Follow(name string, via []string) (tree.Target, error) {
	target, err := in.session.Tree.Resolve(name)
	for _, link := range target.Links {
		keepShortest(in.Files, link, via)
	}
	if err != nil && len(target.Links) > 0 {
		in.Problem("%s %v; point it at a file in the repository", target.Links[len(target.Links)-1], err)
	}
	return target, err
}

// Add notes a file that is read, whether or not it is there.
func (in *Inputs) Add(name string, via []string) {
	if target, err := in.Follow(name, via); err == nil {
		in.addTarget(target, via)
	}
}

func (in *Inputs) addTarget(target tree.Target, via []string) {
	switch {
	case target.Kind == tree.File:
		keepShortest(in.Files, target.Path, via)
	case target.Kind == tree.Missing && target.Path != "":
		keepShortest(in.Watches, Watch{Base: target.Path}, via)
	}
}

// Watch notes every file under a watch, whose base may still hold links, and returns those that are there.
func (in *Inputs) Watch(w Watch, via []string) []tree.Match {
	base, err := in.Follow(w.Base, via)
	if err != nil {
		return nil
	}
	w.Base = base.Path
	matches := in.session.expand(w)
	if !keepShortest(in.Watches, w, via) {
		return matches
	}
	// A file that is added to a template is added to its copies.
	keepShortest(in.Watches, Watch{in.session.Tree.Origin(w.Base), w.Pattern, w.Style}, via)
	for _, match := range matches {
		for _, link := range match.Links {
			keepShortest(in.Files, link, via)
		}
		in.addTarget(match.Target, via)
	}
	return matches
}

// WatchGlob notes every file that matches a glob from the repository's root, or that lies in a directory it names.
func (in *Inputs) WatchGlob(rooted string) {
	for _, whole := range []string{rooted, rooted + "/**"} {
		base, pattern := tree.SplitGlob(whole)
		in.Watch(Watch{base, pattern, Glob}, nil)
	}
}

// Through prepends a module to the chain of each input that lies in it, or that is reached through a module it calls.
func (in *Inputs) Through(dir string) {
	for file, via := range in.Files {
		if len(via) > 0 || path.Dir(file) == dir {
			in.Files[file] = append([]string{dir}, via...)
		}
	}
}
