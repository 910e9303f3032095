package atlantis

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func repository() fstest.MapFS {
	tree := fstest.MapFS{}
	for _, dir := range []string{"net", "dns", "app"} {
		tree[dir+"/main.tf"] = &fstest.MapFile{
			Data: fmt.Appendf(nil,
				"terraform {\nbackend \"s3\" {\nbucket = \"b\"\nkey = %q\n}\n}\nlocals { a = file(\"a.json\") }", dir),
		}
	}
	for _, name := range []string{
		"app/env/dev.tfvars", "app/env/prod.tfvars", "net/a.json", "charts/values.yaml", "charts/README.md",
	} {
		tree[name] = &fstest.MapFile{}
	}
	return tree
}

func TestImport(t *testing.T) {
	for name, c := range map[string]struct {
		repo, server, want string
		notes              []string
	}{
		"nothing that discovery finds": {repo: `
version: 3
parallel_plan: true
projects:
- dir: ./net/
  autoplan: {when_modified: ["*.tf*", "../modules/**/*.tf", a.json]}`,
			notes: []string{"no project lists (2, such as app)"}},
		"workspaces, anchors and versions": {repo: `
automerge: true
projects:
- &app {dir: app, workspace: dev, terraform_version: v1.9.8, terraform_distribution: opentofu}
- {<<: *app, workspace: prod}`, want: `auto_merge: merge
tool: tofu
version: 1.9.8
layers:
  - dir: app
    workspace: '{environment}'
`},
		"triggers": {repo: `
projects:
- dir: net
  autoplan: {when_modified: [../charts/**, "!../charts/*.md", "!a.json"]}`, want: `layers:
  - dir: net
    inputs: [../charts/**]
    ignore_inputs: [../charts/*.md]
`, notes: []string{"atlantis.yaml:3: `!a.json` is not carried over"}},
		"order": {repo: `
projects:
- {dir: net, name: net}
- {dir: dns, execution_order_group: 2, depends_on: [gone]}`, want: `layers:
  - dir: dns
    depends_on: [/net]
`, notes: []string{"names gone"}},
		"arguments and steps": {repo: `
projects: [{dir: net, workflow: w}, {dir: dns, workflow: w}]
workflows:
  w:
    plan:
      steps:
      - run: tflint
      - env: {name: TOKEN, command: vault read x}
      - init: {extra_args: ['-backend-config="role_arn=a b"', -reconfigure]}
      - plan: {extra_args: [-var, size=$WORKSPACE, "-parallelism 5 -target=x", -var-file=$HOME/x]}`,
			want: `parallelism: 5
layers:
  - dir: '{dns,net}'
    backend_config:
      role_arn: a b
    vars:
      size: default
    problem: 'Not imported from Atlantis: the argument ` +
				"`-var-file=$HOME/x`" + ` is not carried over` + settleIt + `'
`,
			notes: []string{
				"atlantis.yaml:7: the run step `tflint`", ":8: the variable TOKEN", "`-target=x`", "`-var-file=$HOME/x`",
			}},
		"the server's file": {repo: "projects: [{dir: net, apply_requirements: []}]", server: `
repos:
- id: /.*/
  workflow: main
  apply_requirements: [approved, mergeable]
  pre_workflow_hooks: [{run: make, description: Build}]
- {id: github.com/acme/other, workflow: other}
workflows:
  main:
    plan: {steps: [{run: "terraform plan -var a=b -out $PLANFILE"}]}
policies:
  owners: {users: [ann], teams: [sec]}
  policy_sets: [{path: /etc/policies}]`, want: `policies:
  dir: policies
  owners: ['@ann', '@acme/sec']
layers:
  - dir: net
    vars:
      a: b
`,
			notes: []string{
				"repos.yaml:6: the run step `make`", "`mergeable`", "Terrace asks for one", "copy the policies in /etc/policies",
			}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := Import(Input{
				repository(), File{"atlantis.yaml", []byte(c.repo)}, File{"repos.yaml", []byte(c.server)}, "github.com/acme/infra",
			})
			if err != nil {
				t.Fatal(err)
			}
			var settings strings.Builder
			for line := range strings.Lines(result.YAML) {
				if !strings.HasPrefix(line, "#") {
					settings.WriteString(line)
				}
			}
			if diff := cmp.Diff(c.want, settings.String()); diff != "" {
				t.Error(diff)
			}
			for _, note := range c.notes {
				if !strings.Contains(strings.Join(result.Notes, "\n"), note) || !strings.Contains(result.YAML, note) {
					t.Errorf("no note %q in\n%s", note, result.YAML)
				}
			}
		})
	}
}

func TestBadInputGivesFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"projects:\n- name: a":                      "atlantis.yaml:2:3: a project needs a `dir`",
		"projects:\n- dir: a\n  depends_on: {a: b}": "atlantis.yaml:3:",
		"projects:\n\t- dir: a":                     "atlantis.yaml:2:",
		"repos: []":                                 "give it with --repos-yaml",
	} {
		_, err := Import(Input{Tree: repository(), Repo: File{"atlantis.yaml", []byte(text)}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
