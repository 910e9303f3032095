package git

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"time"
)

const (
	modeFile       fs.FileMode = 0o644
	modeExecutable fs.FileMode = 0o755
	modeDir                    = fs.ModeDir | 0o755
	modeLink                   = fs.ModeSymlink | 0o777
	modeSubmodule              = fs.ModeIrregular
)

var modes = map[string]fs.FileMode{
	"100644": modeFile,
	"100755": modeExecutable,
	"120000": modeLink,
	"160000": modeSubmodule,
}

// A node is an entry of a tree, and its own fs.FileInfo and fs.DirEntry.
type node struct {
	path     string
	mode     fs.FileMode
	size     int64
	id       string  // empty for a directory, and for a working file that differs from the index
	target   string  // of a link
	children []*node // of a directory, by name
}

func (n *node) Name() string               { return path.Base(n.path) }
func (n *node) Size() int64                { return n.size }
func (n *node) Mode() fs.FileMode          { return n.mode }
func (n *node) Type() fs.FileMode          { return n.mode.Type() }
func (n *node) IsDir() bool                { return n.mode.IsDir() }
func (n *node) ModTime() time.Time         { return time.Time{} }
func (n *node) Sys() any                   { return nil }
func (n *node) Info() (fs.FileInfo, error) { return n, nil }

// reachedAs returns the node under the name of the link that led to it, as a disk would.
func (n *node) reachedAs(name string) *node {
	if name == n.path {
		return n
	}
	renamed := *n
	renamed.path = name
	return &renamed
}

func (n *node) entries() []fs.DirEntry {
	entries := make([]fs.DirEntry, len(n.children))
	for i, child := range n.children {
		entries[i] = child
	}
	return entries
}

// An openFile is read only when asked, so that a caller can refuse it by its size.
type openFile struct {
	tree    *Tree
	info    *node
	content *bytes.Reader
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return nil }

func (f *openFile) Read(into []byte) (int, error) {
	if f.content == nil {
		content, err := f.tree.ReadFile(f.info.path)
		if err != nil {
			return 0, err
		}
		f.content = bytes.NewReader(content)
	}
	return f.content.Read(into)
}

type openDir struct {
	info   *node
	unread []fs.DirEntry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.path, Err: errIsDir}
}

func (d *openDir) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.unread) {
		count = len(d.unread)
	}
	entries := d.unread[:count:count]
	d.unread = d.unread[count:]
	return entries, nil
}
