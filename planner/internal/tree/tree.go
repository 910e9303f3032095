// Package tree is a repository's files as discovery needs them: listed once, with symbolic links made visible.
package tree

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// maxRead is the size of the largest file that is read into memory. Larger ones are only hashed.
const maxRead = 16 << 20

const maxLinks = 40

// Why a path cannot be followed or read.
var (
	ErrOutside  = errors.New("leads out of the repository")
	ErrLoop     = errors.New("is a loop of symbolic links")
	ErrTooLarge = fmt.Errorf("it is larger than %d MB; split it", maxRead>>20)
)

// Kind says what is at a path.
type Kind int

// The kinds. Link and Submodule are only seen in a listing: Resolve passes through them, and notes that it did.
const (
	Missing Kind = iota
	File
	Dir
	Link
	Submodule
)

// An Entry is a name in a directory.
type Entry struct {
	Name string
	Kind Kind
}

// A Tree is safe for concurrent use if its file system is.
type Tree struct {
	fsys     fs.FS
	listings sync.Map          // directory → []Entry
	ids      sync.Map          // file → string
	copies   map[string]string // the directory that each copy is made from
	made     map[string]bool   // the copies, and the directories on the way to them
}

// New wraps a file system, which should be an [fs.ReadLinkFS] if it has links.
func New(fsys fs.FS) *Tree {
	return &Tree{fsys: fsys, copies: map[string]string{}, made: map[string]bool{}}
}

// StackDir is where Terragrunt generates the units of a stack.
const StackDir = ".terragrunt-stack"

// generated directories are made by tools, and are no part of a commit.
var generated = []string{".git", ".terraform", ".terragrunt-cache", StackDir}

// List returns the entries of a real directory, sorted by name.
func (t *Tree) List(dir string) ([]Entry, error) {
	if listing, ok := t.listings.Load(dir); ok {
		return listing.([]Entry), nil
	}
	if slices.Contains(Segments(dir), StackDir) {
		return nil, fs.ErrNotExist // what an earlier run left on disk
	}
	found, err := fs.ReadDir(t.fsys, dir)
	if err != nil {
		return nil, err
	}
	listing := make([]Entry, 0, len(found))
	for _, entry := range found {
		switch name := entry.Name(); {
		case slices.Contains(generated, name):
		case entry.IsDir():
			listing = append(listing, Entry{name, Dir})
		case entry.Type()&fs.ModeSymlink != 0:
			listing = append(listing, Entry{name, Link})
		case entry.Type().IsRegular():
			listing = append(listing, Entry{name, File})
		case entry.Type()&fs.ModeIrregular != 0:
			listing = append(listing, Entry{name, Submodule})
		}
	}
	slices.SortFunc(listing, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	t.listings.Store(dir, listing)
	return listing, nil
}

func (t *Tree) kind(dir, name string) Kind {
	if len(t.made) > 0 && t.made[Join(dir, name)] {
		return Dir
	}
	return kindIn(t.Entries(dir), name)
}

func kindIn(listing []Entry, name string) Kind {
	byName := func(e Entry, name string) int { return strings.Compare(e.Name, name) }
	if i, ok := slices.BinarySearchFunc(listing, name, byName); ok {
		return listing[i].Kind
	}
	return Missing
}

// A Target is where a path leads.
type Target struct {
	Path  string // holds no link
	Kind  Kind
	Links []string // those that were followed, and any submodule that was entered
}

// Resolve follows a path from the repository's root, as the operating system would. Links is filled even on error.
func (t *Tree) Resolve(name string) (Target, error) {
	at := Target{Path: ".", Kind: Dir}
	for rest := name; rest != ""; {
		var segment string
		segment, rest, _ = strings.Cut(rest, "/")
		switch {
		case segment == "" || segment == ".":
		case segment == ".." && at.Path == ".":
			return Target{Links: at.Links}, ErrOutside
		case segment == "..":
			at.Path, at.Kind = path.Dir(at.Path), Missing
			if at.Path == "." || t.kind(path.Dir(at.Path), path.Base(at.Path)) == Dir {
				at.Kind = Dir
			}
		case at.Kind != Dir:
			at.Path, at.Kind = Join(at.Path, segment), Missing
		case t.kind(at.Path, segment) == Submodule:
			at = Target{Join(at.Path, segment), Missing, append(at.Links, Join(at.Path, segment))}
		case t.kind(at.Path, segment) != Link:
			at.Path, at.Kind = Join(at.Path, segment), t.kind(at.Path, segment)
		default:
			link := t.Origin(Join(at.Path, segment))
			at.Path, at.Links = path.Dir(link), append(at.Links, link)
			destination, err := t.destination(link, len(at.Links))
			if err != nil {
				return Target{Links: at.Links}, err
			}
			rest = destination + "/" + rest
		}
	}
	if at.Kind != Dir {
		at.Path = t.Origin(at.Path)
	}
	return at, nil
}

func (t *Tree) destination(link string, followed int) (string, error) {
	if followed > maxLinks {
		return "", ErrLoop
	}
	destination, err := fs.ReadLink(t.fsys, link)
	if err == nil && path.IsAbs(destination) {
		return "", ErrOutside
	}
	return destination, err
}

// Exists reports whether a path leads to a file.
func (t *Tree) Exists(name string) bool {
	target, err := t.Resolve(name)
	return err == nil && target.Kind == File
}

// Read returns the content of the file that a path leads to.
func (t *Tree) Read(name string) ([]byte, error) {
	target, err := t.Resolve(name)
	if err != nil {
		return nil, err
	}
	if target.Kind != File {
		return nil, fs.ErrNotExist
	}
	file, size, err := t.open(target.Path)
	if err != nil {
		if info, _ := fs.Stat(t.fsys, target.Path); info != nil && info.Size() > maxRead {
			err = ErrTooLarge
		}
		return nil, err
	}
	defer file.Close()
	if size > maxRead {
		return nil, ErrTooLarge
	}
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

func (t *Tree) open(name string) (fs.File, int64, error) {
	file, err := t.fsys.Open(name)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// Check returns why a file that is listed cannot be had, such as one in a submodule or in Git LFS.
func (t *Tree) Check(name string) error {
	if git, ok := t.fsys.(interface{ Check(...string) error }); ok {
		return git.Check(name)
	}
	return nil
}

// KnownID returns the ID of a file if that takes no reading.
func (t *Tree) KnownID(name string) (string, bool) {
	if git, ok := t.fsys.(interface{ BlobID(string) (string, bool) }); ok {
		return git.BlobID(name)
	}
	if id, ok := t.ids.Load(name); ok {
		return id.(string), true
	}
	return "", false
}

// Identify returns the ID of a file that the caller has read, and remembers it.
func (t *Tree) Identify(name string, data []byte) string {
	id, _ := blobID(bytes.NewReader(data), int64(len(data)))
	t.ids.Store(name, id)
	return id
}

// ID returns git's name for the content of a file, or of a link itself.
func (t *Tree) ID(name string) (string, error) {
	if id, ok := t.KnownID(name); ok {
		return id, nil
	}
	if t.kind(path.Dir(name), path.Base(name)) == Link {
		destination, err := fs.ReadLink(t.fsys, name)
		return t.Identify(name, []byte(destination)), err
	}
	file, size, err := t.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	id, err := blobID(file, size)
	if err == nil {
		t.ids.Store(name, id)
	}
	return id, err
}

func blobID(content io.Reader, size int64) (string, error) {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", size)
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Join is path.Join for a clean directory and a plain name.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// Within reports whether name is dir or lies beneath it.
func Within(name, dir string) bool {
	return dir == "." || strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}

// Segments splits a clean path. The repository's root has none.
func Segments(name string) []string {
	if name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

// Rel returns the path from one directory to a name, both clean and from the repository's root.
func Rel(dir, name string) string {
	from, to := Segments(dir), Segments(name)
	for len(from) > 0 && len(to) > 0 && from[0] == to[0] {
		from, to = from[1:], to[1:]
	}
	return path.Clean(strings.Repeat("../", len(from)) + strings.Join(to, "/"))
}

// Upwards lists a directory and its ancestors, ending with the repository's root.
func Upwards(dir string) []string {
	dirs := []string{dir}
	for dir != "." {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}
