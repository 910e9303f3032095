package markdown

import (
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/ast"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// lineWidth is where prose wraps. Tables and code do not.
const lineWidth = 100

// Terminal lays Markdown out as text, with aligned tables and no markup.
func Terminal(markdown string, colour bool) string {
	t := terminal{[]byte(markdown), colour}
	return t.blocks(converter.Parser().Parse(text.NewReader(t.source)), "\n\n")
}

type terminal struct {
	source []byte
	colour bool
}

var (
	lineColours = map[string]string{"add": "32", "del": "31", "mod": "33", "note": "90"}
)

func (t terminal) paint(on, off, words string) string {
	if !t.colour || on == "" {
		return words
	}
	return "\x1b[" + on + "m" + words + "\x1b[" + off + "m"
}

func (t terminal) bold(words string) string { return t.paint("1", "22", words) }

func (t terminal) blocks(parent ast.Node, between string) string {
	var blocks []string
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if block := t.block(node); block != "" {
			blocks = append(blocks, block)
		}
	}
	return strings.Join(blocks, between)
}

func (t terminal) block(node ast.Node) string {
	switch node.(type) {
	case *ast.Heading:
		return t.bold(t.inline(node))
	case *ast.List:
		return t.blocks(node, "\n")
	case *ast.ListItem:
		return "• " + strings.ReplaceAll(t.blocks(node, "\n"), "\n", "\n  ")
	case *ast.Blockquote:
		return t.blocks(node, "\n\n")
	case *tables.Table:
		return t.table(node)
	case *ast.FencedCodeBlock:
		lines := strings.Split(strings.TrimRight(string(node.Lines().Value(t.source)), "\n"), "\n")
		for i, line := range lines {
			if isDiff(node, t.source) {
				line = t.paint(lineColours[LineClass(line)], "39", line)
			}
			lines[i] = "  " + line
		}
		return strings.Join(lines, "\n")
	case *ast.HTMLBlock:
		if title := foldStart.FindStringSubmatch(blockText(node, t.source)); title != nil {
			return t.bold("▾ " + title[1])
		}
		return ""
	}
	return wrap(t.inline(node))
}

func (t terminal) inline(parent ast.Node) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			if node.IsRaw() {
				out.Write(node.Value(t.source))
			} else {
				out.Write(util.UnescapePunctuations(node.Value(t.source)))
			}
			if node.SoftLineBreak() || node.HardLineBreak() {
				out.WriteByte(' ')
			}
		case *ast.CodeSpan:
			out.WriteString(t.paint("36", "39", t.inline(node)))
		case *ast.Emphasis:
			out.WriteString(t.bold(t.inline(node)))
		default:
			out.WriteString(t.inline(node))
		}
	}
	return out.String()
}

func (t terminal) table(table ast.Node) string {
	alignments := table.(*tables.Table).Alignments
	widths := make([]int, len(alignments))
	var rows [][]string
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			words := t.inline(cell)
			widths[len(cells)] = max(widths[len(cells)], width(words))
			cells = append(cells, words)
		}
		rows = append(rows, cells)
	}
	lines := make([]string, len(rows))
	for n, cells := range rows {
		for i, cell := range cells {
			if padding := strings.Repeat(" ", widths[i]-width(cell)); alignments[i] == tables.AlignRight {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		lines[n] = strings.TrimRight(strings.Join(cells, "  "), " ")
	}
	lines[0] = t.bold(lines[0])
	return strings.Join(lines, "\n")
}

func width(words string) int { return uniseg.StringWidth(WithoutColours(words)) }

func wrap(words string) string {
	lines := []string{""}
	for word := range strings.SplitSeq(words, " ") {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case width(*last)+1+width(word) > lineWidth:
			lines = append(lines, word)
		default:
			*last += " " + word
		}
	}
	return strings.Join(lines, "\n")
}
