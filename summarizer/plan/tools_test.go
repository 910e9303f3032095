package plan_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

// The provisioner of `second` fails until a file exists, which leaves it tainted and `third` not begun.
const layer = `
variable "password" {
  default   = "CANARY-one"
  sensitive = true
}
resource "terraform_data" "first" { input = { password = var.password, image = "v1" } }
resource "terraform_data" "second" {
  input = { parent = terraform_data.first.id, size = 1 }
  provisioner "local-exec" { command = "cat ready" }
}
resource "terraform_data" "third" { input = terraform_data.second.id }
resource "terraform_data" "old_name" { input = "kept" }
output "third" { value = terraform_data.third.id }
`

type workspace struct {
	*testing.T
	tool, dir string
	environ   []string
}

func (w workspace) write(name, text string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o644); err != nil {
		w.Fatal(err)
	}
}

func (w workspace) run(succeeds bool, args ...string) []byte {
	w.Helper()
	cmd := exec.Command(w.tool, args...)
	cmd.Dir, cmd.Env = w.dir, w.environ
	out, err := cmd.Output()
	if (err == nil) != succeeds {
		w.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

func (w workspace) plan() *plan.Plan {
	w.Helper()
	w.run(true, "plan", "-input=false", "-out=tfplan")
	p := read(w, w.run(true, "show", "-json", "tfplan"))
	if kept := plantest.Encode(p); strings.Contains(kept, "CANARY") {
		w.Errorf("a secret is kept: %s", kept)
	}
	return p
}

func TestRealPlans(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			w := workspace{t, testenv.Tool(t, tool), t.TempDir(), testenv.Environ(t)}
			w.write("main.tf", layer)
			approved := w.plan()
			if !approved.NewState || !approved.CreateOnly() || !slices.Equal(approved.ChangedOutputs(), []string{"third"}) ||
				w.plan().Digest != approved.Digest {
				t.Errorf("the first plan: %+v", approved)
			}

			w.run(false, "apply", "tfplan")
			rest := w.plan()
			if rest.NewState || rest.Counts != (plan.Counts{Create: 1, Replace: 1}) || !rest.RemainderOf(approved) ||
				approved.RemainderOf(rest) {
				t.Errorf("the remainder of a failed apply: %+v", rest)
			}
			w.write("main.tf", strings.Replace(layer, "size = 1", "size = 2", 1))
			if w.plan().RemainderOf(approved) {
				t.Error("a new value passes as a remainder")
			}

			w.write("ready", "")
			w.write("main.tf", layer)
			w.run(true, "apply", "-auto-approve")
			if p := w.plan(); p.HasChanges() {
				t.Errorf("after the apply: %+v", p)
			}

			w.write("main.tf",
				strings.NewReplacer("CANARY-one", "CANARY-two", `"v1"`, `"v2"`, "old_name", "new_name").Replace(layer))
			p := w.plan()
			renamed := slices.ContainsFunc(p.Changes, func(c plan.Change) bool {
				return c.RenamedTo == "terraform_data.new_name"
			})
			if !renamed || !strings.Contains(plantest.Encode(p), `\"v2\"`) {
				t.Errorf("a rename and a new image: %s", plantest.Encode(p))
			}
		})
	}
}
