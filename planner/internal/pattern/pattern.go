// Package pattern finds few entries of terrace.yaml that give some units their settings and leave the others alone.
package pattern

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/stage"
)

// A Unit is what an entry can tell units apart by.
type Unit struct{ Dir, Label string }

// A Setting is one value that some units need.
type Setting struct {
	Key, Name, Value string // Name is the key within a map; a Value in a list has none
	Sources          []string
	Dir              string // the entry's dir, if the value uses what that captures
	Units            []Unit
	Ignores          func(Unit) bool // whether a unit is the same with the setting as without; nil if none is
}

// An Entry is one of those under layers.
type Entry struct {
	Dir      string
	Except   []string
	Only     []string
	Settings []Setting

	covered []Unit
}

// Cover returns entries that give each setting to its units, and to no other unit that it would change.
// It leaves out a setting for a unit that no entry can tell from such another.
func Cover(all []Unit, settings []Setting) (entries []Entry) {
	owned := map[claim][]Unit{} // with all units that get the same value
	for _, s := range settings {
		for _, u := range s.Units {
			owned[claim{u, s.Key, s.Name}] = s.Units
		}
	}
	settings = slices.Clone(settings)
	// Those that leave the least choice go first, so that the rest can join their entries.
	slices.SortStableFunc(settings, func(a, b Setting) int {
		return cmp.Or(slices.Index(keyOrder, a.Key)-slices.Index(keyOrder, b.Key), len(b.Units)-len(a.Units))
	})
	for _, s := range settings {
		c := coverage{Setting: s, all: all, wanted: map[Unit]bool{}, owned: owned}
		for _, u := range s.Units {
			c.wanted[u] = true
		}
		needed := c.existing(entries)
		if needed == nil {
			needed = c.entries()
		}
		for _, entry := range needed {
			i := slices.IndexFunc(entries, entry.sameScope)
			if i < 0 {
				i, entries = len(entries), append(entries, entry)
			}
			entries[i].Settings = append(entries[i].Settings, s)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.narrowness(), b.narrowness()) })
	return entries
}

func (e Entry) sameScope(other Entry) bool {
	return e.Dir == other.Dir && slices.Equal(e.Except, other.Except) && slices.Equal(e.Only, other.Only)
}

type claim struct {
	Unit
	key, name string
}

// narrowness puts an entry for weu-prod after one for prod, which covers it too, so that its own values win.
func (e Entry) narrowness() int {
	if len(e.Only) == 0 || slices.ContainsFunc(e.Only, isStage) {
		return min(len(e.Only), 1)
	}
	return 2
}

func isStage(label string) bool { return stage.EnvironmentOf(label) == label }

type coverage struct {
	Setting
	all    []Unit
	wanted map[Unit]bool
	owned  map[claim][]Unit
}

func admits(only []string, u Unit) bool {
	return len(only) == 0 || slices.ContainsFunc(only, func(name string) bool { return stage.Covers(name, u.Label) })
}

// harms reports whether the setting, in an entry for some labels, would wrongly change a unit in its directories.
func (c coverage) harms(only []string, u Unit) bool {
	return !c.wanted[u] && admits(only, u) && (c.Ignores == nil || !c.Ignores(u)) && !c.isOverridden(only, u)
}

// isOverridden reports whether a unit that an entry covers only by its stage gets a value of its own from a later one.
func (c coverage) isOverridden(only []string, u Unit) bool {
	own, ok := c.owned[claim{u, c.Key, c.Name}]
	hasOneLabel := !slices.ContainsFunc(own, func(other Unit) bool { return other.Label != u.Label })
	isMixed := slices.ContainsFunc(c.Units, func(other Unit) bool { return other.Dir == u.Dir })
	replaces := c.Key == Workspace || c.Name != ""
	return ok && replaces && hasOneLabel && isMixed && u.Label != "" && !isStage(u.Label) &&
		len(only) > 0 && !slices.Contains(only, u.Label) && slices.ContainsFunc(only, isStage)
}

// existing returns entries that between them reach all of the setting's units and harm no other, or else nil.
func (c coverage) existing(entries []Entry) (found []Entry) {
	remaining := maps.Clone(c.wanted)
	for _, e := range entries {
		isHarmed := func(u Unit) bool { return c.harms(e.Only, u) }
		// A unit that the entry covers only by its stage may be given another value here, and must not be counted.
		isReached := func(u Unit) bool { return remaining[u] && (e.narrowness() != 1 || u.Label == "" || isStage(u.Label)) }
		captures := c.Dir == "" || c.Dir == e.Dir
		if captures && slices.ContainsFunc(e.covered, isReached) && !slices.ContainsFunc(e.covered, isHarmed) {
			found = append(found, e)
			for _, u := range e.covered {
				if isReached(u) {
					delete(remaining, u)
				}
			}
		}
	}
	if len(remaining) > 0 {
		return nil
	}
	return found
}

func labelsOf(units []Unit) (labels []string) {
	for _, u := range units {
		labels = append(labels, cmp.Or(u.Label, stage.Shared))
	}
	return slices.Compact(slices.Sorted(slices.Values(labels)))
}

func (c coverage) entries() (entries []Entry) {
	byDir, labels := map[string][]Unit{}, labelsOf(c.Units)
	for _, u := range c.all {
		byDir[u.Dir] = append(byDir[u.Dir], u)
	}
	dirs := map[string][]string{} // by the labels that they are limited to
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		wanted := slices.DeleteFunc(slices.Clone(byDir[dir]), func(u Unit) bool { return !c.wanted[u] })
		// A directory needs `only` if it also holds units that must be left alone.
		for _, only := range [][]string{nil, labels, labelsOf(wanted)} {
			if len(wanted) > 0 && !slices.ContainsFunc(byDir[dir], func(u Unit) bool { return c.harms(only, u) }) {
				dirs[strings.Join(only, "\n")] = append(dirs[strings.Join(only, "\n")], dir)
				break
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(dirs)) {
		only := strings.FieldsFunc(key, func(r rune) bool { return r == '\n' })
		for _, entry := range c.scopes(dirs[key], only) {
			pattern, except := glob.Compile(entry.Dir), compileAll(entry.Except)
			entry.Only, entry.covered = only, slices.DeleteFunc(slices.Clone(c.all), func(u Unit) bool {
				isExcepted := slices.ContainsFunc(except, func(p glob.Pattern) bool { return p.Match(u.Dir) })
				return !admits(only, u) || !pattern.Match(u.Dir) || isExcepted
			})
			entries = append(entries, entry)
		}
	}
	return entries
}

func compileAll(globs []string) (patterns []glob.Pattern) {
	for _, text := range globs {
		patterns = append(patterns, glob.Compile(text))
	}
	return patterns
}

// scopes returns entries that match dirs and no directory that the setting would harm.
func (c coverage) scopes(dirs, only []string) (entries []Entry) {
	var spared []string
	for _, u := range c.all {
		if c.harms(only, u) {
			spared = append(spared, u.Dir)
		}
	}
	spared = slices.Compact(slices.Sorted(slices.Values(spared)))
	globs := globsOf(dirs, spared)
	whole := cmp.Or(c.Dir, globsOf(dirs, nil)[0])
	pattern := glob.Compile(whole)
	except := globsOf(slices.DeleteFunc(spared, func(dir string) bool { return !pattern.Match(dir) }), dirs)
	if length := func(texts []string) int { return len(strings.Join(texts, "")) }; c.Dir != "" ||
		len(dirs) > fewDirs && 2*(len(whole)+length(except)) < length(globs) {
		return []Entry{{Dir: whole, Except: except}}
	}
	for _, dir := range globs {
		entries = append(entries, Entry{Dir: dir})
	}
	return entries
}
