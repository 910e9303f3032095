package deploy

import (
	"slices"

	"github.com/bmatcuk/doublestar/v4"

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

func newGraph(pull *Pull, survey *Survey) *graph {
	var candidates []*Candidate
	environments, gates := pull.Environments, pull.Gates
	if survey != nil && survey.Obstacle == "" {
		candidates, environments, gates = slices.Clip(survey.Candidates), survey.Environments, survey.Config.Gates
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
	entered, left := map[State]bool{}, map[State]bool{}
	var visit func(*Candidate)
	visit = func(node *Candidate) {
		entered[node.State] = true
		wave := waveOf(node.Spec, gates.Environment(node.Spec.Environment).Waves)
		for _, edge := range node.Upstreams {
			upstream := g.nodes[edge.State]
			if upstream == nil || g.later(upstream, node) {
				continue
			}
			if !entered[edge.State] {
				visit(upstream)
			}
			if !left[edge.State] {
				continue // this edge closes a cycle
			}
			g.upstreams[node.State] = append(g.upstreams[node.State], edge)
			if upstream.Spec.Environment == node.Spec.Environment {
				wave = max(wave, g.waves[edge.State])
			}
		}
		left[node.State], g.waves[node.State] = true, wave
		g.sorted, g.layers[node.Spec.Layer] = append(g.sorted, node), append(g.layers[node.Spec.Layer], node)
	}
	for _, candidate := range candidates {
		if !entered[candidate.State] {
			visit(candidate)
		}
	}
	return g
}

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
				if name != "" && doublestar.MatchUnvalidated(pattern, name) {
					return i
				}
			}
		}
	}
	return len(waves)
}

// pendingUpstreams returns the nearest units that must be applied before this state, looking through those that
// are settled or not part of the pull request.
func (c *Case) pendingUpstreams(state State) []*Unit {
	if units, ok := c.pending[state]; ok {
		return units
	}
	var units []*Unit
	for _, edge := range c.graph.upstreams[state] {
		found := []*Unit{c.units[edge.State]}
		if found[0] == nil || !found[0].holdsUp() {
			found = c.pendingUpstreams(edge.State)
		}
		for _, unit := range found {
			if !slices.Contains(units, unit) {
				units = append(units, unit)
			}
		}
	}
	c.pending[state] = units
	return units
}
