package summarizer_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/summarizer"
)

var update = flag.Bool("update", false, "rewrite the expected comments")

func expect(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("..", "testdata", "comments", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(string(want), got); difference != "" {
		t.Errorf("%s differs; if that is meant, run `go test ./summarizer -update`:\n%s", name, difference)
	}
}

func TestExpectedComments(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			in := scenario(t)
			report := summarizer.Build(in)
			comment := report.Markdown(summarizer.MaxComment)
			expect(t, name+".md", comment)
			if len(comment) > 6000 {
				t.Errorf("the comment has %d bytes", len(comment))
			}
			if name == "access" {
				expect(t, name+".txt", report.Text(false))
				expect(t, name+".check.md", report.Details(summarizer.MaxComment))
			}
			slices.Reverse(in.Units)
			if summarizer.Build(in).Markdown(summarizer.MaxComment) != comment {
				t.Error("the comment depends on the order of the units")
			}
		})
	}
}
