package pack_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/internal/runner/pack"
)

func newRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return root
}

func TestFilesComeBackAsTheyWere(t *testing.T) {
	entries := []pack.Entry{
		{Name: "a/run", Mode: 0o700, Data: []byte("text")},
		{Name: "link", Mode: fs.ModeSymlink | 0o777, Data: []byte("/elsewhere")},
	}
	archive, encodeErr := pack.Encode(entries)
	decoded, decodeErr := pack.Decode(archive)
	root := newRoot(t)
	restoreErr := pack.Restore(root, decoded...)
	collected, err := pack.Collect(root, []string{"a/run", "link"})
	if diff := cmp.Diff(entries, collected, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%v\n%s", errors.Join(encodeErr, decodeErr, restoreErr, err), diff)
	}
}

func TestNothingIsRestoredOutside(t *testing.T) {
	outside := t.TempDir()
	err := pack.Restore(
		newRoot(t),
		pack.Entry{Name: "link", Mode: fs.ModeSymlink, Data: []byte(outside)},
		pack.Entry{Name: "link/file", Mode: 0o644},
	)
	if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
		t.Errorf("wrote %v, %v", written, err)
	}
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	root := newRoot(t)
	file, err := root.Create("huge")
	if err := errors.Join(err, file.Truncate(pack.MaxUnpacked+1), file.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := pack.Collect(root, []string{"huge"}); !errors.Is(err, pack.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
