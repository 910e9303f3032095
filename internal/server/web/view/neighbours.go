package view

import (
	"slices"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// Neighbours are the units next to one in the graph. One that the pull request does not plan has no page to link to.
type Neighbours struct {
	Upstreams []Upstream
	Readers   []Link
}

// Upstream is a unit that is applied first, and what is read of it.
type Upstream struct {
	Link
	summarizer.StateRead
}

// Neighbours finds a unit's among all those of the repository, as far as they are known.
func (r *Report) Neighbours(unit *Unit, all []planner.Unit) Neighbours {
	link := func(id string) Link {
		if other := r.byID[id]; other != nil {
			return Link{Label: id, Href: other.Href}
		}
		return Link{Label: id}
	}
	var n Neighbours
	graph := r.unitGraph(all)
	for _, id := range distinct(graph.upstreams[unit.ID]) {
		upstream := Upstream{Link: link(id)}
		if i := slices.IndexFunc(unit.Reads, func(read summarizer.StateRead) bool { return read.Upstream == id }); i >= 0 {
			upstream.StateRead = unit.Reads[i]
		}
		n.Upstreams = append(n.Upstreams, upstream)
	}
	for _, id := range distinct(graph.readers[unit.ID]) {
		n.Readers = append(n.Readers, link(id))
	}
	return n
}
