package workspace

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/sandbox"
)

// A stat differs after any write to a file. Of a directory it has only the mode.
type stat struct {
	mode              fs.FileMode
	size              int64
	modified, changed int64 // a program can set the first time back, but not the second
}

func statOf(info fs.FileInfo) stat {
	if info.IsDir() {
		return stat{mode: info.Mode()}
	}
	return stat{info.Mode(), info.Size(), info.ModTime().UnixNano(), changeTime(info)}
}

type entry struct {
	stat
	content string // a hash, if a rewrite with the same content is not to count
}

// A listing has a directory and all beneath it, by name from Workspace.Files.
type listing map[string]entry

func list(root *os.Root, dir string) (listing, error) {
	files := listing{}
	info, err := root.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	} else if err != nil {
		return nil, err
	}
	return files, files.add(root, dir, dir, info)
}

// add opens each directory from its parent, which costs the same at any depth.
func (l listing) add(parent *os.Root, nameInParent, name string, info fs.FileInfo) error {
	l[name] = entry{stat: statOf(info)}
	if !info.IsDir() {
		return nil
	}
	root, err := parent.OpenRoot(nameInParent)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	children, err := dir.Readdir(0)
	err = errors.Join(err, dir.Close())
	for i := 0; err == nil && i < len(children); i++ {
		err = l.add(root, children[i].Name(), path.Join(name, children[i].Name()), children[i])
	}
	return err
}

// IsIn reports whether a path is, or lies in, something of that name.
func IsIn(path, name string) bool { return strings.Contains("/"+path+"/", "/"+name+"/") }

// A baseline stands in for the clean clone's listing beneath one directory.
type baseline struct {
	dir   string
	files listing
}

func (b baseline) covers(name string) bool {
	return b.dir == "." || b.dir != "" && strings.HasPrefix(name+"/", b.dir+"/")
}

// Settle takes all that is in a directory of Files for granted: it is what an apply makes again by itself.
// Files for which rewritten holds count as changed only if their content is.
func (w *Workspace) Settle(dir string, rewritten func(name string) bool) error {
	files, err := list(w.Files, dir)
	for name, file := range files {
		if err == nil && file.mode.IsRegular() && rewritten(name) {
			file.content, err = w.contentOf(name)
			files[name] = file
		}
	}
	w.baseline = baseline{dir, files}
	return err
}

func (w *Workspace) contentOf(name string) (string, error) {
	hash := sha256.New()
	err := pack.Describe(hash, w.Files, name)
	return string(hash.Sum(nil)), err
}

// Changes are names from Workspace.Files, in order.
type Changes struct{ Written, Deleted []string }

// Changes lists what differs from the checkout, or from what was settled. Git's own files are left out.
func (w *Workspace) Changes() (Changes, error) {
	now, err := list(w.Files, ".")
	return w.changesTo(now), err
}

// Finish ends the job's processes, and returns its changes. Nothing may be written afterwards.
func (w *Workspace) Finish() (_ Changes, err error) {
	sandbox.Kill(w.Dir)
	now, err := list(w.Files, ".")
	if err != nil {
		return Changes{}, err
	}
	w.last = now
	return w.changesTo(now), nil
}

func (w *Workspace) changesTo(now listing) (changes Changes) {
	before := func(name string) entry {
		if w.baseline.covers(name) {
			return w.baseline.files[name]
		}
		return w.clone.files[name]
	}
	for name, file := range now {
		if was := before(name); was.stat != file.stat && name != "." && !IsIn(name, ".git") && !w.isAsItWas(name, was) {
			changes.Written = append(changes.Written, name)
		}
	}
	for _, earlier := range []listing{w.clone.files, w.baseline.files} {
		for name, was := range earlier {
			if _, there := now[name]; !there && was == before(name) && !IsIn(name, ".git") {
				changes.Deleted = append(changes.Deleted, name)
			}
		}
	}
	slices.Sort(changes.Written)
	slices.Sort(changes.Deleted)
	changes.Deleted = slices.Compact(changes.Deleted)
	return changes
}

func (w *Workspace) isAsItWas(name string, was entry) bool {
	if was.content == "" {
		return false
	}
	content, err := w.contentOf(name)
	return err == nil && content == was.content
}
