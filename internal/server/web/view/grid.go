package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
)

const rowsPerPage = 100

// Grid is layers by environments.
type Grid struct {
	Query   Query
	Columns []string
	Rows    []Row
	Filters []Link
	Pager   Pager
	Reasons bool // some layer says why it was planned
}

// Row is one layer. A cell has several units where the layer has regions.
type Row struct {
	Layer   string
	Cells   [][]*Unit
	Because Names
	tone    Tone
	tones   []Tone
	words   string // what a search looks in
}

// Names is the start of a list, and the size of the rest.
type Names struct {
	First []string
	More  int
}

func firstNames(all []string, n int) Names { return Names{all[:min(len(all), n)], max(len(all)-n, 0)} }

// allRows puts the layers that most need attention first.
func (r *Report) allRows() []Row {
	columns := map[string]int{}
	for i, environment := range r.Environments {
		columns[environment.Name] = i
	}
	layers := map[string][]*Unit{}
	for _, unit := range r.units {
		layers[unit.Layer] = append(layers[unit.Layer], unit)
	}
	rows := make([]Row, 0, len(layers))
	for layer, units := range layers {
		row := Row{Layer: layer, Cells: make([][]*Unit, len(columns)), tone: Quiet}
		var because, ids []string
		for _, unit := range units {
			column := columns[unit.Environment]
			row.Cells[column] = append(row.Cells[column], unit)
			row.tone, row.tones = graver(row.tone, unit.Tone), append(row.tones, unit.Tone)
			because, ids = append(because, unit.Because...), append(ids, unit.ID)
			for _, read := range unit.Reads {
				if upstream := r.byID[read.Upstream]; len(unit.Because) == 0 && upstream != nil {
					because = append(because, "outputs of "+upstream.Layer)
				}
			}
		}
		because = distinct(because)
		row.Because, row.words = firstNames(because, 2), strings.Join(slices.Concat([]string{layer}, ids, because), "\n")
		rows = append(rows, row)
	}
	// All that is neither failed nor risky keeps its place while it is planned and applied.
	rank := func(row Row) int {
		if row.tone == Quiet {
			return Quiet.urgency()
		}
		return min(row.tone.urgency(), Busy.urgency())
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Layer, b.Layer)) })
	return rows
}

func distinct[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

var toneLabels = map[Tone]string{
	Failed: "Failed", Risky: "Risky", Busy: "Running", Changed: "Changes", Waiting: "Waiting", Done: "Applied",
	Quiet: "Nothing to do",
}

// Grid returns the layers that the query asks for.
func (r *Report) Grid(q Query) Grid {
	grid := Grid{Query: q}
	for _, environment := range r.Environments {
		grid.Columns = append(grid.Columns, cmp.Or(environment.Name, "Changes"))
	}
	matches, found, counts := q.matcher(), 0, map[Tone]int{}
	for _, row := range r.rows {
		grid.Reasons = grid.Reasons || len(row.Because.First) > 0
		if !matches(row.words) {
			continue
		}
		found++
		for _, tone := range byUrgency {
			if slices.Contains(row.tones, tone) {
				counts[tone]++
			}
		}
		if show := Tone(q.Get("show")); show == "" || slices.Contains(row.tones, show) {
			grid.Rows = append(grid.Rows, row)
		}
	}
	if r.base == "" {
		return grid
	}
	grid.Filters = []Link{q.choice("All "+english.Number(found), "show", "")}
	for _, tone := range byUrgency {
		if counts[tone] > 0 {
			label := toneLabels[tone] + " " + english.Number(counts[tone])
			grid.Filters = append(grid.Filters, q.choice(label, "show", string(tone)))
		}
	}
	grid.Rows, grid.Pager = paginate(grid.Rows, rowsPerPage, q)
	return grid
}

// environmentFilters offers each environment, if there are several.
func (r *Report) environmentFilters(q Query) []Link {
	if len(r.Environments) < 2 || r.base == "" {
		return nil
	}
	links := []Link{q.choice("All environments", "env", "")}
	for _, environment := range r.Environments {
		links = append(links, q.choice(environment.Name, "env", environment.Name))
	}
	return links
}
