package deploy

import (
	"slices"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner"
)

// graph is the order in which states are applied. It has no cycles, and no edge to a later environment.
type graph struct {
	nodes     map[State]*Candidate
	sorted    []*Candidate // upstream first
	upstreams map[State][]Edge
	waves     map[State]int
	ranks     map[string]int
	layers    map[string][]*Candidate
}

// newGraph orders the change set's units and those that only the pull request still has.
func newGraph(pull *Pull, changes *ChangeSet) *graph {
	var candidates []*Candidate
	environments, gates := pull.Environments, pull.Config.Gates
	if changes.usable() {
		candidates, environments, gates = slices.Clip(changes.Candidates), changes.Environments, changes.Config.Gates
	}
	g := &graph{
		nodes: map[State]*Candidate{}, upstreams: map[State][]Edge{}, waves: map[State]int{},
		ranks: map[string]int{planner.Shared: -1}, layers: map[string][]*Candidate{},
	}
	for rank, name := range environments {
		g.ranks[name] = rank
	}
	for _, candidate := range candidates {
		g.nodes[candidate.State] = candidate
	}
	for _, unit := range pull.Units {
		if g.nodes[unit.State] == nil {
			g.nodes[unit.State] = &unit.Candidate
			candidates = append(candidates, &unit.Candidate)
		}
	}
	// The pull request's own units are in order already. Sorting them again could break a cycle at another edge.
	if changes.usable() {
		candidates = g.upstreamFirst(candidates)
	}
	for _, candidate := range candidates {
		g.add(candidate, gates.Environment(candidate.Spec.Environment).Waves)
	}
	return g
}

// upstreamFirst sorts the candidates depth first. A cycle is broken at the edge that closes it.
func (g *graph) upstreamFirst(candidates []*Candidate) []*Candidate {
	sorted, entered := make([]*Candidate, 0, len(candidates)), map[State]bool{}
	var visit func(*Candidate)
	visit = func(node *Candidate) {
		if entered[node.State] {
			return
		}
		entered[node.State] = true
		for _, edge := range node.Upstreams {
			if upstream := g.nodes[edge.State]; upstream != nil && !g.later(upstream, node) {
				visit(upstream)
			}
		}
		sorted = append(sorted, node)
	}
	for _, candidate := range candidates {
		visit(candidate)
	}
	return sorted
}

// add puts a node last, with its edges to the nodes before it. It is in no earlier wave than its upstreams.
func (g *graph) add(node *Candidate, waves [][]string) {
	wave := waveOf(node.Spec, waves)
	for _, edge := range node.Upstreams {
		upstreamWave, added := g.waves[edge.State]
		if !added || g.later(g.nodes[edge.State], node) {
			continue
		}
		g.upstreams[node.State] = append(g.upstreams[node.State], edge)
		if g.nodes[edge.State].Spec.Environment == node.Spec.Environment {
			wave = max(wave, upstreamWave)
		}
	}
	g.sorted, g.waves[node.State] = append(g.sorted, node), wave
	g.layers[node.Spec.Layer] = append(g.layers[node.Spec.Layer], node)
}

func (g *graph) hasEdge(from, to State) bool {
	return slices.ContainsFunc(g.upstreams[from], func(edge Edge) bool { return edge.State == to })
}

// ordered says whether an environment takes part in promotion, as all but shared do.
func (g *graph) ordered(environment string) bool { return g.rank(environment) >= 0 }

// rank places an environment in the promotion order: shared before all, unknown ones last.
func (g *graph) rank(environment string) int {
	if rank, ok := g.ranks[environment]; ok {
		return rank
	}
	return len(g.ranks)
}

// compare orders units by promotion.
func (g *graph) compare(a, b *Unit) int {
	return g.rank(a.Spec.Environment) - g.rank(b.Spec.Environment)
}

func (g *graph) later(a, b *Candidate) bool {
	return g.rank(a.Spec.Environment) > g.rank(b.Spec.Environment)
}

// waveOf returns the first wave that names the unit. Units that none names go last.
func waveOf(spec planner.Unit, waves [][]string) int {
	for i, patterns := range waves {
		for _, pattern := range patterns {
			for _, name := range []string{spec.Region, spec.Label, spec.Layer, spec.ID} {
				if name != "" && glob.Match(pattern, name) {
					return i
				}
			}
		}
	}
	return len(waves)
}

// pendingUpstreams returns the nearest units that must be applied before this state, looking through those that
// are settled or not part of the pull request.
func (e *Evaluation) pendingUpstreams(state State) []*Unit {
	if units, ok := e.pending[state]; ok {
		return units
	}
	var units []*Unit
	for _, edge := range e.graph.upstreams[state] {
		found := []*Unit{e.units[edge.State]}
		if found[0] == nil || !found[0].holdsUp() {
			found = e.pendingUpstreams(edge.State)
		}
		units = appendNew(units, found...)
	}
	e.pending[state] = units
	return units
}
