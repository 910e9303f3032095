package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// maxCauses is how many changed files and modules the graph shows apart: those that reach most layers.
// The others share a box.
const maxCauses = 6

// node is a layer, a cause, or several layers alike.
type node struct {
	names     []string
	cause     bool
	previewed bool // its counts are a preview's, in some unit
	tone      Tone
	counts    summarizer.Counts
	from, to  map[*node]bool // true where the change travels along the edge
}

func newNode(name string) *node {
	return &node{names: []string{name}, tone: outside, from: map[*node]bool{}, to: map[*node]bool{}}
}

func connect(from, to *node, carries bool) {
	if from != to {
		carries = carries || from.to[to]
		from.to[to], to.from[from] = carries, carries
	}
}

// unitGraph holds all known units, whether the report has them or not.
type unitGraph struct {
	units              map[string]planner.Unit
	upstreams, readers map[string][]string
}

func (r *Report) unitGraph(all []planner.Unit) unitGraph {
	e := unitGraph{map[string]planner.Unit{}, map[string][]string{}, map[string][]string{}}
	depend := func(reader, upstream string) {
		e.upstreams[reader], e.readers[upstream] = append(e.upstreams[reader], upstream), append(e.readers[upstream], reader)
	}
	for _, unit := range all {
		e.units[unit.ID] = unit
		for _, upstream := range unit.DependsOn {
			depend(unit.ID, upstream)
		}
	}
	for _, unit := range r.units {
		e.units[unit.ID] = planner.Unit{ID: unit.ID, Layer: unit.Layer, Environment: unit.Environment}
		for _, read := range unit.Reads {
			depend(unit.ID, read.Upstream)
		}
	}
	for id := range e.readers {
		if _, known := e.units[id]; !known {
			layer, _, _ := strings.Cut(id, "@")
			e.units[id] = planner.Unit{ID: id, Layer: layer}
		}
	}
	return e
}

// reach returns the starts, and all that next leads to from them.
func reach(starts []string, next map[string][]string) map[string]bool {
	reached := map[string]bool{}
	for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
		if !reached[queue[0]] {
			reached[queue[0]], queue = true, append(queue, next[queue[0]]...)
		}
	}
	return reached
}

// radius returns the planned layers, all that depend on one that changes, and all that the planned ones depend on.
// It also counts the other layers, which it includes only if the query says show=all.
func (r *Report) radius(all []planner.Unit, q Query) (nodes []*node, others int) {
	e := r.unitGraph(all)
	var planned, changing []string
	for _, unit := range r.units {
		if !q.allows("env", unit.Environment) {
			continue
		}
		if planned = append(planned, unit.ID); unit.Tone != Quiet {
			changing = append(changing, unit.ID)
		}
	}
	below, above := reach(changing, e.readers), reach(planned, e.upstreams)
	layers, near, apart := map[string]*node{}, map[string]bool{}, map[string]bool{}
	shown := map[string]*node{}
	for id, unit := range e.units {
		switch {
		case below[id] || above[id]:
			near[unit.Layer] = true
		case !q.allows("env", unit.Environment):
			continue
		default:
			if apart[unit.Layer] = true; q.Get("show") != "all" {
				continue
			}
		}
		if layers[unit.Layer] == nil {
			layers[unit.Layer] = newNode(unit.Layer)
		}
		shown[id] = layers[unit.Layer]
		shown[id].include(r.byID[id], below[id])
	}
	for id, reader := range shown {
		for _, upstream := range e.upstreams[id] {
			if shown[upstream] != nil {
				connect(shown[upstream], reader, readsChange(r.byID[id], r.byID[upstream]))
			}
		}
	}
	maps.DeleteFunc(apart, func(layer string, _ bool) bool { return near[layer] })
	return append(r.causes(planned, shown), slices.SortedFunc(maps.Values(layers), byName)...), len(apart)
}

func byName(a, b *node) int { return strings.Compare(a.names[0], b.names[0]) }

// include adds a unit to its layer. The unit is nil if it was not planned.
func (n *node) include(unit *Unit, below bool) {
	if unit != nil {
		n.tone, n.counts = graver(n.tone, unit.Tone), n.counts.Add(unit.Counts)
		n.previewed = n.previewed || unit.Status == summarizer.Previewed && unit.HasChanges
	} else if below {
		n.tone = graver(n.tone, downstream)
	}
}

// readsChange says whether a unit reads an output that its upstream's plan changes.
func readsChange(reader, upstream *Unit) bool {
	if reader == nil || upstream == nil {
		return false
	}
	return slices.ContainsFunc(reader.Reads, func(read summarizer.StateRead) bool {
		return read.Upstream == upstream.ID && slices.ContainsFunc(upstream.Plan.ChangedOutputs(), func(output string) bool {
			return read.All || slices.Contains(read.Outputs, output)
		})
	})
}

func (r *Report) causes(planned []string, layerOf map[string]*node) []*node {
	reached := map[string]map[*node]bool{}
	for _, id := range planned {
		for _, cause := range r.byID[id].Because {
			if reached[cause] == nil {
				reached[cause] = map[*node]bool{}
			}
			reached[cause][layerOf[id]] = true
		}
	}
	widest := slices.SortedFunc(maps.Keys(reached), func(a, b string) int {
		return cmp.Or(len(reached[b])-len(reached[a]), strings.Compare(a, b))
	})
	var nodes []*node
	for i, name := range widest {
		if i <= maxCauses {
			nodes = append(nodes, newNode(name))
		}
		cause := nodes[len(nodes)-1]
		if cause.cause = true; i > maxCauses {
			cause.names = append(cause.names, name)
		}
		for layer := range reached[name] {
			connect(cause, layer, true)
		}
	}
	return nodes
}
