package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// maxLinks is Linux's limit on the links in one path.
const maxLinks = 40

var (
	// ErrSubmodule is the error for a submodule, and for any path inside one.
	ErrSubmodule error = refusal("it is in a git submodule, and is needed before those are fetched; commit the file")
	// ErrLFS is the error for reading a file whose content is in Git LFS.
	ErrLFS error = refusal("it is in Git LFS, and is needed before such files are fetched; commit the file itself")
	// ErrOutside is the error for following a symbolic link out of the tree.
	ErrOutside error = refusal("a symbolic link leads out of the repository; point it at a file inside")

	errLoop   = errors.New("too many levels of symbolic links")
	errIsDir  = errors.New("is a directory")
	errNotDir = fmt.Errorf("not a directory: %w", fs.ErrNotExist)
)

// A refusal is the fault of one path and not of the tree, like a file on disk that may not be read.
type refusal string

func (r refusal) Error() string        { return string(r) }
func (r refusal) Is(target error) bool { return target == fs.ErrPermission }

// A Tree is the files of a commit or a working tree, listed once. It follows symbolic links as a disk would, and is
// safe for concurrent use. A submodule is listed as an irregular file, and whoever follows a path into one is told
// why it stops.
type Tree struct {
	source   source
	nodes    map[string]*node
	files    []*node // all but directories
	pointers map[*node]bool
	size     int64
}

// Close ends the process that reads the tree's files.
func (t *Tree) Close() error {
	t.source.close()
	return nil
}

// find resolves a name. Links on the way are followed, and the last one if asked.
func (t *Tree) find(name string, follow bool) (*node, error) {
	if n := t.nodes[name]; n != nil && (n.mode != modeLink || !follow) {
		return n, nil
	}
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	at, ahead, links := t.nodes["."], strings.Split(name, "/"), 0
	for len(ahead) > 0 {
		part := ahead[0]
		ahead = ahead[1:]
		switch {
		case at.mode == modeSubmodule:
			return nil, ErrSubmodule
		case !at.IsDir():
			return nil, errNotDir
		case part == ".." && at.path == ".":
			return nil, ErrOutside
		}
		next := t.nodes[path.Join(at.path, part)]
		switch {
		case next == nil:
			return nil, fs.ErrNotExist
		case next.mode != modeLink || (len(ahead) == 0 && !follow):
			at = next
		case path.IsAbs(next.target):
			return nil, ErrOutside
		case links == maxLinks:
			return nil, errLoop
		default:
			links, ahead = links+1, append(strings.Split(next.target, "/"), ahead...)
		}
	}
	return at, nil
}

// readable resolves a name to something whose content the tree has.
func (t *Tree) readable(name string) (*node, error) {
	n, err := t.find(name, true)
	switch {
	case err != nil:
		return nil, err
	case n.mode == modeSubmodule:
		return nil, ErrSubmodule
	case t.pointers[n]:
		return nil, ErrLFS
	}
	return n, nil
}

// Check returns an error for the first of some paths that is a link out of the tree, where no clone has anything.
// A unit that reads one must not be planned, as Terraform may take it for a missing file.
func (t *Tree) Check(names ...string) error {
	for _, name := range names {
		if _, err := t.readable(name); errors.Is(err, ErrOutside) {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	return nil
}

func pathError(op, name string, err error) error { return &fs.PathError{Op: op, Path: name, Err: err} }

// BlobID returns git's id for a file or a link, or a submodule's commit, without reading it. It never follows links.
func (t *Tree) BlobID(name string) (string, bool) {
	if n := t.nodes[name]; n != nil && n.id != "" {
		return n.id, true
	}
	return "", false
}

// Open implements fs.FS.
func (t *Tree) Open(name string) (fs.File, error) {
	n, err := t.readable(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	if n.IsDir() {
		return &openDir{n.reachedAs(name), n.entries()}, nil
	}
	return &openFile{tree: t, info: n.reachedAs(name)}, nil
}

// ReadFile implements fs.ReadFileFS.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	n, err := t.readable(name)
	switch {
	case err != nil:
		return nil, pathError("open", name, err)
	case n.IsDir():
		return nil, pathError("read", name, errIsDir)
	case n.size > MaxReadSize:
		return nil, pathError("read", name, fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, MaxReadSize>>20))
	}
	content := bytes.NewBuffer(make([]byte, 0, n.size+bytes.MinRead))
	if err := t.source.read([]*node{n}, func(_ *node, from io.Reader) error {
		_, err := content.ReadFrom(from)
		return err
	}); err != nil {
		return nil, pathError("read", name, err)
	}
	return content.Bytes(), nil
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := t.readable(name)
	if err == nil && !n.IsDir() {
		err = errNotDir
	}
	if err != nil {
		return nil, pathError("readdir", name, err)
	}
	return n.entries(), nil
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(name string) (fs.FileInfo, error) { return t.stat("stat", name, true) }

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) { return t.stat("lstat", name, false) }

func (t *Tree) stat(op, name string, follow bool) (fs.FileInfo, error) {
	n, err := t.find(name, follow)
	if err == nil && follow && n.mode == modeSubmodule {
		err = ErrSubmodule
	}
	if err != nil {
		return nil, pathError(op, name, err)
	}
	return n.reachedAs(name), nil
}

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	n, err := t.find(name, false)
	if err == nil && n.mode == modeSubmodule {
		err = ErrSubmodule
	} else if err == nil && n.mode != modeLink {
		err = fs.ErrInvalid
	}
	if err != nil {
		return "", pathError("readlink", name, err)
	}
	return n.target, nil
}
