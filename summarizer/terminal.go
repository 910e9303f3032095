package summarizer

import (
	"regexp"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/terrace/terrace/internal/markdown"
)

// terminal writes a page as text, in colour or not.
type terminal struct{ colour bool }

func (t terminal) paint(code, reset, words string) string {
	if !t.colour {
		return words
	}
	return "\x1b[" + code + "m" + words + "\x1b[" + reset + "m"
}

func (t terminal) code(text string) string     { return t.paint("36", "39", markdown.Visible(text)) }
func (t terminal) text(text string) string     { return markdown.Visible(oneLine(text)) }
func (t terminal) bold(words string) string    { return t.paint("1", "22", words) }
func (t terminal) small(words string) string   { return t.paint("2", "22", words) }
func (t terminal) heading(words string) string { return t.bold(words) }
func (t terminal) list(items []string) string  { return "  " + strings.Join(items, "\n  ") }

func (t terminal) unbroken(words []string) string { return strings.Join(words, " ") }
func (t terminal) link(label, address string) string {
	return label + " (" + markdown.Visible(address) + ")"
}
func (t terminal) fold(title, body string) string { return t.bold(title) + "\n" + body }

var markdownLink = regexp.MustCompile(`\[([^\]]*)\]\((http[^)]*)\)`)

func (t terminal) trusted(text string) string {
	lines := markdown.Lines(markdownLink.ReplaceAllString(strings.ReplaceAll(text, "**", ""), "$1 ($2)"))
	for i, line := range lines {
		lines[i] = markdown.Visible(line)
	}
	return strings.Join(lines, "\n")
}

var diffColours = map[byte]string{'+': "32", '-': "31", '!': "33", '#': "90"}

func (t terminal) verbatim(language string, lines []string) string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		shown[i] = markdown.Visible(line)
		if language == "diff" && line != "" && diffColours[line[0]] != "" {
			shown[i] = t.paint(diffColours[line[0]], "39", shown[i])
		}
		shown[i] = strings.TrimRight("  "+shown[i], " ")
	}
	return strings.Join(shown, "\n")
}

func (t terminal) table(columns []column, rows [][]string) string {
	width := func(cell string) int { return uniseg.StringWidth(markdown.WithoutColours(cell)) }
	titles := make([]string, len(columns))
	for i, c := range columns {
		titles[i] = t.bold(c.title)
	}
	rows = append([][]string{titles}, rows...)
	widths := make([]int, len(columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		for i, cell := range row {
			if padding := strings.Repeat(" ", widths[i]-width(cell)); columns[i].numeric {
				lines[n] += "  " + padding + cell
			} else {
				lines[n] += "  " + cell + padding
			}
		}
		lines[n] = strings.TrimRight(lines[n], " ")
	}
	return strings.Join(lines, "\n")
}
