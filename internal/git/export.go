package git

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Export writes one directory of a fetched commit into another, with copies in place of links.
func (m *Mirror) Export(ctx context.Context, commit, dir, into string) error {
	id, err := m.TreeOf(ctx, commit)
	if err != nil {
		return err
	}
	tree, err := m.Tree(ctx, id)
	if err != nil {
		return err
	}
	defer tree.Close()
	return tree.export(path.Clean(dir), into)
}

// export ends at the limit on links in one path, if a link leads to a directory above itself.
func (t *Tree) export(name, into string) error {
	info, err := fs.Stat(t, name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		content, err := t.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(into, content, modeFile)
	}
	entries, err := t.ReadDir(name)
	if err == nil {
		err = os.Mkdir(into, modeDir.Perm())
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = t.export(path.Join(name, entries[i].Name()), filepath.Join(into, entries[i].Name()))
	}
	return err
}
