// Package listing writes what the planner found, for people and for other programs.
package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/planner"
)

const noLayers = "No layers found. A layer is a directory with a backend or cloud block; " +
	"name any other under `layers` in terrace.yaml.\n"

// Table shows layers against environments, then what is wrong with any of them.
func Table(repo *planner.Repo) string {
	var out strings.Builder
	if len(repo.Units) == 0 {
		out.WriteString(noLayers)
	} else {
		writeGrid(&out, repo)
	}
	writeProblems(&out, repo.Units)
	for _, cycle := range repo.Cycles {
		fmt.Fprintf(&out, "\nThese units read each other, so they have no order: %s\n", strings.Join(cycle, ", "))
	}
	for _, warning := range repo.Warnings {
		fmt.Fprintf(&out, "\nWarning: %s\n", warning)
	}
	return printable(out.String())
}

// printable replaces control characters, so that a name in the repository cannot control the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return '?'
		}
		return r
	}, text)
}

// byLayer groups units, which are sorted by layer.
func byLayer(units []planner.Unit) (layers [][]planner.Unit) {
	for i, unit := range units {
		if i == 0 || unit.Layer != units[i-1].Layer {
			layers = append(layers, nil)
		}
		layers[len(layers)-1] = append(layers[len(layers)-1], unit)
	}
	return layers
}

func writeGrid(out *strings.Builder, repo *planner.Repo) {
	columns := repo.Environments
	if slices.ContainsFunc(repo.Units, func(u planner.Unit) bool { return u.Environment == planner.Shared }) {
		columns = append([]string{planner.Shared}, columns...)
	}
	grid, layers := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), byLayer(repo.Units)
	fmt.Fprintf(grid, "LAYER\t%s\tDIRECTORY\n", strings.Join(columns, "\t"))
	for _, units := range layers {
		row := []string{units[0].Layer}
		for _, environment := range columns {
			row = append(row, cell(units, environment))
		}
		fmt.Fprintf(grid, "%s\t%s\n", strings.Join(row, "\t"), directories(units))
	}
	grid.Flush()
	fmt.Fprintf(out, "\n%s in %s.\n", english.Plural(len(repo.Units), "unit"), english.Plural(len(layers), "layer"))
	writeGivenVariables(out, repo.Units)
}

func cell(units []planner.Unit, environment string) string {
	var entries []string
	for _, unit := range units {
		if unit.Environment != environment {
			continue
		}
		entry := unit.ID[strings.LastIndex(unit.ID, "@")+1:]
		if entry == environment {
			entry = ""
		}
		switch {
		case unit.Dormant:
			entry += " (not deployed)"
		case unit.Problem != "":
			entry += " (problem)"
		case unit.LocalState:
			entry += " (local state)"
		}
		entries = append(entries, cmp.Or(strings.TrimSpace(entry), "✓"))
	}
	if len(entries) > 4 {
		return english.Plural(len(entries), "unit")
	}
	return cmp.Or(strings.Join(entries, ", "), "·")
}

// directories shows a layer's directories as one path, with * where they differ.
func directories(units []planner.Unit) string {
	segments := strings.Split(units[0].Dir, "/")
	for _, unit := range units {
		others := strings.Split(unit.Dir, "/")
		if len(others) != len(segments) {
			return units[0].Dir + ", …"
		}
		for i := range segments {
			if segments[i] != others[i] {
				segments[i] = "*"
			}
		}
	}
	return strings.Join(segments, "/")
}

// writeGivenVariables shows where the label is passed as a variable, since no file says so.
func writeGivenVariables(out *strings.Builder, units []planner.Unit) {
	layers := map[string][]string{}
	var names []string
	for _, unit := range units {
		for name, value := range unit.Vars {
			if value == unit.Label {
				names, layers[name] = append(names, name), append(layers[name], unit.Layer)
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		fmt.Fprintf(out, "The variable %s is set to the environment's name in %s.\n", name,
			some(slices.Compact(layers[name])))
	}
}

// writeProblems tells each cause once, with the units that have it.
func writeProblems(out *strings.Builder, units []planner.Unit) {
	ids := map[string][]string{}
	var problems []string
	lacksSettings := false
	for _, unit := range units {
		if unit.Dormant {
			continue
		}
		for _, cause := range unit.Causes() {
			if ids[cause] = append(ids[cause], unit.ID); len(ids[cause]) == 1 {
				problems = append(problems, cause)
			}
		}
		lacksSettings = lacksSettings || strings.Contains(unit.Problem, "\nlayers:\n")
	}
	slices.SortStableFunc(problems, func(a, b string) int { return len(ids[b]) - len(ids[a]) })
	const shown = 20
	for _, problem := range problems[:min(len(problems), shown)] {
		fmt.Fprintf(out, "\n%s cannot be planned:\n  %s\n", some(ids[problem]), strings.ReplaceAll(problem, "\n", "\n  "))
	}
	if more := len(problems) - shown; more > 0 {
		fmt.Fprintf(out, "\n--json has the other %s.\n", english.Plural(more, "problem"))
	}
	if lacksSettings {
		out.WriteString("\n`terrace init --print` proposes values from the repository's pipelines.\n")
	}
}

func some(names []string) string {
	if more := len(names) - 5; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:5], ", "), more)
	}
	return strings.Join(names, ", ")
}

// Changes lists affected units with their reasons.
func Changes(changes []planner.Change) string {
	if len(changes) == 0 {
		return "No unit is affected.\n"
	}
	var out strings.Builder
	grid, units := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0), make([]planner.Unit, 0, len(changes))
	for _, change := range changes {
		var reasons []string
		for _, reason := range change.Reasons {
			if len(reason.Via) > 0 {
				reason.File += " (via " + strings.Join(reason.Via, " → ") + ")"
			}
			reasons = append(reasons, reason.File)
		}
		id := change.Unit.ID
		switch {
		case change.Added:
			id += " (new)"
		case change.Removed:
			id += " (removed)"
		case change.Former != nil && change.Former.Dir != change.Unit.Dir:
			id += " (moved from " + change.Former.Dir + ")"
		}
		fmt.Fprintf(grid, "%s\t%s\n", id, some(reasons))
		units = append(units, change.Unit)
	}
	grid.Flush()
	fmt.Fprintf(&out, "\n%s affected.\n", english.Plural(len(changes), "unit"))
	writeProblems(&out, units)
	return printable(out.String())
}

// Affected is the JSON form of a list of changes.
type Affected struct {
	Units []AffectedUnit `json:"units"`
}

// An AffectedUnit is a unit's own fields beside those of its change.
type AffectedUnit struct {
	planner.Unit
	Added   bool             `json:"added,omitempty"`
	Removed bool             `json:"removed,omitempty"`
	Reasons []planner.Reason `json:"reasons"`
}

// ChangesJSON prepares changes for encoding.
func ChangesJSON(changes []planner.Change) Affected {
	units := make([]AffectedUnit, len(changes))
	for i, change := range changes {
		units[i] = AffectedUnit{change.Unit, change.Added, change.Removed, change.Reasons}
	}
	return Affected{units}
}
