package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// writeTo fills an empty directory with the tree, byte for byte and with the modes that git would give, because
// archives that Terraform builds record them. Files that an earlier copy has are shared with it.
func (t *Tree) writeTo(ctx context.Context, dir string, earlier *written) error {
	if err := makeDirs(dir, t.nodes["."]); err != nil {
		return err
	}
	var files, links []*node
	for _, n := range t.files {
		if t.linkFor(n) != "" {
			links = append(links, n)
		} else if !earlier.share(n, dir) {
			files = append(files, n)
		}
	}
	buffer := make([]byte, 64<<10)
	err := t.source.read(files, func(n *node, content io.Reader) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return writeFile(dir, n, content, buffer)
	})
	// Links come last, so that nothing is written through one, even on a disk that ignores letter case.
	for i := 0; err == nil && i < len(links); i++ {
		var name string
		if name, err = onDisk(dir, links[i]); err == nil {
			err = os.Symlink(filepath.FromSlash(t.linkFor(links[i])), name)
		}
	}
	return err
}

// written is a tree on disk.
type written struct {
	nodes map[string]*node
	dir   string
	at    time.Time
}

// share hard-links a file into dir if it is the same here, and untouched. A push changes few files, so this saves
// most of the time and space of its checkout.
func (w *written) share(n *node, dir string) bool {
	if w == nil || w.nodes[n.path] == nil || w.nodes[n.path].id != n.id {
		return false
	}
	old := filepath.Join(w.dir, n.path)
	info, err := os.Lstat(old)
	return err == nil && info.Mode() == n.mode && info.Size() == n.size && !info.ModTime().After(w.at) &&
		os.Link(old, filepath.Join(dir, n.path)) == nil
}

// linkFor returns the target of the link that stands for an entry on disk, if any. What the tree cannot supply becomes
// a link to itself: opening that fails, and not as a missing file or an empty module would.
func (t *Tree) linkFor(n *node) string {
	if _, err := t.readable(n.path); unavailable(err) {
		return n.Name()
	}
	return n.target
}

func onDisk(dir string, n *node) (string, error) {
	if runtime.GOOS == "windows" {
		if _, err := filepath.Localize(n.path); err != nil {
			return "", fmt.Errorf("%q is not a valid name on this system", n.path)
		}
	}
	return filepath.Join(dir, n.path), nil
}

func makeDirs(root string, parent *node) error {
	for _, n := range parent.children {
		if !n.IsDir() {
			continue
		}
		name, err := onDisk(root, n)
		if err != nil {
			return err
		}
		if err := errors.Join(os.Mkdir(name, n.mode.Perm()), os.Chmod(name, n.mode.Perm()), makeDirs(root, n)); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(dir string, n *node, content io.Reader, buffer []byte) error {
	name, err := onDisk(dir, n)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, n.mode)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer) // File.ReadFrom would allocate a buffer per file
	return errors.Join(err, file.Chmod(n.mode), file.Close())
}

// isIn reports whether a directory has every entry of the tree at its full size.
func (t *Tree) isIn(dir string) bool {
	for _, n := range t.files {
		info, err := os.Lstat(filepath.Join(dir, n.path))
		if err != nil || (t.linkFor(n) == "" && info.Size() != n.size) {
			return false
		}
	}
	return true
}
