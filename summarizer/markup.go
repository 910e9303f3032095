package summarizer

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// markup is how a page is written: as GitHub's Markdown or for a terminal.
// code, text and verbatim take untrusted text; the others take what those return.
type markup interface {
	code(string) string
	text(string) string
	verbatim(language string, lines []string) string

	trusted(markdown string) string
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

// Code is text as a Markdown code span that nothing can break out of. A pipe is escaped, so that it fits a table's cell too.
func Code(text string) string { return escapePipes(markdown{}.code(text)) }

func escapePipes(cell string) string { return strings.ReplaceAll(cell, "|", `\|`) }

func (markdown) code(text string) string {
	if text = visible(text); strings.TrimSpace(text) == "" {
		text = strconv.Quote(text)
	}
	ticks := strings.Repeat("`", longestRun(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// Fence is text as a Markdown code block that nothing can break out of. It must start on a line of its own.
func Fence(text string) string { return markdown{}.verbatim("", splitText(text)) }

var terminalEscape = regexp.MustCompile("\x1b\\[[0-9;]*m")

// splitText prepares a program's output for verbatim: colours are dropped, and tabs are kept readable.
func splitText(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(terminalEscape.ReplaceAllString(text, ""))
	return strings.Split(strings.Trim(text, "\n"), "\n")
}

func longestRun(text string) int {
	longest, run := 0, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

// visible spells out what would move the cursor, break a line or reorder text: controls, and bidi and other format characters.
func visible(text string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if hidden(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

var (
	plainWord = regexp.MustCompile(`^[("']?~?(?:[\pL\pN,.;?'"%+=/()-]|[\pL\pN]_[\pL\pN])*[:!]?$`)
	autolink  = regexp.MustCompile(`(?i)www\.|gh-\d|^\W*[0-9a-f]{7,40}\W*$`)
)

// isPlain reports whether GitHub shows a word as it is: not as markup, a mention, a reference or an emoji.
func isPlain(word string) bool { return plainWord.MatchString(word) && !autolink.MatchString(word) }

type markdown struct{}

func (markdown) unbroken(words []string) string { return strings.Join(words, "\u00a0") }

// text leaves ordinary words alone, and makes code of the rest.
func (markdown) text(text string) string {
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
		words[i] = markdown{}.code(core) + word[len(core):]
	}
	return strings.Join(words, " ")
}

func (markdown) verbatim(language string, lines []string) string {
	var body strings.Builder
	for _, line := range lines {
		body.WriteString(visible(line) + "\n")
	}
	fence := strings.Repeat("`", max(longestRun(body.String())+1, 3))
	return fence + language + "\n" + body.String() + fence
}

func (markdown) trusted(text string) string  { return text }
func (markdown) bold(words string) string    { return "**" + words + "**" }
func (markdown) heading(words string) string { return "### " + words }
func (markdown) small(words string) string   { return "<sub>" + words + "</sub>" }
func (markdown) list(items []string) string  { return "- " + strings.Join(items, "\n- ") }

func (markdown) link(label, address string) string {
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && u.Scheme != "http" || len(address) > 500 {
		return label
	}
	escaped := strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "|", "%7C", "`", "%60", `\`, "%5C").Replace(address)
	return "[" + label + "](" + visible(escaped) + ")"
}

func (markdown) table(columns []column, rows [][]string) string {
	var titles, rules []string
	for _, c := range columns {
		titles, rules = append(titles, c.title), append(rules, choose(c.numeric, "--:", "---"))
	}
	line := func(cells []string) string {
		text := "|"
		for _, cell := range cells {
			text += " " + escapePipes(cell) + " |"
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
func (markdown) fold(title, body string) string {
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n\n</details>", title, body)
}
