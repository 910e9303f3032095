package preview_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/runner/preview"
	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

// The tfe provider is not among the tests' tools. A preview leaves its data source without instances, so the test takes
// that block out, and has Terraform plan the rest.
func TestTFEOutputsGiveThePlannedValues(t *testing.T) {
	const code = `data "tfe_outputs" "net" {
  organization = "acme"
  workspace    = "net-${lower("DEV")}"
}
output "name" { value = data.tfe_outputs.net.nonsensitive_values.name }
output "id" { value = data.tfe_outputs.net.nonsensitive_values.id }
output "open" { value = join("+", keys(data.tfe_outputs.net.nonsensitive_values)) }
output "password" { value = upper(nonsensitive(data.tfe_outputs.net.values.password)) }
`
	upstream := preview.Upstream{
		Sites: []planner.ReadSite{{Type: "tfe_outputs", Name: "net", Where: map[string]string{"workspace": "^net-dev$"}}},
		Outputs: plan.Outputs{
			"name":     {Value: diff.Value{Kind: diff.String, Text: "green"}},
			"id":       {Value: diff.Value{Kind: diff.Unknown}},
			"password": {Value: diff.Value{Kind: diff.String, Text: "secret"}, Sensitive: true},
		},
	}
	state, err := upstream.State()
	testenv.Must(t, err)
	edits, err := preview.Code{
		Files: fstest.MapFS{"main.tf": {Data: []byte(code)}}, Root: ".", Dirs: []string{"."},
		Upstreams: []preview.Upstream{upstream}, States: []string{"planned.json"},
	}.Edits()
	testenv.Must(t, err)
	tree, block := map[string]string{"planned.json": string(state)}, regexp.MustCompile(`(?s)data "tfe_outputs".*?\n}`)
	for _, edit := range edits {
		tree[edit.Name] = strings.ReplaceAll(block.ReplaceAllString(string(edit.New), ""), "data.tfe_outputs.net", "{}")
	}
	environ := testenv.Environ(t)
	cmd := exec.CommandContext(t.Context(), "terraform", "plan", "-no-color")
	cmd.Dir, cmd.Env = testenv.Files(t, tree), environ
	output, err := cmd.CombinedOutput()
	for _, want := range []string{`"green"`, "(known after apply)", `"id+name"`, `"SECRET"`} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("no %s (%v) in:\n%s", want, err, output)
		}
	}
}
