// Package wording puts what package deploy decides into words: reasons, replies, checks, the audit trail, and the
// gate's part of a report. It decides nothing. Its results are Markdown unless a function says otherwise, and in
// Markdown every name or text from outside is quoted.
package wording

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
)

const (
	// maxListed is how many names a sentence gives before it counts the rest.
	maxListed     = 4
	maxBullets    = 12
	maxErrorBytes = 2000
)

func code(text string) string { return markdown.Code(text) }

func units(n int) string { return english.Plural(n, "unit") }

// person writes a login without mentioning its owner.
func person(login string) string { return code("@" + login) }

func list(names []string) string {
	quoted := strings.Join(each(first(names, maxListed), code), ", ")
	if rest := len(names) - maxListed; rest > 0 {
		return fmt.Sprintf("%s and %d more", quoted, rest)
	}
	return quoted
}

// command writes a comment command that can be copied as it is.
func command(words ...string) string {
	return code(strings.Join(each(words, func(word string) string {
		if strings.Contains(word, " ") {
			return `"` + word + `"`
		}
		return word
	}), " "))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC on 2 Jan") }

func fence(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxErrorBytes {
		text = strings.ToValidUTF8(text[:maxErrorBytes], "") + "\n…"
	}
	return strings.TrimSpace(markdown.Fence(text))
}

func bullets(items []string) string {
	var text strings.Builder
	for _, item := range first(items, maxBullets) {
		text.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
	}
	if rest := len(items) - maxBullets; rest > 0 {
		fmt.Fprintf(&text, "- … and %d more.\n", rest)
	}
	return text.String()
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func first[T any](items []T, n int) []T { return slices.Clip(items[:min(len(items), n)]) }

func each[T any](items []T, word func(T) string) []string {
	var words []string
	for _, item := range items {
		words = append(words, word(item))
	}
	return words
}
