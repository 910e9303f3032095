package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Files writes files into a new directory, as WriteFiles does.
func Files(t testing.TB, files map[string]string) string {
	t.Helper()
	return WriteFiles(t, t.TempDir(), files)
}

// WriteFiles writes executable files beneath dir, and returns dir. The text "-> target" makes a link.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			Must(t, os.Symlink(target, name))
		} else {
			Must(t, os.WriteFile(name, []byte(text), 0o755))
		}
	}
	return dir
}
