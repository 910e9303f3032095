package diff

import (
	"strings"
	"unicode"
)

const (
	// maxWord is the most bytes that are compared as one piece.
	maxWord = 16
	// minElided is the fewest bytes that are worth leaving out.
	minElided = 20
)

// elide puts a gap in place of each long stretch that two texts share, keeping some context around every difference.
func elide(a, b string, context int, gap func(bytes int) string) (string, string) {
	if a == "" || b == "" {
		return a, b
	}
	old, next := words(a), words(b)
	var before, after, shared strings.Builder
	flush := func(last bool) {
		text := shared.String()
		head, tail := runeStart(text, min(context, len(text))), runeStart(text, max(len(text)-context, 0))
		if before.Len()+after.Len() == 0 {
			head = 0
		}
		if last {
			tail = len(text)
		}
		if tail-head >= minElided {
			text = text[:head] + gap(tail-head) + text[tail:]
		}
		before.WriteString(text)
		after.WriteString(text)
		shared.Reset()
	}
	var from match
	for _, m := range append(common(old, next), match{len(old), len(next)}) {
		if m != from {
			flush(false)
			before.WriteString(strings.Join(old[from.old:m.old], ""))
			after.WriteString(strings.Join(next[from.next:m.next], ""))
		}
		if m.old < len(old) {
			shared.WriteString(old[m.old])
		}
		from = match{m.old + 1, m.next + 1}
	}
	flush(true)
	return before.String(), after.String()
}

// words cuts text after each character that is no letter or digit.
func words(text string) []string {
	var all []string
	start, ended := 0, false
	for i, r := range text {
		if ended || i-start >= maxWord {
			all, start = append(all, text[start:i]), i
		}
		ended = !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	return append(all, text[start:])
}
