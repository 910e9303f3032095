// Package graph places the boxes and arrows of a directed graph in columns, from left to right.
package graph

import (
	"cmp"
	"fmt"
	"slices"
)

// The size of every box.
const (
	BoxWidth  = 208
	BoxHeight = 50
)

const (
	columnWidth = BoxWidth + 72
	gap         = 14
	margin      = 8
	// An arrow that skips more columns than this gets no lane, which keeps the work linear in a very deep graph.
	longestLane = 12
)

// Edge joins two boxes by their indexes.
type Edge struct{ From, To int }

// Point is a box's top left corner.
type Point struct{ X, Y int }

// Drawing has a point for each box, and an SVG path for each edge.
type Drawing struct {
	Width, Height int
	Boxes         []Point
	Paths         []string
}

// slot is a box, or a lane that keeps a column clear for the arrows of one box further left.
type slot struct {
	column, height int
	middle         int
	left, right    []*slot
}

// Layout puts each box to the right of those that point to it. Only an edge that closes a cycle points back.
func Layout(boxes int, edges []Edge) Drawing {
	slots := make([]*slot, boxes)
	for i, column := range columnsOf(boxes, edges) {
		slots[i] = &slot{column: column, height: BoxHeight}
	}
	routes := make([][]*slot, len(edges))
	lanes := map[[2]int]*slot{}
	for i, edge := range edges {
		from, to := slots[edge.From], slots[edge.To]
		route := []*slot{from}
		for column := from.column + 1; column < to.column && to.column-from.column <= longestLane; column++ {
			key := [2]int{edge.From, column}
			if lanes[key] == nil {
				lanes[key] = &slot{column: column}
				slots = append(slots, lanes[key])
				link(route[len(route)-1], lanes[key])
			}
			route = append(route, lanes[key])
		}
		link(route[len(route)-1], to)
		routes[i] = append(route, to)
	}
	arrange(slots)

	var drawing Drawing
	for _, s := range slots {
		drawing.Width = max(drawing.Width, s.x()+BoxWidth+margin)
		drawing.Height = max(drawing.Height, s.middle+s.height/2+margin)
	}
	for _, s := range slots[:boxes] {
		drawing.Boxes = append(drawing.Boxes, Point{s.x(), s.middle - BoxHeight/2})
	}
	for _, route := range routes {
		drawing.Paths = append(drawing.Paths, path(route))
	}
	return drawing
}

func (s *slot) x() int { return margin + s.column*columnWidth }

func link(from, to *slot) {
	if from.column < to.column {
		from.right, to.left = append(from.right, to), append(to.left, from)
	}
}

// columnsOf gives each box the length of the longest path to it. A box that nothing points to then moves right, up to
// the column before its first target.
func columnsOf(boxes int, edges []Edge) []int {
	const unseen, entered = -2, -1
	sources := make([][]int, boxes)
	for _, edge := range edges {
		sources[edge.To] = append(sources[edge.To], edge.From)
	}
	columns := slices.Repeat([]int{unseen}, boxes)
	var visit func(int) int
	visit = func(box int) int {
		if columns[box] == unseen {
			columns[box] = entered
			column := 0
			for _, source := range sources[box] {
				column = max(column, visit(source)+1)
			}
			columns[box] = column
		}
		return columns[box]
	}
	for box := range boxes {
		visit(box)
	}
	nearest := map[int]int{}
	for _, edge := range edges {
		if known, ok := nearest[edge.From]; len(sources[edge.From]) == 0 && (!ok || columns[edge.To] < known) {
			nearest[edge.From] = columns[edge.To]
		}
	}
	for box, column := range nearest {
		columns[box] = max(column-1, 0)
	}
	return columns
}

// arrange sweeps to and fro, each time moving every slot towards the middle of its neighbours.
func arrange(slots []*slot) {
	var columns [][]*slot
	for _, s := range slots {
		for len(columns) <= s.column {
			columns = append(columns, nil)
		}
		columns[s.column] = append(columns[s.column], s)
	}
	for range 2 {
		for _, column := range columns {
			stack(column, func(s *slot) []*slot { return s.left })
		}
		for _, column := range slices.Backward(columns) {
			stack(column, func(s *slot) []*slot { return s.right })
		}
	}
	top := 0
	for _, s := range slots {
		top = min(top, s.middle-s.height/2)
	}
	for _, s := range slots {
		s.middle += margin - top
	}
}

// stack puts a column's slots as near to their neighbours as they can be without overlapping.
func stack(column []*slot, neighbours func(*slot) []*slot) {
	for _, s := range column {
		if others := neighbours(s); len(others) > 0 {
			s.middle = 0
			for _, other := range others {
				s.middle += other.middle
			}
			s.middle /= len(others)
		}
	}
	slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.middle, b.middle) })
	pushed := 0
	for i := 1; i < len(column); i++ {
		above, s := column[i-1], column[i]
		overlap := max(above.middle+(above.height+s.height)/2+gap-s.middle, 0)
		s.middle, pushed = s.middle+overlap, pushed+overlap
	}
	for _, s := range column {
		s.middle -= pushed / len(column)
	}
}

func path(route []*slot) string {
	const bend = (columnWidth - BoxWidth) / 2
	d := fmt.Sprintf("M%d %d", route[0].x()+BoxWidth, route[0].middle)
	for i, to := range route[1:] {
		from := route[i]
		d += fmt.Sprintf("C%d %d %d %d %d %d", from.x()+BoxWidth+bend, from.middle, to.x()-bend, to.middle, to.x(), to.middle)
		if to.height == 0 {
			d += fmt.Sprintf("h%d", BoxWidth)
		}
	}
	return d
}
