// Package view turns a report into HTML: the server's pages, and the same report as one file. It reads nothing itself.
package view

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/markdown"
)

//go:embed templates style.css script.js
var files embed.FS

// The style and the script are inside every page, so that a page needs nothing else and can be saved as it is.
var style, script = embedded("style.css"), embedded("script.js")

// policy allows those two, by their hashes, and nothing from anywhere else.
var policy = "default-src 'none'; base-uri 'none'; img-src data:; style-src " + hashOf(style) + "; script-src " +
	hashOf(script)

// embedded drops the carriage returns of a Windows checkout, as a browser does before it hashes.
func embedded(name string) string {
	data, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var shared = template.Must(template.New("frame.html").Funcs(template.FuncMap{
	"style":    func() template.CSS { return template.CSS(style) },
	"script":   func() template.JS { return template.JS(script) },
	"policy":   func() string { return policy },
	"markdown": markdown.HTML,
	"inline":   markdown.Inline,
	"number":   english.Number,
	"plural":   english.Plural,
	"short":    short,
}).ParseFS(files, "templates/frame.html", "templates/parts.html"))

// Link is a label and where it leads.
type Link struct {
	Label, Href string
	Current     bool
}

// Frame is what surrounds a page's own content.
type Frame struct {
	Title   string
	Home    string // ends in a slash; empty in a file
	Crumbs  []Link
	Visitor string        // who is signed in
	Refresh time.Duration // how often the page's regions are fetched again; zero for never
}

// A Page shows a T inside the frame.
type Page[T any] struct{ template *template.Template }

// NewPage parses a template that defines "main". It may use the shared parts, and panics on a mistake.
func NewPage[T any](text string) Page[T] {
	return Page[T]{template.Must(template.Must(shared.Clone()).Parse(text))}
}

func page[T any](name string) Page[T] { return NewPage[T](embedded("templates/" + name + ".html")) }

func (p Page[T]) render(frame Frame, body T) ([]byte, error) {
	var out bytes.Buffer
	err := p.template.Execute(&out, struct {
		Frame
		Body T
	}{frame, body})
	return out.Bytes(), err
}

// Serve answers with the page, or with nothing if it cannot be rendered.
func (p Page[T]) Serve(w http.ResponseWriter, status int, frame Frame, body T) error {
	html, err := p.render(frame, body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(html) // the visitor has left
	return nil
}

// Guard gives every answer the headers that keep it private and inert, and refuses other sites' forms.
// A form's answer may redirect only to this site and to formOrigins.
func Guard(next http.Handler, formOrigins ...string) http.Handler {
	formActions := strings.Join(append(formOrigins, "'self'"), " ")
	full := policy + "; connect-src 'self'; frame-ancestors 'none'; form-action " + formActions
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", full)
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

func short(commit string) string { return commit[:min(len(commit), 7)] }
