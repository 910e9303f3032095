package view

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer"
)

const linesPerPage = 1000

// Diff is a page of the lines that a search found in some units' plans.
type Diff struct {
	Query    Query
	Filters  []Link
	Sections []Section
	Matches  int
	Pager    Pager
}

// Section is one unit's lines, resource by resource.
type Section struct {
	Unit      *Unit
	Resources [][]Line
	Alone     bool // on its page, so that its line numbers can be anchors
}

// Line is a line of a diff. One that a search found links to its place in the whole.
type Line struct {
	Number      int
	Class, Href string
	Parts       []Part
}

// Part is a stretch of a line.
type Part struct {
	Text  string
	Match bool
}

// place is a line, with the heading of its resource.
type place struct {
	unit          *Unit
	heading, line int
}

// Diffs searches the plans of all units, or of one layer or environment.
func (r *Report) Diffs(q Query) Diff {
	var units []*Unit
	for _, unit := range r.units {
		if q.allows("env", unit.Environment) && q.allows("layer", unit.Layer) {
			units = append(units, unit)
		}
	}
	found := search(units, q, linesPerPage)
	found.Filters = r.environmentFilters(q)
	return found
}

// Search searches the unit's own plan.
func (u *Unit) Search(q Query) Diff {
	found := search([]*Unit{u}, q, linesPerPage)
	for i := range found.Sections {
		found.Sections[i].Alone = true
	}
	return found
}

// Whole is the unit's plan on one page.
func (u *Unit) Whole() []Section { return search([]*Unit{u}, Query{}, 0).Sections }

// search keeps the matching lines, each under its resource's heading. If a heading matches, it keeps all its lines.
func search(units []*Unit, q Query, pageSize int) Diff {
	result, matches := Diff{Query: q}, q.matcher()
	var places []place
	for _, unit := range units {
		heading, whole := 0, false
		for i, text := range unit.Lines() {
			match := matches(text)
			if isHeading(text) {
				heading, whole = i, match
			}
			if match {
				result.Matches++
			}
			if match || whole {
				places = append(places, place{unit, heading, i})
			}
		}
	}
	places, result.Pager = paginate(places, pageSize, q)
	var pattern *regexp.Regexp
	if q.Search() != "" {
		pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(q.Search()))
	}
	var previous place
	for _, at := range places {
		if at.unit != previous.unit {
			result.Sections = append(result.Sections, Section{Unit: at.unit})
		}
		section := &result.Sections[len(result.Sections)-1]
		if at.unit != previous.unit || at.heading != previous.heading {
			section.Resources = append(section.Resources, []Line{at.unit.line(at.heading, pattern)})
		}
		if resource := &section.Resources[len(section.Resources)-1]; at.line != at.heading {
			*resource = append(*resource, at.unit.line(at.line, pattern))
		}
		previous = at
	}
	return result
}

// isHeading tells a resource's address from its attributes, which are indented after their sign.
func isHeading(line string) bool { return len(line) > 2 && line[2] != ' ' }

func riskyAddresses(plan *summarizer.Plan) map[string]bool {
	if plan == nil {
		return nil
	}
	risky := map[string]bool{}
	for i := range plan.Changes {
		if change := &plan.Changes[i]; len(change.Risks) > 0 {
			risky[change.Address] = true
		}
	}
	return risky
}

func (u *Unit) line(i int, pattern *regexp.Regexp) Line {
	text := u.Lines()[i]
	line := Line{Number: i + 1, Class: markdown.LineClass(text)}
	if address, _, _ := strings.Cut(text[2:], "  ("); u.risky[address] {
		line.Class = string(Risky)
	}
	if pattern == nil {
		line.Parts = []Part{{Text: text}}
		return line
	}
	line.Href = fmt.Sprintf("%s&page=%d#L%d", u.Href, i/linesPerPage+1, i+1)
	end := 0
	for _, match := range pattern.FindAllStringIndex(text, -1) {
		line.Parts, end = append(line.Parts, Part{Text: text[end:match[0]]}, Part{text[match[0]:match[1]], true}), match[1]
	}
	line.Parts = append(line.Parts, Part{Text: text[end:]})
	return line
}
