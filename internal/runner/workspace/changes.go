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

// An Origin says where a file comes from, and so whether an apply needs the plan's copy of it.
type Origin int

// A file that is fetched or rewritten counts as a change only if the plan then changes it.
const (
	Made      Origin = iota // by the job's own code, perhaps differently each time
	Fetched                 // the apply gets it again
	Rewritten               // likewise, and it may be written again with the same content
)

// Settle notes which files in a directory of Files the apply gets by itself.
func (w *Workspace) Settle(dir string, originOf func(name string) Origin) error {
	files, err := list(w.Files, dir)
	if err != nil {
		return err
	}
	for name, file := range files {
		if file.stat == w.before(name).stat {
			continue
		}
		origin := originOf(name)
		if origin == Rewritten && file.mode.IsRegular() {
			if file.content, err = w.contentOf(name); err != nil {
				return err
			}
		}
		if origin != Made {
			w.settled[name] = file
		}
	}
	return nil
}

func (w *Workspace) before(name string) entry {
	if file, ok := w.settled[name]; ok {
		return file
	}
	return w.clone.files[name]
}

// WrittenAfter reports whether one file was last written after another.
func (w *Workspace) WrittenAfter(name, other string) bool {
	info, err := w.Files.Lstat(name)
	otherInfo, otherErr := w.Files.Lstat(other)
	return err != nil || otherErr != nil || statOf(info).changed > statOf(otherInfo).changed
}

func (w *Workspace) contentOf(name string) (string, error) {
	hash := sha256.New()
	err := pack.Describe(hash, w.Files, name)
	return string(hash.Sum(nil)), err
}

// Changes are names from Workspace.Files, in order.
type Changes struct{ Written, Deleted []string }

// Changes lists what differs from the checkout, or from what was settled.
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
	for name, file := range now {
		if was := w.before(name); was.stat != file.stat && name != "." && !w.isGitsOwn(name) && !w.isAsItWas(name, was) {
			changes.Written = append(changes.Written, name)
		}
	}
	for _, earlier := range []listing{w.clone.files, w.settled} {
		for name := range earlier {
			if _, there := now[name]; !there && !w.isGitsOwn(name) {
				changes.Deleted = append(changes.Deleted, name)
			}
		}
	}
	slices.Sort(changes.Written)
	slices.Sort(changes.Deleted)
	changes.Deleted = slices.Compact(changes.Deleted)
	return changes
}

// isGitsOwn holds within a repository that the apply gets by itself. One that the job has cloned is a change.
func (w *Workspace) isGitsOwn(name string) bool {
	top, _, isInside := strings.Cut(name+"/", "/.git/")
	return isInside && w.before(top+"/.git") != entry{}
}

func (w *Workspace) isAsItWas(name string, was entry) bool {
	if was.content == "" {
		return false
	}
	content, err := w.contentOf(name)
	return err == nil && content == was.content
}
