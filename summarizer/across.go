package summarizer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
)

// bumps lists each change of version once, the major ones first.
func (e *unitIndex) bumps(running []Running) []Bump {
	var byVersion buckets[Version, *unit]
	for _, u := range e.units {
		for _, v := range u.Versions {
			byVersion.add(v, u)
		}
	}
	var bySource buckets[string, Running]
	for _, r := range running {
		bySource.add(r.Source, r)
	}
	rank := func(r Running) int {
		if rank, ok := e.rank[r.Environment]; ok {
			return rank
		}
		return len(e.rank)
	}
	var all []Bump
	for v, units := range byVersion.all {
		b := Bump{Version: v, Scope: e.scope(units)}
		if from, to := versionNumbers(v.From), versionNumbers(v.To); from != nil && to != nil {
			b.Major, b.Downgrade = from[0] != to[0], slices.Compare(to, from[:min(len(from), len(to))]) < 0
		}
		b.Running = slices.Compact(slices.SortedFunc(slices.Values(bySource.get(v.Source)), func(a, b Running) int {
			return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Environment, b.Environment), cmp.Compare(a.Version, b.Version))
		}))
		all = append(all, b)
	}
	slices.SortStableFunc(all, func(a, b Bump) int { return b.weight() - a.weight() })
	return all
}

func (b Bump) weight() int {
	if b.Major || b.Downgrade {
		return 1
	}
	return 0
}

// versionPattern finds the number in "5.1.0", "~> 5.0", "v2" and "vpc/v1.4.2", and none in a commit's hash.
var versionPattern = regexp.MustCompile(
	`(?:^|[^0-9A-Za-z.])v?(\d{1,6})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?(?:$|[^0-9A-Za-z])`)

func versionNumbers(version string) []int {
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return nil
	}
	var numbers []int
	for _, part := range match[1:] {
		if n, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (e *unitIndex) overlaps() []Overlap {
	var byPull buckets[int, *unit]
	for _, u := range e.units {
		for _, pull := range u.OtherPulls {
			byPull.add(pull, u)
		}
	}
	var all []Overlap
	for pull, units := range byPull.all {
		all = append(all, Overlap{pull, e.scope(units)})
	}
	slices.SortFunc(all, func(a, b Overlap) int { return a.Pull - b.Pull })
	return all
}

// push compares the finished plans with those from before the last push.
func (e *unitIndex) push() *Push {
	var changed, added []*unit
	same := 0
	for _, u := range e.units {
		switch {
		case u.Plan == nil || u.Status == Planning:
		case u.Previous == "":
			added = append(added, u)
		case u.Previous != u.Plan.Digest:
			changed = append(changed, u)
		default:
			same++
		}
	}
	if len(changed)+len(added)+same == 0 {
		return nil
	}
	return &Push{e.scope(changed), e.scope(added), same}
}
