package view

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/plan"
)

const (
	linesPerPage  = 1000
	maxUnsearched = 20
)

// Diff is a page of the lines that a search found in some units' plans.
type Diff struct {
	Query      Query
	Filters    []Link
	Sections   []Section
	Matches    int
	Unsearched Names // the units whose plans are missing or cut short, and why
	LineGone   bool  // the query names a line that the plan no longer has
	Pager      Pager
}

// Section is one unit's lines, resource by resource.
type Section struct {
	Unit      *Unit
	Resources [][]Line
	Alone     bool // on its page, so that its lines can be anchors
}

// Line is a line of a diff. It links to its place in the whole.
type Line struct {
	Number      int
	Class, Href string
	Anchor      string
	Found       bool // a search matches it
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

// Search searches the unit's own plan, or turns to the page that has the line asked for.
func (u *Unit) Search(q Query) Diff {
	line := slices.Index(u.anchors(), q.Get("line"))
	gone := line < 0 && q.Has("line")
	if line >= 0 {
		q = Query{url.Values{"id": q.Values["id"], "page": {strconv.Itoa(line/linesPerPage + 1)}}}
	}
	found := search([]*Unit{u}, q, linesPerPage)
	found.LineGone = gone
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
	var unsearched []string
	for _, unit := range units {
		if why := unit.gap(); why != "" {
			unsearched = append(unsearched, unit.ID+" ("+why+")")
		}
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
	result.Unsearched = firstNames(unsearched, maxUnsearched)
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

// gap says why some of a unit's changes cannot be shown or searched, if that is so.
func (u *Unit) gap() string {
	switch {
	case u.Plan == nil && u.Status == summarizer.Planned:
		return "no plan is kept"
	case u.Plan == nil, u.Plan.Errored, u.Status == summarizer.Planning:
		return u.State()
	case u.Plan.Unmasked:
		return "values hidden"
	case slices.ContainsFunc(u.Plan.Changes, func(c plan.Change) bool { return c.Omitted > 0 }):
		return "more lines than are kept"
	}
	return ""
}

// lineAnchors names each line by its resource and text, so that a link finds it wherever a push moves it.
func (u *Unit) lineAnchors() []string {
	anchors, seen, address := make([]string, len(u.Lines())), map[string]int{}, ""
	for i, text := range u.Lines() {
		if isHeading(text) {
			address = addressIn(text)
		}
		content := address + "\n" + text
		seen[content]++
		sum := sha256.Sum256(fmt.Append(nil, content, "\n", seen[content]))
		anchors[i] = fmt.Sprintf("L%x", sum[:6])
	}
	return anchors
}

func addressIn(heading string) string {
	address, _, _ := strings.Cut(heading[2:], "  (")
	return address
}

// isHeading tells a resource's address from its attributes, which are indented after their sign.
func isHeading(line string) bool { return len(line) > 2 && line[2] != ' ' }

func riskyAddresses(p *summarizer.Plan) map[string]bool {
	if p == nil {
		return nil
	}
	risky := map[string]bool{}
	for i := range p.Changes {
		if change := &p.Changes[i]; len(change.Risks) > 0 {
			risky[change.Address] = true
		}
	}
	return risky
}

func (u *Unit) line(i int, pattern *regexp.Regexp) Line {
	text := u.Lines()[i]
	line := Line{Number: i + 1, Class: markdown.LineClass(text)}
	if u.risky[addressIn(text)] {
		line.Class = string(Risky)
	}
	if u.report.base != "" {
		line.Anchor = u.anchors()[i]
		line.Href = u.Href + "&line=" + line.Anchor + "#" + line.Anchor
	}
	if pattern == nil {
		line.Parts = []Part{{Text: text}}
		return line
	}
	end := 0
	for _, match := range pattern.FindAllStringIndex(text, -1) {
		line.Parts, end = append(line.Parts, Part{Text: text[end:match[0]]}, Part{text[match[0]:match[1]], true}), match[1]
	}
	line.Parts, line.Found = append(line.Parts, Part{Text: text[end:]}), end > 0
	return line
}
