package changeset_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/git"
)

// files are the edits of a commit. Empty content deletes a file.
type files map[string]string

func root(state string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" { address = \"https://states.example/%s\" }\n}\n", state)
}

func backendFile(state string) string {
	return fmt.Sprintf("address = \"https://states.example/%s\"\n", state)
}

var estate = files{
	"a/db/main.tf":       root("db"),
	"net/main.tf":        "terraform {\n  backend \"http\" {}\n}\n",
	"net/dev.tfbackend":  backendFile("net-dev"),
	"net/prod.tfbackend": backendFile("net-prod"),
}

func TestTheServerAndTheCommandLineSeeTheSameChanges(t *testing.T) {
	const edit = "# edited\n"
	for name, c := range map[string]struct {
		edits files
		want  string
	}{
		"docs":                   {files{"README.md": "x"}, ""},
		"an edit":                {files{"a/db/more.tf": edit}, "db@shared"},
		"a moved directory":      {files{"a/db/main.tf": "", "store/main.tf": root("db")}, "store@shared"},
		"a removed directory":    {files{"a/db/main.tf": ""}, "-db@shared"},
		"a removed environment":  {files{"net/prod.tfbackend": ""}, "-net@prod"},
		"a namesake takes over":  {files{"a/db/main.tf": "", "b/db/main.tf": root("b")}, "db@shared -db@shared~"},
		"a new address in code":  {files{"a/db/main.tf": root("other")}, "db@shared -db@shared~"},
		"a new address in files": {files{"net/dev.tfbackend": backendFile("other")}, "net@dev -net@dev~"},
		"a dropped backend":      {files{"a/db/main.tf": `resource "terraform_data" "a" {}`}, "db@shared -db@shared~"},
		"broken code":            {files{"a/db/main.tf": "terraform {"}, "db@shared"},
		"an edit that is hidden": {files{"a/db/more.tf": edit, "terrace.yaml": "ignore: [a/db]"}, "db@shared"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			base, head := commit(t, dir, estate), commit(t, dir, c.edits)
			if got := onServer(t, dir, base, head); got != c.want {
				t.Errorf("the server sees %q, want %q", got, c.want)
			}
			if got := onCommandLine(t, dir, base); got != c.want {
				t.Errorf("the command line sees %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnInvalidConfigIsAnObstacle(t *testing.T) {
	const invalid = "no_such_key: 1"
	for name, c := range map[string]struct {
		config string // of the default branch
		edits  files
		want   string
	}{
		"in the pull request": {"parallelism: 2", files{"terrace.yaml": invalid}, "`terrace.yaml` is not valid"},
		"unless repaired":     {invalid, files{"terrace.yaml": "ignore: [docs]"}, ""},
		"repaired with more":  {invalid, files{"terrace.yaml": "", "a/db/main.tf": ""}, "The default branch's"},
		"repaired to hide":    {invalid, files{"terrace.yaml": "ignore: [a]", "a/db/main.tf": ""}, "The default branch's"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			commit(t, dir, estate)
			base, head := commit(t, dir, files{"terrace.yaml": c.config}), commit(t, dir, c.edits)
			if got := onServer(t, dir, base, head); !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// onServer returns the obstacle, or else the changed units.
func onServer(t *testing.T, dir, base, head string) string {
	remote := git.Remote{URL: "file://" + dir}
	commits := changeset.Commits{Head: head, Base: base, Default: base}
	set, err := changeset.NewReader(git.NewMirrors(t.TempDir())).Read(t.Context(), 1, remote, commits)
	if err != nil {
		t.Fatal(err)
	}
	if set.Obstacle != "" {
		return set.Obstacle
	}
	var units []string
	for _, candidate := range set.Candidates {
		if candidate.Changed {
			units = append(units, label(candidate.ID(), candidate.Removed))
		}
	}
	return strings.Join(units, " ")
}

func onCommandLine(t *testing.T, dir, base string) string {
	working, err := git.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	local, err := changeset.OfWorkingTree(t.Context(), working, base)
	if err != nil {
		t.Fatal(err)
	}
	var units []string
	for _, change := range local.Changes {
		units = append(units, label(change.Unit.ID, change.Removed))
		if len(change.Reasons) == 0 || len(change.Report.Because) == 0 {
			t.Errorf("%s has no reason", change.Unit.ID)
		}
	}
	return strings.Join(units, " ")
}

var aliasHash = regexp.MustCompile(`~\w+$`)

func label(id string, removed bool) string {
	if removed {
		id = "-" + id
	}
	return aliasHash.ReplaceAllString(id, "~")
}

// commit makes the edits in the repository at dir, which it creates if need be, and returns the commit's ID.
func commit(t *testing.T, dir string, edits files) string {
	t.Helper()
	for name, content := range edits {
		file := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644))
		if err == nil && content == "" {
			err = os.Remove(file)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var out []byte
	for _, args := range []string{"init -q", "add -A", "commit -q -m edit", "rev-parse HEAD"} {
		cmd := exec.Command("git", strings.Fields("-c user.name=Test -c user.email=test@example.com "+args)...)
		cmd.Dir = dir
		var err error
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	return strings.TrimSpace(string(out))
}
