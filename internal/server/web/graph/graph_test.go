package graph

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestBoxesAreApartAndInsideAndArrowsPointRight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		boxes, cycles := rapid.IntRange(1, 30).Draw(t, "boxes"), rapid.Bool().Draw(t, "cycles")
		var edges []Edge
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, boxes*boxes-1), 0, 80).Draw(t, "edges") {
			if edge := (Edge{n / boxes, n % boxes}); cycles || edge.From > edge.To {
				edges = append(edges, edge)
			}
		}
		drawing := Layout(boxes, edges)
		for i, a := range drawing.Boxes {
			if a.X < 0 || a.Y < 0 || a.X+BoxWidth > drawing.Width || a.Y+BoxHeight > drawing.Height {
				t.Fatalf("%v is outside %d × %d", a, drawing.Width, drawing.Height)
			}
			for _, b := range drawing.Boxes[:i] {
				if a.X == b.X && max(a.Y-b.Y, b.Y-a.Y) < BoxHeight {
					t.Fatalf("%v and %v overlap", a, b)
				}
			}
		}
		for _, edge := range edges {
			if !cycles && drawing.Boxes[edge.From].X >= drawing.Boxes[edge.To].X {
				t.Fatalf("%v does not point right", edge)
			}
		}
	})
}

// BenchmarkLayout draws layers that each read three others, with none alike.
func BenchmarkLayout(b *testing.B) {
	for _, boxes := range []int{700, 7000} {
		var edges []Edge
		for box := 1; box < boxes; box++ {
			edges = append(edges, Edge{box / 2, box}, Edge{box / 7, box}, Edge{0, box})
		}
		b.Run(fmt.Sprint(boxes), func(b *testing.B) {
			for b.Loop() {
				Layout(boxes, edges)
			}
		})
	}
}
