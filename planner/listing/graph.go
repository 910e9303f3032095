package listing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner"
)

// graph returns the layers, and for each the indexes of the layers that apply before it.
func graph(repo *planner.Repo) (layers []string, upstreams [][]int) {
	groups, index := byLayer(repo.Units), map[string]int{}
	for i, units := range groups {
		layers = append(layers, units[0].Layer)
		for _, unit := range units {
			index[unit.ID] = i
		}
	}
	for i, units := range groups {
		var before []int
		for _, unit := range units {
			for _, id := range unit.DependsOn {
				if index[id] != i {
					before = append(before, index[id])
				}
			}
		}
		slices.Sort(before)
		upstreams = append(upstreams, slices.Compact(before))
	}
	return layers, upstreams
}

func draw(repo *planner.Repo, header, node, edge string, quote *strings.Replacer) string {
	var out strings.Builder
	out.WriteString(header)
	layers, upstreams := graph(repo)
	for i, layer := range layers {
		fmt.Fprintf(&out, node, i, quote.Replace(layer))
	}
	for i, before := range upstreams {
		for _, upstream := range before {
			fmt.Fprintf(&out, edge, upstream, i)
		}
	}
	return out.String()
}

// Mermaid draws the layers, with an arrow from each to those that read it.
func Mermaid(repo *planner.Repo) string {
	quote := strings.NewReplacer("#", "#35;", `"`, "#34;", "<", "#60;", ">", "#62;", "&", "#38;", "`", "#96;")
	return draw(repo, "flowchart LR\n", "  n%d[\"%s\"]\n", "  n%d --> n%d\n", quote)
}

// DOT draws the same for Graphviz.
func DOT(repo *planner.Repo) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	header := "digraph layers {\n  rankdir=LR\n  node [shape=box]\n"
	return draw(repo, header, "  n%d [label=\"%s\"]\n", "  n%d -> n%d\n", quote) + "}\n"
}
