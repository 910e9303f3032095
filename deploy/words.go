package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/markdown"
)

// maxListed is how many names a sentence gives before it counts the rest.
const maxListed = 4

var code = markdown.Code

// name writes a login without mentioning its owner.
func name(login string) string { return code("@" + login) }

func codeList(items []string) string {
	var quoted []string
	for _, item := range items[:min(len(items), maxListed)] {
		quoted = append(quoted, code(item))
	}
	if rest := len(items) - len(quoted); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), rest)
	}
	return strings.Join(quoted, ", ")
}

func ids(units []*Unit) []string {
	list := make([]string, len(units))
	for i, unit := range units {
		list[i] = unit.ID()
	}
	return list
}

func unitList(units []*Unit) string { return codeList(ids(units)) }

// command writes a comment command that can be copied as it is.
func command(words ...string) string {
	for i, word := range words {
		if strings.Contains(word, " ") {
			words[i] = `"` + word + `"`
		}
	}
	return code(strings.Join(words, " "))
}

func plural(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, when(n != 1, "s"))
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC on 2 Jan") }

func count[T any](items []T, matches func(T) bool) int {
	n := 0
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func withStatus(units []*Unit, status Status) []*Unit {
	return filter(units, func(u *Unit) bool { return u.Status == status })
}
