package plan

import (
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
)

const (
	// minLikeness is the share of a new resource's known attributes that the destroyed one must have too.
	minLikeness = 0.75
	// maxComparisons bounds the search among resources of one type that have no name of their own.
	maxComparisons = 40000
)

// findRenames pairs destroys with creates that look like the same object at a new address.
// changes[i] summarises resources[i].
func findRenames(resources []*resource, changes []Change) {
	type family struct{ typ, provider, identity string }
	destroyed, created := map[family][]int{}, map[family][]int{}
	for i, r := range resources {
		switch {
		case r.deferred || r.Deposed != "" || changes[i].Vanished || strings.Contains(changes[i].Address, diff.Sensitive):
		case r.Change.action == Delete:
			name := identity(r.Change.before).Text
			destroyed[family{r.Type, r.Provider, name}] = append(destroyed[family{r.Type, r.Provider, name}], i)
		case r.Change.action == Create:
			name := identity(r.Change.after).Text
			created[family{r.Type, r.Provider, name}] = append(created[family{r.Type, r.Provider, name}], i)
		}
	}
	pair := func(olds, news []int) {
		if len(olds)*len(news) > maxComparisons {
			return
		}
		score := func(old, next int) float64 { return likeness(resources[old], resources[next]) }
		forward, backward := bestMatches(olds, news, score)
		for old, next := range forward {
			if next >= 0 && backward[next] == old {
				changes[old].RenamedTo = changes[next].Address
			}
		}
	}
	generated := map[family][]int{} // a name that the provider made up is unknown in the create
	for f, olds := range destroyed {
		if f.identity != "" && len(created[f]) > 0 {
			pair(olds, created[f])
		} else {
			f.identity = ""
			generated[f] = append(generated[f], olds...)
		}
	}
	for f, olds := range generated {
		pair(olds, created[f])
	}
}

// bestMatches gives each side's likeliest partner, or -1 where two are equally likely.
func bestMatches(olds, news []int, score func(old, next int) float64) (forward, backward map[int]int) {
	forward, backward = map[int]int{}, map[int]int{}
	best := map[int]float64{}
	consider := func(partners map[int]int, one, other int, score float64) {
		if score > best[one] {
			best[one], partners[one] = score, other
		} else if score == best[one] {
			partners[one] = -1
		}
	}
	for _, old := range olds {
		for _, next := range news {
			if s := score(old, next); s >= minLikeness {
				consider(forward, old, next, s)
				consider(backward, next, old, s)
			}
		}
	}
	return forward, backward
}

// likeness is the share of the new resource's known attributes that the old one agrees with.
// Among equals, the one that keeps its instance key or its name is a little likelier.
func likeness(old, next *resource) float64 {
	same, known := 0, 0
	diff.Zip(old.Change.before, next.Change.after, func(_ string, before, after diff.Value) {
		if !after.IsEmpty() && !after.Any(isUnknown) {
			known++
			if before.Equal(after) {
				same++
			}
		}
	})
	score := float64(same) / float64(max(known, 1))
	key := func(r *resource) string { return r.Address[strings.LastIndex(r.Address, "."+r.Name)+1:] }
	if strings.TrimPrefix(key(old), old.Name) == strings.TrimPrefix(key(next), next.Name) {
		score += 0.002
	}
	if old.Name == next.Name {
		score += 0.001
	}
	return score
}
