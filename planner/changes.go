package planner

import (
	"maps"
	"path"
	"slices"
	"strings"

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

// Compare returns the units whose fingerprints differ between two trees: head's, then those that head has lost.
// A unit that moves but keeps its state is neither added nor removed.
func Compare(base, head *Repo) (changes []Change) {
	pairs, kept := pair(base, head)
	var known map[string]string
	for i, now := range head.details {
		j, paired := pairs[i]
		switch {
		case !paired:
			if known == nil {
				known = base.allDigests()
			}
			changes = append(changes, Change{Unit: head.Units[i], Added: true, Reasons: novelties(now, known, head.Units[i].Dir)})
		case base.details[j].fingerprint != now.fingerprint:
			changes = append(changes, Change{Unit: head.Units[i], Former: &base.Units[j], Reasons: differences(base.details[j], now)})
		}
	}
	known = nil
	for j, unit := range base.Units {
		if kept[j] {
			continue
		}
		if known == nil {
			known = head.allDigests()
		}
		if _, taken := head.byID[unit.ID]; taken {
			unit.ID = base.details[j].longID
		}
		changes = append(changes, Change{Unit: unit, Removed: true, Reasons: novelties(base.details[j], known, unit.Dir)})
	}
	return changes
}

// pair matches head's units with base's, by their place or else by their state, and says which of base's live on.
func pair(base, head *Repo) (pairs map[int]int, kept map[int]bool) {
	pairs, kept = map[int]int{}, map[int]bool{}
	byPlace, byState, headStates, headDirs := map[string]int{}, map[string]int{}, map[string]bool{}, map[string]bool{}
	for j, unit := range base.Units {
		byPlace[base.details[j].place], byState[unit.State] = j, j
	}
	for i, unit := range head.Units {
		headStates[unit.State], headDirs[unit.Dir] = true, true
		if j, ok := byPlace[head.details[i].place]; ok {
			pairs[i], kept[j] = j, true
		}
	}
	for i, unit := range head.Units {
		j, ok := byState[unit.State]
		if _, paired := pairs[i]; !paired && ok && unit.State != "" && !kept[j] {
			pairs[i], kept[j] = j, true
		}
	}
	for j, unit := range base.Units {
		// A unit that was never deployed, or whose unknown state has now been named, leaves nothing behind.
		settled := unit.Dormant && !unit.Terragrunt || unit.State == "" && unit.Label == "" && !unit.LocalState && headDirs[unit.Dir]
		kept[j] = kept[j] || settled || unit.State != "" && headStates[unit.State]
	}
	return pairs, kept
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

// novelties are the reasons for a unit that only one tree has: its inputs that no unit of the other reads in that form.
func novelties(d detail, other map[string]string, dir string) []Reason {
	reasons := map[string][]string{}
	for file, digest := range d.digests {
		if other[file] != digest {
			reasons[file] = d.files[file]
		}
	}
	if len(reasons) == 0 {
		reasons[dir] = nil
	}
	return sortedReasons(reasons)
}
