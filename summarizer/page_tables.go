package summarizer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
)

// countColumns are the table's counts. The first four are always shown.
var countColumns = []struct {
	title string
	of    func(Counts) int
	grave bool
}{
	{"Create", func(c Counts) int { return c.Create }, false},
	{"Update", func(c Counts) int { return c.Update }, false},
	{"Replace", func(c Counts) int { return c.Replace }, true},
	{"Destroy", func(c Counts) int { return c.Delete }, true},
	{"Import", func(c Counts) int { return c.Import }, false},
	{"Move", func(c Counts) int { return c.Move }, false},
	{"Forget", func(c Counts) int { return c.Forget }, false},
}

// nextStep repeats the first environment's next step at the top, since a phone cuts off the table's last column.
func (p *page) nextStep() {
	open := func(env EnvironmentSummary) bool { return env.Next != "" && !strings.HasPrefix(env.Next, "✅") }
	if i := slices.IndexFunc(p.report.Environments, open); i >= 0 && p.report.Planning == 0 {
		env := p.report.Environments[i]
		where := choose(env.Name == "", "", " for "+p.text(diff.Clip(env.Name, maxName)))
		p.add(p.bold("Next"+where) + ": " + p.trusted(oneLine(env.Next)))
	}
}

func (p *page) environmentTable() {
	r := p.report
	hasNext := slices.ContainsFunc(r.Environments, func(env EnvironmentSummary) bool { return env.Next != "" })
	if len(r.Environments) < 2 && !hasNext {
		return
	}
	environments := first(p, r.Environments, max(3*p.items, p.trustedItems, 4), "environment")
	columns, rows := []column{{title: "Environment"}, {"Layers", true}}, make([][]string, len(environments))
	for i, env := range environments {
		rows[i] = []string{p.text(diff.Clip(cmp.Or(env.Name, "(none)"), maxName)), english.Number(env.Layers)}
	}
	for n, c := range countColumns {
		if n >= 4 && c.of(r.Counts) == 0 {
			continue
		}
		columns = append(columns, column{c.title, true})
		for i, env := range environments {
			cell := ""
			if count := c.of(env.Cell.Counts); count > 0 && c.grave {
				cell = p.bold(english.Number(count))
			} else if count > 0 {
				cell = english.Number(count)
			}
			rows[i] = append(rows[i], cell)
		}
	}
	if hasNext {
		columns = append(columns, column{title: "Next"})
		for i, env := range environments {
			rows[i] = append(rows[i], p.trusted(oneLine(env.Next)))
			p.uncondensed += len(env.Next)
		}
	}
	p.add(p.table(columns, rows))
}

func (p *page) layerTable() {
	r := p.report
	all := slices.DeleteFunc(slices.Clone(r.Layers), func(row LayerRow) bool { return row.Quiet })
	because := slices.ContainsFunc(all, func(row LayerRow) bool { return len(row.Because) > 0 })
	readBy := slices.ContainsFunc(all, func(row LayerRow) bool { return len(row.ReadBy) > 0 })
	if len(r.Layers) == 1 && len(r.Layers[0].Layers) == 1 && len(r.Layers[0].Because) > 0 {
		p.add("Planned because of " + enumerate(r.Layers[0].Because, max(p.items, 2), p.code) + ".")
	}
	if len(all) == 0 || len(r.Layers) == 1 && len(all[0].Layers) == 1 {
		return
	}
	columns := []column{{title: "Layer"}}
	for _, name := range r.Columns {
		columns = append(columns, column{title: p.text(diff.Clip(cmp.Or(name, "Changes"), maxName))})
	}
	if len(r.Columns) == 0 {
		columns = append(columns, column{title: "Changes"})
	}
	if because {
		columns = append(columns, column{title: "Because of"})
	}
	if readBy {
		columns = append(columns, column{title: "Read by"})
	}
	var rows [][]string
	for _, row := range all[:min(len(all), p.items)] {
		cells := []string{layerNames(p, row.Layers, 2)}
		if len(row.Layers) > 2 {
			cells[0] = p.unbroken(strings.Fields(cells[0] + " alike"))
		}
		for _, cell := range row.Cells {
			cells = append(cells, brief(p, cell))
		}
		if because {
			cells = append(cells, enumerate(row.Because, 2, p.code))
		}
		if readBy {
			cells = append(cells, layerNames(p, row.ReadBy, 3))
		}
		rows = append(rows, cells)
	}
	for _, row := range all[len(rows):] {
		p.cut["layer"] += len(row.Layers)
	}
	if len(rows) > 0 {
		p.add(p.table(columns, rows))
		p.legend = true
	}
	if r.Planning == 0 {
		p.layerFold(all[:len(rows)])
	}
}

// layerFold names the layers that the table only counts, if it can name them all.
func (p *page) layerFold(rows []LayerRow) {
	var lines []string
	for _, row := range rows {
		if n := len(row.Layers); n > 2 && n <= p.names {
			lines = append(lines, p.bold(english.Plural(n, "layer")+" alike")+": "+enumerate(row.Layers, n, p.code))
		} else if n > 2 {
			p.cut["layer name"] += n
		}
	}
	if len(lines) > 0 {
		p.add(p.fold("Which layers", p.list(lines)))
	}
}

func (p *page) inventoryTable() {
	var rows [][]string
	for _, t := range first(p, p.report.Inventory, 2*p.items, "module") {
		var types []string
		for _, c := range t.Types[:min(len(t.Types), max(p.lines, 2))] {
			types = append(types, english.Number(c.Count)+" "+p.code(diff.Clip(c.Type, maxName)))
		}
		if rest := len(t.Types) - len(types); rest > 0 {
			types = append(types, english.Plural(rest, "more type"))
		}
		module := "root"
		if t.Module != "" {
			module = p.code(diff.Clip(t.Module, maxName))
		}
		rows = append(rows, []string{module, english.Number(t.Count), strings.Join(types, ", ")})
	}
	p.cut["diff"] += len(p.report.Creates)
	if len(rows) > 0 {
		columns := []column{{title: "Module"}, {"Create", true}, {title: "Types"}}
		p.add(p.bold(english.Plural(p.report.Counts.Create, "new resource")), p.table(columns, rows))
	}
}
