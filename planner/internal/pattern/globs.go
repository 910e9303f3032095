package pattern

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/glob"
)

const (
	fewDirs = 3   // are named, since so few show no rule that a new directory would follow
	maxGlob = 900 // bytes; terrace.yaml takes no longer line
)

// globsOf returns few globs that match all of dirs and none of spared.
func globsOf(dirs, spared []string) (globs []string) {
	paths := make([][]string, len(dirs))
	for i, dir := range dirs {
		paths[i] = strings.Split(strings.ReplaceAll(glob.Quote(dir), ",", `\,`), "/")
	}
	var batch [][]string
	for _, next := range generalise(paths, spared) {
		if len(batch) > 0 && len(braces(append(batch, next))) > maxGlob {
			globs, batch = append(globs, braces(batch)), nil
		}
		batch = append(batch, next)
	}
	if len(batch) > 0 {
		globs = append(globs, braces(batch))
	}
	return globs
}

// generalise merges paths into one pattern, or else does so for each branch at the first segment where they differ.
func generalise(paths [][]string, spared []string) (patterns [][]string) {
	if len(paths) <= fewDirs {
		return paths
	}
	merged := merge(paths)
	isShapeless := strings.Trim(strings.Join(merged, ""), "*") == "" && len(spared) > 0
	if !isShapeless && !slices.ContainsFunc(spared, glob.Compile(strings.Join(merged, "/")).Match) {
		return [][]string{merged}
	}
	start, _ := shared(paths)
	branches := map[string][][]string{}
	for _, path := range paths {
		segment := ""
		if start < len(path) {
			segment = path[start]
		}
		branches[segment] = append(branches[segment], path)
	}
	if len(branches) == 1 {
		return paths
	}
	for _, segment := range slices.Sorted(maps.Keys(branches)) {
		patterns = append(patterns, generalise(branches[segment], spared)...)
	}
	return patterns
}

// shared counts the segments that all paths start with, and the further ones that they all end with.
func shared(paths [][]string) (start, end int) {
	first := paths[0]
	start, end = len(first), len(first)
	for _, path := range paths {
		n := 0
		for n < min(start, len(path)) && path[n] == first[n] {
			n++
		}
		start = n
	}
	for _, path := range paths {
		n := 0
		for n < min(end, len(path)-start, len(first)-start) && path[len(path)-1-n] == first[len(first)-1-n] {
			n++
		}
		end = n
	}
	return start, end
}

func merge(paths [][]string) []string {
	merged := slices.Clone(paths[0])
	for _, path := range paths {
		if len(path) != len(merged) {
			start, end := shared(paths)
			return slices.Concat(paths[0][:start], []string{"**"}, paths[0][len(merged)-end:])
		}
		for i := range path {
			if path[i] != merged[i] {
				merged[i] = "*"
			}
		}
	}
	return merged
}

// braces writes patterns as one, such as apps/{a,b}/terraform.
func braces(patterns [][]string) string {
	if len(patterns) == 1 {
		return strings.ReplaceAll(strings.Join(patterns[0], "/"), `\,`, ",")
	}
	start, end := shared(patterns)
	if slices.ContainsFunc(patterns, func(pattern []string) bool { return len(pattern) == start+end }) {
		start, end = max(start-1, 0), 0 // no choice may be empty
	}
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = strings.Join(pattern[start:len(pattern)-end], "/")
	}
	first, middle := patterns[0], "{"+strings.Join(choices, ",")+"}"
	return strings.Join(slices.Concat(first[:start], []string{middle}, first[len(first)-end:]), "/")
}
