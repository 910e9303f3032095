package view

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/server/web/graph"
	"github.com/terrace/terrace/planner"
)

const (
	// More layers than this share one box, if they have the same tone and the same neighbours.
	maxAlike = 4
	// maxLabel is how many characters fit in a box.
	maxLabel = 24
)

// Graph is the layers' dependencies, with the change's reach marked.
type Graph struct {
	Query                Query
	Filters              []Link
	Width, Height        int
	BoxWidth, BoxHeight  int
	Boxes                []Box
	Arrows               []Arrow
	Affected, Downstream int
	Others               int // layers that have nothing to do with the change
}

// Box is a cause, a layer, or several layers alike.
type Box struct {
	graph.Point
	Names              []string
	Label, Detail      string
	Class, Href        string
	Upstreams, Readers Names
}

// Arrow leads from a box to one that reads it.
type Arrow struct {
	graph.Edge
	Path    string
	Carries bool
}

// Graph draws the report's units among all those of the repository, as far as they are known.
func (r *Report) Graph(all []planner.Unit, q Query) Graph {
	nodes, others := r.radius(all, q)
	g := Graph{
		Query: q, Filters: r.environmentFilters(q), Others: others, BoxWidth: graph.BoxWidth, BoxHeight: graph.BoxHeight,
	}
	for _, n := range nodes {
		if n.tone == downstream {
			g.Downstream++
		} else if n.tone != outside {
			g.Affected++
		}
	}
	nodes = joinAlike(nodes)
	slices.SortStableFunc(nodes, func(a, b *node) int { return a.tone.urgency() - b.tone.urgency() })
	index := indexOf(nodes)
	var edges []graph.Edge
	for i, n := range nodes {
		for _, to := range slices.SortedFunc(maps.Keys(n.to), byName) {
			edges = append(edges, graph.Edge{From: i, To: index[to]})
		}
	}
	drawing := graph.Layout(len(nodes), edges)
	g.Width, g.Height = drawing.Width, drawing.Height
	for i, edge := range edges {
		g.Arrows = append(g.Arrows, Arrow{edge, drawing.Paths[i], nodes[edge.From].to[nodes[edge.To]]})
	}
	for i, n := range nodes {
		g.Boxes = append(g.Boxes, r.box(n, drawing.Boxes[i], q))
	}
	return g
}

func indexOf(nodes []*node) map[*node]int {
	index := make(map[*node]int, len(nodes))
	for i, n := range nodes {
		index[n] = i
	}
	return index
}

// joinAlike merges layers with the same tone and neighbours, so that hundreds of services on one network make two
// boxes.
func joinAlike(nodes []*node) []*node {
	index := indexOf(nodes)
	signature := func(edges map[*node]bool) []string {
		var ends []string
		for end, carries := range edges {
			ends = append(ends, fmt.Sprint(index[end], carries))
		}
		return distinct(ends)
	}
	keys, alike := make([]string, len(nodes)), map[string][]*node{}
	for i, n := range nodes {
		keys[i] = fmt.Sprint(n.cause, n.tone, n.previewed, signature(n.from), signature(n.to))
		alike[keys[i]] = append(alike[keys[i]], n)
	}
	var kept []*node
	for i, n := range nodes {
		first := alike[keys[i]][0]
		if n == first || n.cause || len(alike[keys[i]]) <= maxAlike {
			kept = append(kept, n)
			continue
		}
		first.names, first.counts = append(first.names, n.names...), first.counts.Add(n.counts)
		for from := range n.from {
			delete(from.to, n)
		}
		for to := range n.to {
			delete(to.from, n)
		}
	}
	return kept
}

var toneDetails = map[Tone]string{
	Failed: "failed", Risky: "risky", Busy: "running", Changed: "changes", Waiting: "waiting", Done: "applied",
	Quiet:      "nothing to do",
	downstream: "downstream, not planned", outside: "not affected",
}

func (r *Report) box(n *node, at graph.Point, q Query) Box {
	box := Box{
		Point: at, Names: n.names, Label: shorten(n.label()), Class: string(n.tone), Upstreams: labels(n.from),
		Readers: labels(n.to),
	}
	var details []string
	for _, tally := range tallies(n.counts) {
		details = append(details, tally.Sign+tally.Count)
	}
	box.Detail = strings.TrimSuffix(toneDetails[n.tone]+": "+strings.Join(details, " "), ": ")
	if n.previewed {
		box.Class, box.Detail = box.Class+" previewed", "preview, "+box.Detail
	}
	switch {
	case n.cause && len(n.names) > 1:
		box.Class, box.Detail, box.Href = "cause", "changed code", r.base+"#layers"
	case n.cause:
		box.Class, box.Detail, box.Href = "cause", "changed code", r.base+"?q="+url.QueryEscape(n.names[0])+"#layers"
	case n.tone == downstream || n.tone == outside:
	case len(n.names) > 1:
		box.Href = r.base + "?show=" + string(n.tone) + "#layers"
	case len(details) == 0:
		box.Href = r.base + "?q=" + url.QueryEscape(n.names[0]) + "#layers"
	default:
		box.Href = r.base + "/diffs" + Query{url.Values{"env": q.Values["env"]}}.With("layer", n.names[0])
	}
	if r.base == "" {
		box.Href = ""
	}
	return box
}

func (n *node) label() string {
	if len(n.names) > 1 && n.cause {
		return english.Plural(len(n.names), "more file")
	} else if len(n.names) > 1 {
		return english.Plural(len(n.names), "layer") + " alike"
	}
	return n.names[0]
}

func labels(nodes map[*node]bool) Names {
	var all []string
	for _, n := range slices.SortedFunc(maps.Keys(nodes), byName) {
		all = append(all, n.label())
	}
	return firstNames(all, 12)
}

// shorten keeps a name's end, where paths differ, from a slash on if there is one.
func shorten(name string) string {
	letters := []rune(name)
	if len(letters) <= maxLabel {
		return name
	}
	end := string(letters[len(letters)-maxLabel+1:])
	return "…" + end[max(strings.Index(end, "/"), 0):]
}
