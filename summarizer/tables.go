package summarizer

import (
	"cmp"
	"fmt"
	"slices"
)

// attention orders statuses by how much they need a person; a cell shows the first that any of its units has.
var attention = []Status{
	ApplyFailed, Interrupted, Failed, Planning, Applying, Removed, Waiting, Validated, Skipped,
	Planned, Previewed, Applied,
}

func (c Cell) with(u *unit) Cell {
	status := u.Status
	switch {
	case u.failed() && status == Planned:
		status = Failed
	case (status == Planned || status == Previewed) && !u.Plan.HasChanges():
		status = "" // so that it does not keep a cell from showing as applied
	}
	if c.Status != "" && (status == "" || slices.Index(attention, c.Status) < slices.Index(attention, status)) {
		status = c.Status
	}
	return Cell{c.Units + 1, c.Counts.Add(u.counts()), c.HasChanges || u.Plan.HasChanges(), status}
}

func (e *unitIndex) environmentRows() []EnvironmentSummary {
	rows := make([]EnvironmentSummary, len(e.environments))
	for i, env := range e.environments {
		rows[i].Environment = env
	}
	for p := range e.unitsPerPlace {
		rows[p.rank].Layers++
	}
	for _, u := range e.units {
		rows[u.rank].Cell = rows[u.rank].Cell.with(u)
	}
	return slices.DeleteFunc(rows, func(row EnvironmentSummary) bool {
		return row.Layers == 0 && row.Next == "" && len(row.Blockers) == 0
	})
}

// maxColumns is how many environments fit side by side in a comment.
const maxColumns = 6

// layerRows gives one row to the layers that are alike, and puts the rows that stand out first.
func (e *unitIndex) layerRows() (columns []string, rows []LayerRow) {
	var ranks []int
	for p := range e.unitsPerPlace {
		ranks = append(ranks, p.rank)
	}
	if ranks = sortedSet(ranks); len(ranks) > maxColumns {
		ranks = nil
	}
	for _, rank := range ranks {
		columns = append(columns, e.environments[rank].Name)
	}
	var alike buckets[string, LayerRow]
	for units := range e.byLayer {
		row := e.layerRow(units, ranks)
		because := make([]string, len(row.Because))
		for i, reason := range row.Because {
			because[i] = replaceWord(reason, row.Layers[0], "*")
		}
		alike.add(fmt.Sprintf("%v %q %q", row.Cells, because, row.ReadBy), row)
	}
	for _, same := range alike.all {
		row := same[0]
		for _, other := range same[1:] {
			row.Layers = append(row.Layers, other.Layers...)
		}
		for i, reason := range row.Because {
			if !slices.Contains(same[len(same)-1].Because, reason) {
				row.Because[i] = replaceWord(reason, row.Layers[0], "*")
			}
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b LayerRow) int { return slices.Compare(b.weight(), a.weight()) })
	return columns, rows
}

func (e *unitIndex) layerRow(units []*unit, ranks []int) LayerRow {
	row := LayerRow{Layers: []string{units[0].Layer}, Cells: make([]Cell, max(len(ranks), 1)), Quiet: true}
	for _, u := range units {
		column := max(slices.Index(ranks, u.rank), 0)
		row.Cells[column] = row.Cells[column].with(u)
		hasResult := u.Status == Planned || u.Status == Previewed || u.Status == Applied
		row.Quiet = row.Quiet && hasResult && !u.failed() && !u.Plan.HasChanges()
		row.Because = append(row.Because, u.Because...)
		for _, output := range u.Plan.ChangedOutputs() {
			row.ReadBy = append(row.ReadBy, e.readersOf(u, output)...)
		}
	}
	row.Because, row.ReadBy = sortedSet(row.Because), sortedSet(row.ReadBy)
	return row
}

func (row LayerRow) weight() []int {
	var sum Counts
	failed := 0
	for _, cell := range row.Cells {
		sum = sum.Add(cell.Counts)
		if cell.Status.failure() {
			failed = 1
		}
	}
	addsOrUpdates, size := min(sum.Create+sum.Update, 1), cmp.Or(sum.Update, sum.Create)
	return []int{failed, sum.Delete, sum.Replace, len(row.ReadBy), addsOrUpdates, len(row.Layers), size}
}
