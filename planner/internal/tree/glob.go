package tree

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace/terrace/internal/glob"
)

// A Match is a file that a glob reaches.
type Match struct {
	Name string // as the glob sees it, from its base
	Target
}

// Glob lists the files beneath a real directory that match pattern, through links.
// It includes links that lead nowhere, and enters no directory for which skip is true.
func (t *Tree) Glob(base, pattern string, skip func(dir string) bool) []Match {
	w := walk{tree: t, pattern: pattern, skip: skip, entered: map[string]bool{}}
	if !glob.Valid(pattern) {
		w.pattern = "**"
	}
	w.depth = depthOf(w.pattern)
	w.visit(Target{Path: base}, ".", 1)
	return w.matches
}

// depthOf is how many segments a match can have, or 0 for any number.
func depthOf(pattern string) int {
	depth := 1
	for i := range len(pattern) {
		if pattern[i] == '/' {
			depth++
		} else if i > 0 && pattern[i-1:i+1] == "**" {
			return 0
		}
	}
	return depth
}

type walk struct {
	tree    *Tree
	pattern string
	depth   int
	skip    func(string) bool
	entered map[string]bool // links to directories, each followed once so that loops end
	matches []Match
}

func (w *walk) visit(dir Target, seenAs string, depth int) {
	for _, entry := range w.tree.Entries(dir.Path) {
		name, target := Join(seenAs, entry.Name), Target{Join(dir.Path, entry.Name), entry.Kind, dir.Links}
		if entry.Kind != Dir {
			target.Path = w.tree.Origin(target.Path)
		}
		if link := target.Path; entry.Kind == Link || entry.Kind == Submodule {
			target, _ = w.tree.Resolve(link)
			target.Links = slices.Concat(dir.Links, target.Links)
			if target.Kind == Dir && w.entered[link] {
				continue
			}
			w.entered[link] = true
		}
		switch {
		case target.Kind != Dir && glob.Match(w.pattern, name):
			w.matches = append(w.matches, Match{name, target})
		case target.Kind == Dir && depth != w.depth && (w.skip == nil || !w.skip(target.Path)):
			w.visit(target, name, depth+1)
		}
	}
}

// SplitGlob cleans a glob and splits it into the directory before its first wildcard, and the rest.
func SplitGlob(whole string) (base, pattern string) {
	return doublestar.SplitPattern(path.Clean(whole))
}
