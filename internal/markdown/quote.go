package markdown

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EscapePipes keeps text within one cell of a table.
func EscapePipes(cell string) string { return strings.ReplaceAll(cell, "|", `\|`) }

// Code is text as a Markdown code span that nothing can break out of. In a table it needs EscapePipes too.
func Code(text string) string {
	if text = Visible(text); strings.TrimSpace(text) == "" {
		text = strconv.Quote(text)
	}
	ticks := strings.Repeat("`", longestRun(text)+1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// Fence is text as a Markdown code block that nothing can break out of. It must start on a line of its own.
func Fence(text string) string { return Block("", Lines(text)) }

var terminalEscape = regexp.MustCompile("\x1b\\[[0-9;]*m")

// WithoutColours drops a terminal's escape sequences for colour and weight.
func WithoutColours(text string) string { return terminalEscape.ReplaceAllString(text, "") }

// Lines prepares a program's output for a code block: colours are dropped, and tabs are kept readable.
func Lines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(WithoutColours(text))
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

// Visible spells out control and format characters, which could move the cursor, break a line or reorder text.
func Visible(text string) string {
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

// Block is a fenced code block of these lines.
func Block(language string, lines []string) string {
	var body strings.Builder
	for _, line := range lines {
		body.WriteString(Visible(line) + "\n")
	}
	fence := strings.Repeat("`", max(longestRun(body.String())+1, 3))
	return fence + language + "\n" + body.String() + fence
}
