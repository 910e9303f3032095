package local

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestAnUnreadableIgnoredFileFailsOnlyItsUnit(t *testing.T) {
	dir := t.TempDir()
	for _, args := range []string{
		"init -q -b main", "-c user.name=test -c user.email=test@example.test commit -q --allow-empty -m start",
	} {
		testenv.Must(t, exec.Command("git", append([]string{"-C", dir}, strings.Fields(args)...)...).Run())
	}
	const root = "terraform {\n backend \"local\" {}\n}\n"
	testenv.WriteFiles(t, dir, map[string]string{
		".gitignore": "*.tfvars", "app/main.tf": root, "app/terraform.tfvars": "", "db/main.tf": root,
		"db/terraform.tfvars": "-> unmounted/secrets",
	})
	c, err := Compare(t.Context(), dir, "main")
	testenv.Must(t, err)
	added, err := c.addIgnored(t.TempDir())
	if err != nil || len(added["app"]) != 1 || len(c.Changes) != 2 {
		t.Fatalf("added %v for %v: %v", added, c.Changes, err)
	}
	for _, change := range c.Changes {
		if unit := change.Unit; strings.Contains(unit.Problem, "db/terraform.tfvars") != (unit.Dir == "db") {
			t.Errorf("%s has the problem %q", unit.Dir, unit.Problem)
		}
	}
}
