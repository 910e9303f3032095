package planner_test

import (
	"fmt"
	"testing"

	"github.com/terrace/terrace/planner"
)

const terragruntRoot = `
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}
remote_state {
  backend = "s3"
  config = {
    bucket = "states-${local.env.name}"
    key    = "${path_relative_to_include()}/terraform.tfstate"
  }
}
inputs = { name = local.env.name }
`

func terragruntUnit(source, more string) string {
	return fmt.Sprintf(
		"include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = %q\n}\n%s", source,
		more)
}

func terragruntEstate(apps int) files {
	f := files{
		"live/root.hcl": terragruntRoot, "modules/vpc/main.tf": partial + "provider \"aws\" {}\n" + resource,
		"modules/app/README.md": "",
		"modules/app/main.tf": "variable \"name\" {}\n" + call("lib", "../lib", "") +
			uses(`file("${path.module}/${var.name}.json")`),
		"modules/app/dev.json": "{}", "modules/lib/main.tf": resource,
	}
	for _, name := range []string{"dev", "prod"} {
		f["live/"+name+"/env.hcl"] = fmt.Sprintf("locals {\n  name = %q\n}", name)
		f["live/"+name+"/vpc/terragrunt.hcl"] = terragruntUnit("${get_repo_root()}/modules/vpc", "")
		for i := range apps {
			f[fmt.Sprintf("live/%s/app%d/terragrunt.hcl", name, i)] = terragruntUnit("../../../modules//app",
				"dependency \"vpc\" {\n  config_path = \"../vpc\"\n  mock_outputs = { id = \"x\" }\n}\n"+
					"inputs = { vpc = dependency.vpc.outputs.id }")
		}
	}
	return f
}

func TestTerragruntUnits(t *testing.T) {
	repo := discover(t, terragruntEstate(1))
	equal(t, "units", describe(repo), []string{"app0@dev", "app0@prod", "vpc@dev", "vpc@prod"})
	app := unitOf(t, repo, "app0@prod")
	equal(t, "Terragrunt", app.Terragrunt, true)
	equal(t, "state", app.State, "s3://states-prod/prod/app0/terraform.tfstate")
	equal(t, "reads", app.Reads, []planner.Read{
		{Upstream: "vpc@prod", Dir: "live/prod/vpc", Outputs: []string{"id"}, Mocked: true},
	})
	for file, want := range map[string][]string{
		"live/root.hcl": {"app0@dev", "app0@prod", "vpc@dev", "vpc@prod"}, "live/dev/env.hcl": {"app0@dev", "vpc@dev"},
		"live/prod/root.hcl": {"app0@prod", "vpc@prod"}, "modules/app/dev.json": {"app0@dev"}, "modules/app/README.md": nil,
		"live/dev/vpc/policy.json": {"vpc@dev"},
	} {
		equal(t, file, ids(repo.Affected([]string{file})), want)
	}
	equal(t, "chain", repo.Affected([]string{"modules/lib/main.tf"})[0].Reasons[0].Via, []string{
		"modules/app", "modules/lib",
	})
}

func TestTerragruntWidensWhatItCannotEvaluate(t *testing.T) {
	repo := discover(t, files{
		"tg/terragrunt.hcl": "locals {\n out = jsondecode(run_cmd(\"${get_parent_terragrunt_dir()}/locals.py\"))\n}\n" +
			"remote_state {\n backend = \"s3\"\n config = local.out\n}",
		"tg/locals.py": "", "tg/prod/account.json": "", "modules/db/main.tf": "provider \"aws\" {}\n" + resource,
		"tg/prod/db/terragrunt.hcl": "include {\n path = find_in_parent_folders()\n}\nterraform {\n" +
			" source = \"${get_env(\"BASE\")}//db\"\n}",
	})
	equal(t, "units", describe(repo), []string{"db@prod"})
	equal(t, "state", repo.Units[0].State, "terragrunt://tg/prod/db")
	equal(t, "inputs", repo.Inputs("db@prod"), []string{
		"modules/db/main.tf", "tg/locals.py", "tg/prod/account.json", "tg/prod/db/terragrunt.hcl", "tg/terragrunt.hcl",
	})
}

func TestTerragruntForms(t *testing.T) {
	repo := discover(t, files{
		"root.hcl": "generate \"b\" {\n path = \"b.tf\"\n contents = <<EOF\n" + root("${get_aws_account_id()}/x") + "EOF\n}",
		"app.hcl": "locals {\n base = \"git::https://host/m.git\"\n}\ngenerate \"b\" {\n path = \"b.tf\"\n" +
			" contents = <<EOF\n" + root("${path_relative_to_include()}") + "EOF\n}",
		"a/terragrunt.hcl": "include \"app\" {\n path = \"../app.hcl\"\n expose = true\n}\nterraform {\n" +
			" source = \"${include.app.locals.base}//a?ref=v1\"\n" +
			" extra_arguments \"v\" {\n optional_var_files = [\"${get_terragrunt_dir()}/../x.tfvars\"]\n}\n}\ndependencies {\n" +
			" paths = [\"../b\"]\n}\nterraform_binary = \"tofu\"",
		"b/terragrunt.hcl": "", "b/main.tf": resource,
		"c/terragrunt.hcl":      "include {\n path = find_in_parent_folders(\"gone.hcl\")\n}",
		"d/terragrunt.hcl":      "terraform {",
		"prod/e/terragrunt.hcl": terragruntUnit("../../m", ""), "m/main.tf": needsN, "prod_config.tfvars": "n = 1",
	})
	equal(t, "units", describe(repo), []string{
		"a@shared", "b@shared local", "c@shared PROBLEM", "d@shared PROBLEM", "e@prod prod_config.tfvars",
	})
	a := repo.Units[0]
	equal(t, "state", a.State, "s3://states/a")
	equal(t, "tool", a.Tool.Name, "tofu")
	equal(t, "modules", a.Modules, []planner.Module{{Source: "git::https://host/m.git//a", Version: "v1"}})
	equal(t, "order", a.Reads, []planner.Read{{Upstream: "b@shared", Dir: "b", Declared: true}})
	equal(t, "var file", ids(repo.Affected([]string{"x.tfvars"})), []string{"a@shared"})
}
