package runner_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
)

const typedOutputs = `
resource "terraform_data" "s" {
  for_each         = { east = "10.0.1.0/24", west = "10.0.2.0/24" }
  triggers_replace = each.value
  input            = each.value
}
locals { ids = [for s in terraform_data.s : s.id] }
output "net" { value = { id = local.ids[0], zones = toset(["a", "b"]), none = null } }
output "set" { value = toset(local.ids) }
output "list" { value = tolist(local.ids) }
output "objects" { value = toset([for name, s in terraform_data.s : { name = name, id = s.id }]) }
output "parts" { value = split("-", local.ids[0]) }
output "size" { value = length(local.ids[0]) }
output "untyped" { value = jsondecode(jsonencode(local.ids)) }
output "whole" { value = terraform_data.s }
`

func readsBase(code string) string {
	return strings.ReplaceAll(code, "BASE", "data.terraform_remote_state.base.outputs")
}

func TestOutputsWithUnknownPartsKeepTheirTypes(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		c := f.chain(files{
			"base/main.tf": backendOf("base") + typedOutputs,
			"app/main.tf": backendOf("app") + remoteState("base") + readsBase(`
resource "terraform_data" "zone" { for_each = BASE.net.zones }
resource "terraform_data" "node" { count = length(flatten([BASE.list])) }
resource "terraform_data" "all" { input = BASE }`),
			"keys/main.tf": readsBase(`resource "terraform_data" "x" { for_each = BASE.set }`) + "\n" +
				backendOf("keys") + remoteState("base"),
		})
		base := c.plan("base")
		wantActions(t, c.preview("app", "base"), "create terraform_data.all", "create terraform_data.node[0]",
			"create terraform_data.node[1]", `create terraform_data.zone["a"]`, `create terraform_data.zone["b"]`)
		contains(t, c.preview("keys", "base").Obstacle, "for_each in keys/main.tf line 1 uses a value that is known only")
		c.apply(c.job("base"), base)
		c.follow("app")
	})
}

// A data source could explain many an error away, but not these.
func TestRemovingOrRetypingAnOutputFailsItsReader(t *testing.T) {
	t.Parallel()
	c := setUp(t).chain(files{"base/main.tf": backendOf("base") + `output "name" { value = "blue" }`})
	c.deploy(c.job("base"))
	c.edit("base/main.tf", `"name" { value = "blue" }`, `"id" { value = split("-", uuid()) }`)
	c.plan("base")
	c.tree["app/backend.tf"] = backendOf("app") + remoteState("base") + readsBase("locals { base = BASE }\n") +
		`data "local_file" "lookup" { filename = "backend.tf" }`
	for expression, want := range map[string]string{
		"upper(local.base.id)": "string required", `local.base["name"]`: `removes the output "name"`,
	} {
		c.tree["app/main.tf"] = `output "name" { value = ` + expression + " }"
		_, err := c.Preview(t.Context(), c.job("app", "base"))
		mustFail(t, err, "on app/main.tf line 1", want)
	}
}

func TestAPreviewListsNothingOfItsOwn(t *testing.T) {
	t.Parallel()
	c := setUp(t).chain(files{
		"base/main.tf": backendOf("base") + typedOutputs,
		"app/main.tf": backendOf("app") + readsBase(`
resource "terraform_data" "first" {}
resource "terraform_data" "second" { input = BASE.list }
`) + strings.Replace(remoteState("base"), "\n", "\ndepends_on = [terraform_data.first]\n", 1),
	})
	c.plan("base")
	wantActions(t, c.preview("app", "base"), "create terraform_data.first", "create terraform_data.second")
}

func TestAWorkspaceIsFoundInAListOfOne(t *testing.T) {
	t.Parallel()
	const settings = "hostname = \"127.0.0.1:9\"\norganization = \"acme\"\n" // which nothing may need
	c := setUp(t).chain(files{
		"base/main.tf": "terraform {\nbackend \"remote\" {\n" + settings + "workspaces { name = \"base\" }\n}\n}",
		"app/main.tf": backendOf("app") + readsBase(`
resource "terraform_data" "name" { input = BASE.name }
data "terraform_remote_state" "base" {
  backend = "remote"
  config  = { `+settings+`workspaces = [{ name = "base" }] }
}`),
	})
	name := plan.Output{Value: diff.Value{Kind: diff.String, Text: "blue"}, Changes: true}
	c.found["base"] = runner.Findings{Outputs: plan.Outputs{"name": name}}
	wantActions(t, c.preview("app", "base"), "create terraform_data.name")
}

func TestAGuessedTypeFailsNoReader(t *testing.T) {
	t.Parallel()
	c := setUp(t).chain(files{
		"base/main.tf": backendOf("base") + typedOutputs,
		"app/main.tf": backendOf("app") + remoteState("base") +
			readsBase(`resource "terraform_data" "zone" { for_each = BASE.net.zones }`),
	})
	outputs := c.plan("base").Outputs
	net := outputs["net"]
	net.Type, net.TypeGuessed = nil, true // as from an encrypted plan
	outputs["net"] = net
	contains(t, c.preview("app", "base").Obstacle, "it cannot be planned yet")
}

func TestTerragruntKeepsUnknownValuesApart(t *testing.T) {
	t.Parallel()
	c := setUp(t).chain(files{
		"base/terragrunt.hcl": "",
		"base/main.tf":        backendOf("base") + typedOutputs,
		"app/terragrunt.hcl": `
dependency "base" { config_path = "../base" }
inputs = {
  ids     = sort(distinct(concat(dependency.base.outputs.list, ["8"])))
  parts   = dependency.base.outputs.parts
  first   = dependency.base.outputs.parts[0]
  size    = dependency.base.outputs.size + 1
  untyped = dependency.base.outputs.untyped
}`,
		"app/main.tf": backendOf("app") + `
variable "ids" { type = list(string) }
variable "parts" { type = list(string) }
variable "first" { type = string }
variable "size" { type = number }
variable "untyped" { type = list(string) }
output "rest" { value = [var.parts, var.first, var.size, var.untyped] }
resource "terraform_data" "node" {
  count = length(flatten(var.ids))
  input = var.ids[count.index]
}`,
	})
	base := c.plan("base")
	app := c.preview("app", "base")
	wantActions(t, app, "create terraform_data.node[0]", "create terraform_data.node[1]", "create terraform_data.node[2]")
	lacks(t, shown(app.Findings), `"8"`) // its place is not known
	c.apply(c.job("base"), base)
	c.follow("app")
}
