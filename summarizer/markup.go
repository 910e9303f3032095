package summarizer

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/terrace/terrace/internal/markdown"
)

// markup is how a page is written: as GitHub's Markdown or for a terminal.
// code, text and verbatim take untrusted text; the others take what those return.
type markup interface {
	code(string) string
	text(string) string
	verbatim(language string, lines []string) string

	trusted(text string) string
	bold(string) string
	link(label, address string) string
	heading(string) string
	list(items []string) string
	table(columns []column, rows [][]string) string
	fold(title, body string) string
	small(string) string
	unbroken(words []string) string
}

type column struct {
	title   string
	numeric bool
}

var (
	plainWord = regexp.MustCompile(`^[("']?~?(?:[\pL\pN,.;?'"%+=/()-]|[\pL\pN]_[\pL\pN])*[:!]?$`)
	autolink  = regexp.MustCompile(`(?i)www\.|gh-\d|^\W*[0-9a-f]{7,40}\W*$`)
)

// isPlain reports whether GitHub shows a word as it is: not as markup, a mention, a reference or an emoji.
func isPlain(word string) bool { return plainWord.MatchString(word) && !autolink.MatchString(word) }

// gfm writes GitHub Flavored Markdown.
type gfm struct{}

func (gfm) unbroken(words []string) string { return strings.Join(words, "\u00a0") }

// text leaves ordinary words alone, and makes code of the rest.
func (gfm) text(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if isPlain(word) {
			words[i] = strings.ReplaceAll(word, "~", `\~`)
			continue
		}
		core := strings.TrimRight(word, ",.;:")
		if core == "" {
			core = word
		}
		words[i] = gfm{}.code(core) + word[len(core):]
	}
	return strings.Join(words, " ")
}

func (gfm) code(text string) string { return markdown.Code(text) }

func (gfm) verbatim(language string, lines []string) string { return markdown.Block(language, lines) }

func (gfm) trusted(text string) string  { return text }
func (gfm) bold(words string) string    { return "**" + words + "**" }
func (gfm) heading(words string) string { return "### " + words }
func (gfm) small(words string) string   { return "<sub>" + words + "</sub>" }
func (gfm) list(items []string) string  { return "- " + strings.Join(items, "\n- ") }

var addressEscaper = strings.NewReplacer(
	" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "|", "%7C", "`", "%60", `\`, "%5C",
)

func (gfm) link(label, address string) string {
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && u.Scheme != "http" || len(address) > 500 {
		return label
	}
	escaped := addressEscaper.Replace(address)
	return "[" + label + "](" + markdown.Visible(escaped) + ")"
}

func (gfm) table(columns []column, rows [][]string) string {
	var titles, rules []string
	for _, c := range columns {
		titles, rules = append(titles, c.title), append(rules, choose(c.numeric, "--:", "---"))
	}
	line := func(cells []string) string {
		text := "|"
		for _, cell := range cells {
			text += " " + markdown.EscapePipes(cell) + " |"
		}
		return text
	}
	lines := []string{line(titles), "|" + strings.Join(rules, "|") + "|"}
	for _, row := range rows {
		lines = append(lines, line(row))
	}
	return strings.Join(lines, "\n")
}

// fold takes a title of Terrace's own words, since Markdown does not work inside <summary>.
func (gfm) fold(title, body string) string {
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n\n</details>", title, body)
}
