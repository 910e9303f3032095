package deploy

import "github.com/terrace/terrace/summarizer"

// Describe returns what every report says of a unit, whatever its status: its names, why it is planned, what it reads
// and which versions change. Only upstreams that have an entry in names are listed.
func (c *Candidate) Describe(names map[State]string) summarizer.Unit {
	unit := summarizer.Unit{
		ID: c.ID(), Layer: c.Spec.Layer, Environment: c.Spec.Environment, Label: c.Spec.Label,
		Because: c.Because, Versions: c.versions(), Problems: c.Spec.Causes(), Existing: c.Spec.Existing,
	}
	for _, edge := range c.Upstreams {
		if name, ok := names[edge.State]; ok && (edge.All || len(edge.Outputs) > 0) {
			unit.Reads = append(unit.Reads, summarizer.StateRead{Upstream: name, Outputs: edge.Outputs, All: edge.All})
		}
	}
	return unit
}
