package overlay_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/runner/overlay"
)

func TestInputsAreCopiedAndChangesFound(t *testing.T) {
	tree, files := t.TempDir(), fstest.MapFS{}
	for _, name := range []string{"README", "layers/app/main.tf", "layers/app/old", "layers/app/build/.keep", "layers/db/main.tf", "docs/a/b"} {
		files[name] = &fstest.MapFile{Data: []byte(name)}
	}
	if err := os.CopyFS(tree, files); err != nil {
		t.Fatal(err)
	}
	view, err := overlay.Lay(t.TempDir(), overlay.Spec{Tree: tree, Inputs: []string{"layers/app/main.tf"}, Homes: []string{"layers/app"}, Near: 10})
	if err != nil {
		t.Fatal(err)
	}
	fsys := os.DirFS(view.Dir)
	for name := range files {
		if text, err := fs.ReadFile(fsys, name); string(text) != name {
			t.Errorf("%s holds %q, %v", name, text, err)
		}
	}
	for name, linked := range map[string]bool{"README": true, "docs": true, "layers/db": true, "layers/app/old": false, "layers/app/build": false} {
		if _, err := fs.ReadLink(fsys, name); (err == nil) != linked {
			t.Errorf("%s: linked should be %v", name, linked)
		}
	}

	app := filepath.Join(view.Dir, "layers/app")
	err = errors.Join(os.WriteFile(app+"/main.tf", []byte("LAYERS/APP/MAIN.TF"), 0o644), os.WriteFile(app+"/build/a.zip", nil, 0o644),
		os.Remove(app+"/old"), os.Mkdir(app+"/empty", 0o755), os.MkdirAll(app+"/skipped/deep", 0o755))
	written, deleted, changesErr := view.Changes(fsys, func(name string) bool { return name == "layers/app/skipped" })
	if got := fmt.Sprint(written, deleted); got != "[layers/app/build/a.zip layers/app/empty layers/app/main.tf] [layers/app/old]" {
		t.Errorf("changes are %s; %v", got, errors.Join(err, changesErr))
	}
	if text, _ := os.ReadFile(tree + "/layers/app/main.tf"); string(text) != "layers/app/main.tf" {
		t.Error("a write reached the checkout")
	}
}
