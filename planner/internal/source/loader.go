package source

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/tree"
)

const (
	cacheBytes = 64 << 20 // of source; about three repositories of 1,500 roots
	entryBytes = 512      // what even an empty file costs
)

// A Cache keeps parsed files by their content. It is safe for concurrent use.
type Cache struct {
	mutex   sync.Mutex
	entries *simplelru.LRU[cacheKey, cacheEntry]
	bytes   int
}

type cacheKey struct{ id, as string }

type cacheEntry struct {
	parsed any
	bytes  int
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	c := &Cache{}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, entry cacheEntry) { c.bytes -= entry.bytes })
	return c
}

func (c *Cache) get(key cacheKey) (any, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry, ok := c.entries.Get(key)
	return entry.parsed, ok
}

func (c *Cache) add(key cacheKey, entry cacheEntry) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry)
	for c.bytes += entry.bytes; c.bytes > cacheBytes; {
		c.entries.RemoveOldest()
	}
}

// A Loader reads one tree through a cache. It is safe for concurrent use.
type Loader struct {
	Tree    *tree.Tree
	cache   *Cache
	modules sync.Map // moduleKey → *Module

	failure     error
	failureOnce sync.Once
}

// NewLoader returns a loader for a tree.
func NewLoader(t *tree.Tree, cache *Cache) *Loader { return &Loader{Tree: t, cache: cache} }

// load parses the file that name leads to, unless the cache holds its content parsed in that way.
func load[T any](l *Loader, name, as string, parse func([]byte) T) (parsed T, fault *Fault) {
	target, err := l.Tree.Resolve(name)
	if err == nil && target.Kind != tree.File {
		err = fs.ErrNotExist
	}
	if err != nil {
		return parsed, describe(err, target)
	}
	id, known := l.Tree.KnownID(target.Path)
	if cached, ok := l.cache.get(cacheKey{id, as}); known && ok {
		return cached.(T), nil
	}
	data, err := l.Tree.Read(target.Path)
	if err != nil {
		l.Fail(target.Path, err)
		return parsed, describe(err, target)
	}
	if !known {
		id = l.Tree.Identify(target.Path, data)
		if cached, ok := l.cache.get(cacheKey{id, as}); ok {
			return cached.(T), nil
		}
	}
	parsed = parse(data)
	l.cache.add(cacheKey{id, as}, cacheEntry{parsed, len(data) + entryBytes})
	return parsed, nil
}

// Fail notes an error from the file system, unless it is the fault of the one file.
// Otherwise a tree that can no longer be read would look like one with broken files.
func (l *Loader) Fail(name string, err error) {
	ofTheFile := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, tree.ErrTooLarge)
	if !ofTheFile && l.Tree.Check(name) == nil {
		l.failureOnce.Do(func() { l.failure = err })
	}
}

// Err returns the first failure, once all loading is done.
func (l *Loader) Err() error { return l.failure }

func describe(err error, target tree.Target) *Fault {
	switch {
	case errors.Is(err, tree.ErrOutside), errors.Is(err, tree.ErrLoop):
		return &Fault{Message: err.Error() + "; point it at a file in the repository"}
	case errors.Is(err, fs.ErrNotExist) && len(target.Links) > 0:
		return &Fault{Message: "is a link to " + target.Path + ", which is not in the repository; " +
			"commit that file or remove the link"}
	case errors.Is(err, fs.ErrNotExist):
		return &Fault{Message: "is not in the repository"}
	}
	return &Fault{Message: "cannot be read: " + err.Error(), OverLimit: errors.Is(err, tree.ErrTooLarge)}
}

func syntaxOf(name, kind string) string {
	if tfconfig.IsJSON(name) {
		return kind + ".json"
	}
	return kind
}

// File returns a configuration file.
func (l *Loader) File(name string) *File {
	parse := func(data []byte) *File { return ParseFile(data, tfconfig.IsJSON(name)) }
	file, fault := load(l, name, syntaxOf(name, "tf"), parse)
	if fault != nil {
		return &File{Fault: fault}
	}
	return file
}

// Settings returns a var file or backend file.
func (l *Loader) Settings(name string) *Settings {
	parse := func(data []byte) *Settings { return ParseSettings(data, tfconfig.IsJSON(name)) }
	settings, fault := load(l, name, syntaxOf(name, "tfvars"), parse)
	if fault != nil {
		return &Settings{Fault: fault}
	}
	return settings
}

// Lock returns a lock file, which is empty if there is none.
func (l *Loader) Lock(name string) *Lock {
	lock, fault := load(l, name, "lock", parseLock)
	if fault != nil {
		return &Lock{}
	}
	return lock
}

// Document returns a whole file.
func (l *Loader) Document(name string) *Document {
	parse := func(data []byte) *Document { return parseDocument(data, tfconfig.IsJSON(name)) }
	document, fault := load(l, name, syntaxOf(name, "hcl"), parse)
	if fault != nil {
		document = parseDocument(nil, false)
		document.Fault = fault
	}
	return document
}

const maxText = 1 << 20

// Text returns a file's content, if it is there and is text of a modest size.
func (l *Loader) Text(name string) (string, bool) {
	text, ok := l.Content(name).(eval.Text)
	if !ok || !eval.Exact(string(text)) {
		return "", false
	}
	return string(text), true
}

// Content returns a file's text. That is Unknown for a file that is missing or binary, and Overflow for a large one.
func (l *Loader) Content(name string) eval.Value {
	content, fault := load(l, name, "text", func(data []byte) eval.Value {
		switch {
		case bytes.IndexByte(data, 0) >= 0:
			return eval.Unknown
		case len(data) > maxText:
			return eval.Overflow
		}
		return eval.Text(data)
	})
	switch {
	case fault == nil:
		return content
	case fault.OverLimit:
		return eval.Overflow
	}
	return eval.Unknown
}

// fileCall finds templates that may read files. Only those are parsed, since the parser is slow on long texts.
var fileCall = regexp.MustCompile(`[$%]\{[^}]*\b(templatefile|file\w*)\(`)

// A Template is what discovery needs of a file given to templatefile.
type Template struct {
	Expr      Expr // nil unless it reads files itself
	OverLimit bool // it may read files, but cannot be parsed
}

// Template returns a template file.
func (l *Loader) Template(name string) Template {
	template, fault := load(l, name, "template", func(data []byte) Template {
		if !bytes.Contains(data, []byte("file")) || !fileCall.Match(data) {
			return Template{}
		}
		if expr := ParseTemplate(data); expr != nil && new(References).Scan(expr).readsFile {
			return Template{Expr: expr}
		}
		return Template{OverLimit: precheckTemplate(data) != nil}
	})
	template.OverLimit = template.OverLimit || fault != nil && fault.OverLimit
	return template
}

// Environments returns the names under the key environments of a JSON or YAML file: a list of names or of objects with
// a name, or the keys of a map. It returns none if any is not a usable name.
func (l *Loader) Environments(file string) (names []string) {
	text, _ := l.Text(file)
	document := eval.Call("yamldecode", eval.Text(strings.TrimPrefix(text, tfconfig.ByteOrderMark)))
	list, ok := eval.Attr(document, "environments").(*eval.Collection)
	if !ok {
		return nil
	}
	for i, item := range list.Items {
		name := eval.String(item) + eval.String(eval.Attr(item, "name"))
		if list.Map {
			name = list.Keys[i]
		}
		if !config.IsEnvironmentName(name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}
