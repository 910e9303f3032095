package diff

import (
	"slices"
	"sort"
)

// A match is a position in the old sequence and one in the new.
type match struct{ old, next int }

const (
	// matchesPerItem bounds the work on sequences that repeat themselves. Past it, unique items are matched first.
	matchesPerItem = 64
	// maxPasses bounds how often the stretches between unique items are searched again.
	maxPasses = 4
	// maxSkip is how many items nearby looks ahead.
	maxSkip = 16
)

// common finds a long run of equal items that keep their order, and the longest unless the items repeat very often.
func common(old, next []string) []match { return appendCommon(nil, old, next, match{}, maxPasses) }

func appendCommon(found []match, old, next []string, at match, passes int) []match {
	for len(old) > 0 && len(next) > 0 && old[0] == next[0] {
		found, old, next, at = append(found, at), old[1:], next[1:], match{at.old + 1, at.next + 1}
	}
	tail := 0
	for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
		old, next, tail = old[:len(old)-1], next[:len(next)-1], tail+1
	}
	if passes > 0 && len(old) > 0 && len(next) > 0 {
		found = appendMiddle(found, old, next, at, passes)
	}
	for i := range tail {
		found = append(found, match{at.old + len(old) + i, at.next + len(next) + i})
	}
	return found
}

func appendMiddle(found []match, old, next []string, at match, passes int) []match {
	positions, pairs := positionsOf(old), 0
	for _, item := range next {
		pairs += len(positions[item])
	}
	exact := pairs <= matchesPerItem*(len(old)+len(next))
	var candidates []match
	for j, item := range next {
		if exact || len(positions[item]) == 1 {
			for _, i := range slices.Backward(positions[item]) {
				candidates = append(candidates, match{i, j})
			}
		}
	}
	anchors := inOrder(candidates)
	if !exact && len(anchors) == 0 {
		anchors = nearby(old, next)
	}
	if exact {
		passes = 1
	}
	var from match
	for _, m := range append(anchors, match{len(old), len(next)}) {
		start := match{at.old + from.old, at.next + from.next}
		found = appendCommon(found, old[from.old:m.old], next[from.next:m.next], start, passes-1)
		if m.old < len(old) {
			found = append(found, match{at.old + m.old, at.next + m.next})
		}
		from = match{m.old + 1, m.next + 1}
	}
	return found
}

// nearby matches sequences in which nothing is unique. After a difference it goes on from the nearest equal items.
func nearby(old, next []string) []match {
	var found []match
	resume := func(at match) match {
		for distance := range maxSkip {
			for skip := range distance + 1 {
				if m := (match{at.old + skip, at.next + distance - skip}); m.old < len(old) && m.next < len(next) &&
					old[m.old] == next[m.next] {
					found = append(found, m)
					return m
				}
			}
		}
		return at
	}
	for at := (match{}); at.old < len(old) && at.next < len(next); at = (match{at.old + 1, at.next + 1}) {
		at = resume(at)
	}
	return found
}

func positionsOf(items []string) map[string][]int {
	positions := make(map[string][]int, len(items))
	for i, item := range items {
		positions[item] = append(positions[item], i)
	}
	return positions
}

// inOrder is the longest subsequence of the matches whose old positions rise.
func inOrder(matches []match) []match {
	var ends []int // ends[n] is the match that ends the best run of n+1
	previous := make([]int, len(matches))
	for i, m := range matches {
		n := sort.Search(len(ends), func(n int) bool { return matches[ends[n]].old >= m.old })
		if n > 0 {
			previous[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		} else if m.old < matches[ends[n]].old {
			ends[n] = i
		}
	}
	run := make([]match, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		if run[n] = matches[ends[n]]; n > 0 {
			ends[n-1] = previous[ends[n]]
		}
	}
	return run
}
