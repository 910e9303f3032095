package planner

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner/internal/tree"
)

// Affected returns the units that read any of the files, or would if the files were there.
// A directory stands for all that is in it. Without the old content, a change to terrace.yaml may affect any unit.
func (r *Repo) Affected(files []string) (changes []Change) {
	named := map[string]bool{}
	for _, file := range files {
		named[path.Clean(file)] = true
	}
	sorted := slices.Sorted(maps.Keys(named))
	for i, d := range r.details {
		reasons := map[string][]string{}
		for file := range d.digests {
			if slices.ContainsFunc(tree.Upwards(file), func(name string) bool { return named[name] }) {
				reasons[file] = d.files[file]
			}
		}
		for watch, via := range d.watches {
			for _, file := range beneath(sorted, watch.Base) {
				if _, read := d.files[file]; !read && watch.Covers(file, r.holdsRoot) && !matchesAny(d.ignored, file) {
					reasons[file] = via
				}
			}
		}
		if named[config.File] {
			reasons[config.File] = nil
		}
		if len(reasons) > 0 {
			changes = append(changes, Change{Unit: r.Units[i], Reasons: sortedReasons(reasons)})
		}
	}
	return changes
}

func (r *Repo) holdsRoot(dir string) bool { return r.isRoot[dir] }

// beneath narrows sorted names to those that start with dir.
func beneath(sorted []string, dir string) []string {
	if dir == "." {
		return sorted
	}
	from, _ := slices.BinarySearch(sorted, dir)
	to := from
	for to < len(sorted) && strings.HasPrefix(sorted[to], dir) {
		to++
	}
	return sorted[from:to]
}

func sortedReasons(chains map[string][]string) (reasons []Reason) {
	for _, file := range slices.Sorted(maps.Keys(chains)) {
		reasons = append(reasons, Reason{file, chains[file]})
	}
	return reasons
}

// Compare returns the units of head that are new, or whose fingerprints differ from base's.
// A unit that moves but keeps its state is not new.
func Compare(base, head *Repo) (changes []Change) {
	pairs := pair(base, head)
	baseDigests := sync.OnceValue(base.allDigests)
	for i, now := range head.details {
		unit := head.Units[i]
		j, paired := pairs[i]
		switch {
		case !paired:
			changes = append(changes, Change{Unit: unit, Added: true, Reasons: newInputs(now, baseDigests(), unit.Dir)})
		case base.details[j].fingerprint != now.fingerprint:
			reasons := differences(base.details[j], now)
			changes = append(changes, Change{Unit: unit, Former: &base.Units[j], Reasons: reasons})
		}
	}
	return changes
}

// pair maps the indexes of head's units to those of base's, by their place or else by their state.
func pair(base, head *Repo) map[int]int {
	pairs, taken := map[int]int{}, map[int]bool{}
	byPlace, byState := map[string]int{}, map[string]int{}
	for j, unit := range base.Units {
		byPlace[base.details[j].place], byState[unit.State] = j, j
	}
	for i := range head.Units {
		if j, ok := byPlace[head.details[i].place]; ok {
			pairs[i], taken[j] = j, true
		}
	}
	for i, unit := range head.Units {
		j, ok := byState[unit.State]
		if _, paired := pairs[i]; !paired && ok && unit.State != "" && !taken[j] {
			pairs[i], taken[j] = j, true
		}
	}
	return pairs
}

func differences(before, now detail) []Reason {
	reasons := map[string][]string{}
	for _, side := range []detail{before, now} {
		for file := range side.digests {
			if before.digests[file] != now.digests[file] {
				reasons[file] = side.files[file]
			}
		}
	}
	if len(reasons) == 0 {
		reasons[config.File] = nil
	}
	return sortedReasons(reasons)
}

func (r *Repo) allDigests() map[string]string {
	all := map[string]string{}
	for _, d := range r.details {
		maps.Copy(all, d.digests)
	}
	return all
}

// newInputs returns the reasons for a new unit: its inputs that no unit of the base reads with the same content.
func newInputs(d detail, base map[string]string, dir string) []Reason {
	reasons := map[string][]string{}
	for file, digest := range d.digests {
		if base[file] != digest {
			reasons[file] = d.files[file]
		}
	}
	if len(reasons) == 0 {
		reasons[dir] = nil
	}
	return sortedReasons(reasons)
}
