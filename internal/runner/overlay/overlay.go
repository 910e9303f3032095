// Package overlay gives a job its own writable view of a shared checkout, at a cost that follows what the job
// reads and not the size of the repository: its inputs are copied, and all the rest is linked.
package overlay

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// Name is the view's directory, inside the one given to Lay.
	Name = "repo"
	// base is a link to the checkout. Links go through it so that they are short, and so need no disk block.
	base = "b"

	maxSpareSize = 1 << 20
)

// Spec says what to copy. Beside the inputs, small files are copied while the budgets last, so that code can
// write into the directories that hold them.
type Spec struct {
	Tree   string   // the checkout
	Inputs []string // slash-separated, from its root
	Homes  []string // directories of code
	Near   int      // the budget, in entries, for what lies beside inputs or beneath homes
	Far    int      // and for all else
}

// Overlay is a view that was laid.
type Overlay struct {
	Dir    string
	Linked bool // some of the checkout is only linked, and so is read-only

	spec          Spec
	needed, homes map[string]bool // needed holds the inputs and all their ancestors
	beside        map[string]bool // the directories of inputs
	stamp         time.Time       // of every copy; in the past, so that any later write shows
	files         map[string]bool
	links         map[string]string
}

// Lay makes the view in dir, which must exist.
func Lay(dir string, spec Spec) (*Overlay, error) {
	o := &Overlay{
		Dir: filepath.Join(dir, Name), spec: spec, stamp: time.Now().Add(-2 * time.Second).Truncate(time.Second),
		needed: map[string]bool{}, homes: map[string]bool{}, beside: map[string]bool{}, files: map[string]bool{}, links: map[string]string{},
	}
	for _, name := range slices.Concat(spec.Inputs, spec.Homes) {
		for ; name != "." && name != "/" && !o.needed[name]; name = path.Dir(name) {
			o.needed[name] = true
		}
	}
	for _, name := range spec.Inputs {
		o.beside[path.Dir(name)] = true
	}
	for _, name := range spec.Homes {
		o.homes[name] = true
	}
	if err := os.Symlink(spec.Tree, filepath.Join(dir, base)); err != nil {
		return nil, err
	}
	return o, o.fill(".", false)
}

// workingData are the directories that tools keep for themselves. A repository must not supply them.
var workingData = []string{".git", ".terraform", ".terragrunt-cache"}

func (o *Overlay) fill(dir string, near bool) error {
	near = near || o.homes[dir]
	if err := os.Mkdir(filepath.Join(o.Dir, dir), 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(o.spec.Tree, dir))
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case slices.Contains(workingData, entry.Name()):
		case entry.Type() == fs.ModeSymlink:
			err = o.copyLink(name)
		case entry.IsDir() && (o.needed[name] || o.spend(near)):
			err = o.fill(name, near)
		case entry.Type().IsRegular() && (o.needed[name] || o.spend(near || o.beside[dir]) && isSmall(entry)):
			err = o.copyFile(name)
		default:
			o.Linked = true
			err = o.link(name, strings.Repeat("../", strings.Count(name, "/")+1)+base+"/"+name)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (o *Overlay) spend(near bool) bool {
	if near && o.spec.Near > 0 {
		o.spec.Near--
		return true
	}
	o.spec.Far--
	return o.spec.Far >= 0
}

func isSmall(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Size() <= maxSpareSize
}

func (o *Overlay) link(name, target string) error {
	o.links[name] = filepath.FromSlash(target)
	return os.Symlink(o.links[name], filepath.Join(o.Dir, name))
}

func (o *Overlay) copyLink(name string) error {
	target, err := os.Readlink(filepath.Join(o.spec.Tree, name))
	if err != nil {
		return err
	}
	return o.link(name, target)
}

func (o *Overlay) copyFile(name string) error {
	source, err := os.Open(filepath.Join(o.spec.Tree, name))
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(filepath.Join(o.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, gitMode(info.Mode()))
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	if err := target.Close(); err != nil {
		return err
	}
	o.files[name] = true
	return os.Chtimes(target.Name(), o.stamp, o.stamp)
}

// gitMode returns the permissions that git would give a file.
func gitMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

// Changes lists, in the view as fsys shows it, what was made or written since Lay, and what was deleted.
// It does not look at the paths for which skip holds.
func (o *Overlay) Changes(fsys fs.FS, skip func(name string) bool) (written, deleted []string, err error) {
	missing := maps.Clone(o.files)
	err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		delete(missing, name)
		switch {
		case err != nil:
			return err
		case skip(name) && entry.IsDir():
			return fs.SkipDir
		case !skip(name) && o.differs(name, entry):
			written = append(written, name)
		}
		return nil
	})
	return written, slices.DeleteFunc(slices.Sorted(maps.Keys(missing)), skip), err
}

func (o *Overlay) differs(name string, entry fs.DirEntry) bool {
	switch entry.Type() {
	case fs.ModeDir:
		_, err := os.Lstat(filepath.Join(o.spec.Tree, name))
		return err != nil
	case fs.ModeSymlink:
		target, err := os.Readlink(filepath.Join(o.Dir, name))
		return err != nil || target != o.links[name]
	}
	info, err := entry.Info()
	return err != nil || !o.files[name] || !info.ModTime().Equal(o.stamp)
}
