package runner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/runner/preview"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// A chain is a repository whose units are named after their directories. In its files, STATE is the state server.
type chain struct {
	*fixture
	tree  files
	found map[string]runner.Findings // the last of each unit
}

func (f *fixture) chain(tree files) *chain {
	return &chain{fixture: f, tree: maps.Clone(tree), found: map[string]runner.Findings{}}
}

func backendOf(name string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" { address = \"STATE/%s\" }\n}\n", name)
}

func remoteState(name string) string {
	const block = "data \"terraform_remote_state\" %q {\n backend = \"http\"\n config = { address = \"STATE/%[1]s\" }\n}\n"
	return fmt.Sprintf(block, name)
}

func (c *chain) edit(name, old, with string) {
	c.tree[name] = strings.Replace(c.tree[name], old, with, 1)
}

func (c *chain) job(dir string, upstreams ...string) runner.Job { return c.jobs()(dir, upstreams...) }

// jobs commits the tree. It returns each unit as discovery finds it, with the planned outputs of some upstreams.
func (c *chain) jobs() func(dir string, upstreams ...string) runner.Job {
	tree, fsys := files{}, fstest.MapFS{}
	for name, text := range c.tree {
		tree[name] = strings.ReplaceAll(text, "STATE", c.states.URL)
		fsys[name] = &fstest.MapFile{Data: []byte(tree[name])}
	}
	repo, err := planner.Discover(fsys, config.Config{}, nil)
	must(c.t, err)
	unitIn := func(dir string) planner.Unit {
		return repo.Units[slices.IndexFunc(repo.Units, func(u planner.Unit) bool { return u.Dir == dir })]
	}
	shared := runner.Job{
		Repo: repository, Source: c.host.only(tree), Scope: "chain", GitToken: giveToken, Key: []byte("key"),
	}
	return func(dir string, upstreams ...string) runner.Job {
		job := shared
		job.Unit = unitIn(dir)
		job.Unit.Tool.Name = c.tool
		for _, name := range upstreams {
			id, outputs := unitIn(name).ID, c.found[name].Outputs
			job.Upstreams = append(job.Upstreams, preview.Upstream{
				Unit: id, Sites: repo.ReadSites(job.Unit.ID, id), Outputs: outputs, Unforeseen: outputs == nil,
			})
		}
		return job
	}
}

func (c *chain) plan(dir string) runner.Planned {
	c.t.Helper()
	planned := c.fixture.plan(c.job(dir))
	c.found[dir] = planned.Findings
	return planned
}

func (c *chain) preview(dir string, upstreams ...string) runner.Previewed {
	c.t.Helper()
	previewed, err := c.Preview(c.t.Context(), c.job(dir, upstreams...))
	must(c.t, err)
	c.found[dir] = previewed.Findings
	return previewed
}

// follow plans a unit for real, holds that against its preview, and applies it.
func (c *chain) follow(dir string) {
	c.t.Helper()
	previewed := c.found[dir]
	planned := c.plan(dir)
	if !summarizer.Within(planned.Summary, previewed.Summary, nil) || planned.Resolved != previewed.Resolved {
		c.t.Fatalf("%s is not within its preview:\n%s\n\npreviewed:\n%s", dir, shown(planned.Findings), shown(previewed))
	}
	if planned.Summary.HasChanges() {
		c.apply(c.job(dir), planned)
	}
}

func shown(found runner.Findings) string {
	return strings.Join(summarizer.UnitSummary{Unit: summarizer.Unit{Plan: found.Summary}}.Diff(), "\n")
}

func wantActions(t *testing.T, previewed runner.Previewed, want ...string) {
	t.Helper()
	if previewed.Obstacle != "" {
		t.Fatal("no preview: " + previewed.Obstacle)
	}
	var got []string
	for _, change := range previewed.Summary.Changes {
		got = append(got, string(change.Action)+" "+change.Address)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("previewed %q, want %q", got, want)
	}
}

const subnets = `
resource "terraform_data" "subnet" {
  for_each         = { east = "10.0.1.0/24", west = "10.0.2.0/24" }
  triggers_replace = each.value
}
output "net" {
  value = { ids = { for name, subnet in terraform_data.subnet : name => subnet.id }, zones = toset(["a", "b"]) }
}
output "name" { value = "blue" }
output "password" {
  value     = "first-secret"
  sensitive = true
}
`

func TestReadersOfEveryShapeArePreviewed(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		c := f.chain(files{
			"base/main.tf":  backendOf("base") + subnets,
			"other/main.tf": backendOf("other") + `output "name" { value = "other" }`,
			"modules/read/main.tf": `
variable "layer" {}
data "terraform_remote_state" "it" {
  count   = 1
  backend = "http"
  config  = { address = "STATE/${[var.layer][count.index]}" }
}
resource "terraform_data" "name" { input = data.terraform_remote_state.it[0].outputs.name }`,
			"cluster/main.tf": backendOf("cluster") + remoteState("base") + `
data "terraform_remote_state" "each" {
  for_each = toset(["base", "other"])
  backend  = "http"
  config   = { address = "STATE/${each.key}" }
  defaults = { absent = "default" }
}
module "read" {
  for_each = toset(["base", "other"])
  source   = "../modules/read"
  layer    = each.key
}
locals { net = data.terraform_remote_state.base.outputs.net }
resource "terraform_data" "east" { triggers_replace = local.net.ids.east }
resource "terraform_data" "west" { triggers_replace = [local.net.ids.west, local.net.zones] }
resource "terraform_data" "login" { input = "pw=${data.terraform_remote_state.base.outputs.password}" }
resource "terraform_data" "each" {
  for_each   = data.terraform_remote_state.each
  input      = [each.value.outputs.name, each.value.outputs.absent]
  depends_on = [data.terraform_remote_state.base]
}
output "id" { value = terraform_data.east.id }`,
			"shop/main.tf": backendOf("shop"),
			"shop/cdk.tf.json": `{"data": {"terraform_remote_state": {"cluster": {
  "backend": "http", "config": {"address": "STATE/${lower(\"cluster\")}"}}}},
"resource": {"terraform_data": {"front": {"triggers_replace": "${data.terraform_remote_state.cluster.outputs.id}"}}}}`,
		})
		c.deploy(c.job("other"))

		base := c.plan("base") // nothing exists yet
		if previewed := c.preview("cluster", "base"); previewed.Summary == nil || previewed.Summary.Counts.Create != 7 {
			t.Fatalf("from nothing: %s%s", previewed.Obstacle, shown(previewed.Findings))
		}
		wantActions(t, c.preview("shop", "cluster"), "create terraform_data.front")
		c.apply(c.job("base"), base)
		c.follow("cluster")
		c.follow("shop")

		c.edit("base/main.tf", "10.0.1.0", "10.0.9.0")
		c.edit("base/main.tf", "blue", "green")
		c.edit("base/main.tf", "first-secret", "second-secret")
		base = c.plan("base")
		cluster := c.preview("cluster", "base")
		wantActions(t, cluster, "delete,create terraform_data.east", "update terraform_data.login",
			`update terraform_data.each["base"]`, `update module.read["base"].terraform_data.name`)
		contains(t, shown(cluster.Findings), `"green"`)
		lacks(t, shown(cluster.Findings), "-secret")
		shop := c.preview("shop", "cluster")
		wantActions(t, shop, "delete,create terraform_data.front")
		if origin := shop.Summary.Changes[0].Follows; origin.Address != "terraform_data.east" {
			t.Errorf("the shop follows from %+v", origin)
		}
		c.apply(c.job("base"), base)
		c.follow("cluster")
	})
}

func TestPreviewTellsMistakesFromObstacles(t *testing.T) {
	t.Parallel()
	const outputs = "data.terraform_remote_state.base.outputs"
	const unknownKeys = `resource "terraform_data" "x" { for_each = toset(values(` + outputs + `.net.ids)) }` + "\n"
	c := setUp(t).chain(files{"base/main.tf": backendOf("base") + subnets})
	c.deploy(c.job("base"))
	c.edit("base/main.tf", "10.0.1.0", "10.0.9.0")
	c.edit("base/main.tf", `output "name"`, `output "title"`)
	c.plan("base")
	for _, test := range []struct{ code, obstacle, mistake string }{
		{code: unknownKeys, obstacle: "the for_each in app/main.tf line 1 uses a value that is known only after apply"},
		{
			code:     "locals { id = " + outputs + ".net.ids.east }\nprovider \"random\" { setting = local.id }",
			obstacle: "a provider's settings use a value that is known only after apply",
		},
		{
			code:    strings.NewReplacer("{", "{\ninput = "+outputs+".name\n", "}", "\n}").Replace(unknownKeys),
			mistake: "on app/main.tf line 2\n" + `This change removes the output "name" from base`,
		},
		{
			code:     unknownKeys + "locals { name = try(" + outputs + ".name, null) }",
			obstacle: "the for_each in app/main.tf line 1 uses a value that is known only after apply",
		},
		{code: unknownKeys + `resource "terraform_data" "y" { inptu = 1 }`, mistake: "inptu"},
		{
			code:    "\n" + `output "name" { value = ` + outputs + ".name }",
			mistake: "on app/main.tf line 2\n" + `This change removes the output "name" from base`,
		},
		{code: `output "name" { value = "x-${` + outputs + `.net.zones}" }`, mistake: "on app/main.tf line 1"},
	} {
		c.tree["app/main.tf"], c.tree["app/backend.tf"] = test.code, backendOf("app")+remoteState("base")
		previewed, err := c.Preview(t.Context(), c.job("app", "base"))
		if test.mistake != "" {
			mustFail(t, err, test.mistake)
		} else if err != nil || previewed.Obstacle != test.obstacle {
			t.Errorf("got %q and %v, want %q", previewed.Obstacle, err, test.obstacle)
		}
	}
}

func TestTerragruntNeedsNoMocks(t *testing.T) {
	t.Parallel()
	const include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	c := setUp(t).chain(files{
		"root.hcl": `
remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "STATE/${path_relative_to_include()}" }
}`,
		"base/terragrunt.hcl": include,
		"base/main.tf":        subnets,
		"app/terragrunt.hcl": include + `
terraform { source = "../modules//app" }
dependency "base" { config_path = "../base" }
inputs = {
  name    = dependency.base.outputs.name
  subnets = { for name, id in dependency.base.outputs.net.ids : name => { id = upper(id) } }
}`,
		"modules/app/main.tf": `
variable "name" { type = string }
variable "subnets" {
  type = map(object({ id = string, size = optional(number, 3) }))
  validation {
    condition     = length(var.subnets.east.id) == 36
    error_message = "Not an id."
  }
}
resource "terraform_data" "node" {
  for_each         = var.subnets
  triggers_replace = each.value.id
  input            = "${var.name}-${each.value.size}"
}`,
	})
	base := c.plan("base")
	wantActions(t, c.preview("app", "base"), `create terraform_data.node["east"]`, `create terraform_data.node["west"]`)
	contains(t, shown(c.found["app"]), `"blue-3"`)
	c.apply(c.job("base"), base)
	c.follow("app")

	c.edit("base/main.tf", "10.0.1.0", "10.0.9.0")
	c.plan("base")
	wantActions(t, c.preview("app", "base"), `delete,create terraform_data.node["east"]`)

	c.edit("base/main.tf", `output "name"`, `output "title"`)
	c.plan("base")
	_, err := c.Preview(t.Context(), c.job("app", "base"))
	mustFail(t, err, "app/terragrunt.hcl line 6", `removes the output "name"`)
}

func TestTerragruntsMocksGiveWayInMergedIncludes(t *testing.T) {
	t.Parallel()
	c := setUp(t).chain(files{
		"base/terragrunt.hcl": "",
		"base/main.tf":        backendOf("base") + `output "zones" { value = ["a", "b"] }`,
		"common/app.hcl": `
dependency "base" {
  config_path                             = "${get_terragrunt_dir()}/../base"
  mock_outputs                            = { zones = ["mock"] }
  mock_outputs_allowed_terraform_commands = ["validate"]
}
inputs = { zones = dependency.base.outputs.zones }`,
		"app/terragrunt.hcl": `
include "common" {
  path           = "../common/app.hcl"
  merge_strategy = "deep"
}
dependency "base" {
  config_path  = "../base"
  mock_outputs = { zones = ["other"] }
}`,
		"app/main.tf": backendOf("app") + `
variable "zones" { type = list(string) }
resource "terraform_data" "node" { count = length(var.zones) }`,
	})
	c.plan("base")
	wantActions(t, c.preview("app", "base"), "create terraform_data.node[0]", "create terraform_data.node[1]")
}
