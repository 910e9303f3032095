package view

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
)

// maxSearch is the most bytes of a search that count.
const maxSearch = 500

// Query is a page's parameters: q searches, page and line turn, and env, layer and show narrow.
type Query struct{ url.Values }

// Search is what the visitor looks for.
func (q Query) Search() string {
	return strings.ToValidUTF8(diff.Clip(strings.TrimSpace(q.Get("q")), maxSearch), "")
}

// matcher finds the search in a text, in any letter case.
func (q Query) matcher() func(string) bool {
	wanted := strings.ToLower(q.Search())
	return func(text string) bool { return wanted == "" || strings.Contains(strings.ToLower(text), wanted) }
}

// hasWords finds every word of the search in a text, in any order and letter case.
func (q Query) hasWords() func(string) bool {
	words := strings.Fields(strings.ToLower(q.Search()))
	return func(text string) bool {
		text = strings.ToLower(text)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
}

// With is a link to the first page of this query, with one parameter changed or, if empty, removed.
func (q Query) With(name, value string) string {
	values := url.Values{}
	maps.Copy(values, q.Values)
	values.Del("page")
	values.Del("line")
	if values.Set(name, value); value == "" {
		values.Del(name)
	}
	return "?" + values.Encode()
}

func (q Query) choice(label, name, value string) Link {
	return Link{Label: label, Href: q.With(name, value), Current: q.Get(name) == value}
}

func (q Query) allows(name, value string) bool { return q.Get(name) == "" || q.Get(name) == value }

// Pager says which part of a long list is shown.
type Pager struct {
	From, To, Total int
	Links           []Link
}

// paginate returns the page of items that the query asks for, or the nearest. A size of zero is all of them.
func paginate[T any](items []T, size int, q Query) ([]T, Pager) {
	if size == 0 || len(items) <= size {
		return items, Pager{Total: len(items)}
	}
	last := (len(items) + size - 1) / size
	asked, _ := strconv.Atoi(q.Get("page"))
	current := min(max(asked, 1), last)
	pager := Pager{From: (current-1)*size + 1, To: min(current*size, len(items)), Total: len(items)}
	turn := func(label string, to int) Link { return Link{Label: label, Href: q.With("page", strconv.Itoa(to))} }
	if current > 1 {
		pager.Links = append(pager.Links, turn("First", 1), turn("Previous", current-1))
	}
	if current < last {
		pager.Links = append(pager.Links, turn("Next", current+1), turn("Last", last))
	}
	return items[pager.From-1 : pager.To], pager
}
