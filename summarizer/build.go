package summarizer

import (
	"cmp"
	"slices"
	"sync"
)

// Build groups, ranks and compares the units' plans. It does not change its input.
func Build(in Input) *Report {
	e := newUnitIndex(in)
	r := &Report{Notices: in.Notices, URL: in.URL, Commit: in.Commit, Units: make([]UnitSummary, 0, len(in.Units))}
	for _, u := range e.given {
		r.Units = append(r.Units, UnitSummary{Unit: u.Unit, Counts: u.counts(), HasChanges: u.Plan.HasChanges()})
		r.Counts = r.Counts.Add(u.counts())
		if u.Status == Planning {
			r.Planning++
		}
	}
	entries := e.classify(in)
	compared := e.compare(entries)
	e.groupChanges(r, entries, compared)
	r.Differences, r.Chains = e.differences(compared), e.chains()
	r.dangers = sync.OnceValue(func() []Danger { return e.dangers(r.Risks, compared) })
	r.Inventory, r.EmptyStates = e.inventory(), e.emptyStates()
	r.Failures, r.Remarks, r.Drift = e.failures(), e.remarks(), e.drift()
	r.Environments = e.environmentRows()
	r.Columns, r.Layers = e.layerRows()
	r.Versions, r.Overlaps = e.bumps(in.Running), e.overlaps()
	if in.Pushed {
		r.Push = e.push()
	}
	r.Title = r.headline(in.EmptyTitle)
	return r
}

// unitIndex indexes the units of one report.
type unitIndex struct {
	given         []*unit
	units         []*unit // by layer, then environment
	environments  []Environment
	rank          map[string]int // of each environment
	unitsPerPlace map[place]int  // how many units a layer has in an environment
	inUse         int            // how many environments have units
	readers       map[string][]reader
}

type unit struct {
	Unit
	order int // its position in unitIndex.units
	rank  int // of its environment
}

type place struct {
	layer string
	rank  int
}

type reader struct {
	layer string
	StateRead
}

func newUnitIndex(in Input) *unitIndex {
	e := &unitIndex{rank: map[string]int{}, unitsPerPlace: map[place]int{}, readers: map[string][]reader{}}
	addEnvironment := func(env Environment) {
		if _, ok := e.rank[env.Name]; !ok {
			e.rank[env.Name] = len(e.environments)
			e.environments = append(e.environments, env)
		}
	}
	for _, env := range in.Environments {
		addEnvironment(env)
	}
	for _, u := range in.Units {
		u.Status, u.Layer = cmp.Or(u.Status, Planned), cmp.Or(u.Layer, u.ID)
		u.Plan = withoutFalseDrift(u.Plan, u.FailedAt)
		addEnvironment(Environment{Name: u.Environment})
		e.given = append(e.given, &unit{Unit: u, rank: e.rank[u.Environment]})
		e.unitsPerPlace[place{u.Layer, e.rank[u.Environment]}]++
		for _, read := range u.Reads {
			e.readers[read.Upstream] = append(e.readers[read.Upstream], reader{u.Layer, read})
		}
	}
	e.units = slices.SortedStableFunc(slices.Values(e.given), func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.Layer, b.Layer), a.rank-b.rank, cmp.Compare(a.ID, b.ID))
	})
	used := map[int]bool{}
	for i, u := range e.units {
		u.order, used[u.rank] = i, true
	}
	e.inUse = len(used)
	return e
}

func (u *unit) counts() Counts {
	if u.Plan == nil {
		return Counts{}
	}
	return u.Plan.Counts
}

// byLayer yields the units of each layer in turn.
func (e *unitIndex) byLayer(yield func([]*unit) bool) {
	for start, end := 0, 0; start < len(e.units); start = end {
		for end < len(e.units) && e.units[end].Layer == e.units[start].Layer {
			end++
		}
		if !yield(e.units[start:end]) {
			return
		}
	}
}

// scope describes some units, which may come in any order and more than once. It reorders its argument.
func (e *unitIndex) scope(units []*unit) Scope {
	slices.SortFunc(units, func(a, b *unit) int { return a.order - b.order })
	var s Scope
	var ranks []int
	for _, u := range slices.Compact(units) {
		s.Units, s.Layers, ranks = append(s.Units, u.ID), append(s.Layers, u.Layer), append(ranks, u.rank)
	}
	s.Layers, ranks = slices.Compact(s.Layers), sortedSet(ranks)
	s.Environments = e.names(ranks)
	all := 0
	for _, layer := range s.Layers {
		for _, rank := range ranks {
			all += e.unitsPerPlace[place{layer, rank}]
		}
	}
	s.Partial, s.Everywhere = all > len(s.Units), len(ranks) > 2 && len(ranks) == e.inUse
	return s
}

// names lists the environments of some ranks, leaving out the one without a name.
func (e *unitIndex) names(ranks []int) []string {
	var names []string
	for _, rank := range ranks {
		if name := e.environments[rank].Name; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// readersOf lists the layers that read an output of a unit.
func (e *unitIndex) readersOf(u *unit, output string) []string {
	var layers []string
	for _, r := range e.readers[u.ID] {
		if r.All || slices.Contains(r.Outputs, output) {
			layers = append(layers, r.layer)
		}
	}
	return layers
}
