package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/planner"
)

func component(kind, name, source, more string) string {
	return fmt.Sprintf("%s %q {\n source = %q\n path = %[2]q\n%[4]s\n}\n", kind, name, source, more)
}

const keyedByPath = "remote_state {\n backend = \"s3\"\n" +
	" config = { bucket = \"states\", key = \"${path_relative_to_include()}\" }\n}"

func stackEstate() files {
	const units, modules = "${get_repo_root()}/catalog/units/", "${get_repo_root()}/catalog/modules//"
	return files{
		"root.hcl":                    keyedByPath,
		"catalog/modules/vpc/main.tf": "provider \"aws\" {}\n" + resource,
		"catalog/modules/app/main.tf": "variable \"policy\" {}\n" + uses(`file("${path.module}/${var.policy}.json")`),
		"catalog/modules/app/a.json":  "", "catalog/modules/app/b.json": "",
		"catalog/units/vpc/terragrunt.hcl": terragruntUnit(modules+"vpc", ""),
		"catalog/units/app/terragrunt.hcl": terragruntUnit(modules+"app",
			"dependency \"vpc\" {\n config_path = values.vpc\n}\ninputs = { policy = values.policy }"),
		"catalog/stacks/service/terragrunt.stack.hcl": component("unit", "app", units+"app",
			`values = { policy = values.policy, vpc = "../../../vpc" }`),
		"live/dev/terragrunt.stack.hcl": component("unit", "vpc", "../../catalog/units/vpc",
			"no_dot_terragrunt_stack = true"),
		"live/prod/policy.hcl": `locals { name = "b" }`,
		"live/prod/terragrunt.stack.hcl": component("unit", "vpc", units+"vpc", "") +
			component("stack", "shop", "../../catalog/stacks/service",
				`values = { policy = read_terragrunt_config("policy.hcl").locals.name }`),
		"live/prod/dns/terragrunt.hcl": terragruntUnit(modules+"vpc",
			"dependencies {\n paths = [\"../.terragrunt-stack/vpc\"]\n}"),
	}
}

func TestAStacksUnitsAreFoundAndItsTemplatesAreNot(t *testing.T) {
	repo := discover(t, stackEstate().with(files{"live/prod/.terragrunt-stack/vpc/stale.tf": resource}))
	equal(t, "units", describe(repo), []string{"app@prod", "dns@prod", "vpc@dev", "vpc@prod"})
	equal(t, "warnings", repo.Warnings, nil)
	app := unitOf(t, repo, "app@prod")
	equal(t, "state", app.State, "s3://states/live/prod/.terragrunt-stack/shop/.terragrunt-stack/app")
	equal(t, "order", app.DependsOn, []string{"vpc@prod"})
	equal(t, "beside the stack", unitOf(t, repo, "vpc@dev").Dir, "live/dev/vpc")
	equal(t, "stacks of a reader", unitOf(t, repo, "dns@prod").Stacks, []string{"live/prod"})
	for file, want := range map[string][]string{
		"live/prod/policy.hcl": {"app@prod", "vpc@prod"}, "live/dev/terragrunt.stack.hcl": {"vpc@dev"},
		"catalog/stacks/service/terragrunt.stack.hcl": {"app@prod"}, "catalog/modules/app/b.json": {"app@prod"},
		"catalog/modules/app/a.json": nil, "catalog/units/vpc/terragrunt.hcl": {"vpc@dev", "vpc@prod"},
		"catalog/units/vpc/new.tf": {"vpc@dev", "vpc@prod"}, "live/dev/vpc/extra.auto.tfvars": {"vpc@dev"},
		"live/prod/.terragrunt-stack/vpc/stale.tf": {"vpc@prod"},
	} {
		equal(t, file, ids(repo.Affected([]string{file})), want)
	}
	equal(t, "what a run left on disk", repo.Fingerprint("vpc@prod"), discover(t, stackEstate()).Fingerprint("vpc@prod"))
	edited := discover(t, stackEstate().with(files{"catalog/units/app/alarm.tf": resource}))
	equal(t, "a file added to a template", ids(planner.Compare(repo, edited)), []string{"app@prod"})
}

func TestATemplateThatNoStackUsesIsNoUnit(t *testing.T) {
	f := stackEstate().without("live/")
	repo := discover(t, f)
	equal(t, "units", describe(repo), nil)
	contains(t, strings.Join(repo.Warnings, "\n"), "catalog/units/vpc is taken for a template", "catalog/stacks/service")
	declared := discover(t, f.with(files{"terrace.yaml": "layers: [{dir: catalog/units/vpc}]"}))
	equal(t, "declared", describe(declared), []string{"vpc@shared"})
}

func TestAStackThatCannotBeFollowedIsNeverSilent(t *testing.T) {
	for text, want := range map[string]string{
		component("stack", "s", "git::https://host/c.git//s", ""): "from outside the repository",
		component("unit", "u", "../gone", ""):                     "not a directory of the repository",
		component("unit", "u", "${run_cmd(local.x)}", ""):         "without running anything",
		component("stack", "s", "${get_repo_root()}/prod", ""):    "holds itself",

		"locals {\n n = try(values.n, 1)\n}\n" + component("unit", "u", "git::https://h/c", ""): "may be a template",
		"unit \"u\" {": "prod/terragrunt.stack.hcl:1",
	} {
		changes := discover(t, files{"prod/terragrunt.stack.hcl": text}).Affected([]string{"prod/terragrunt.stack.hcl"})
		if len(changes) != 1 || changes[0].Unit.Problem == "" {
			t.Fatalf("%s gives %+v", text, changes)
		}
		contains(t, changes[0].Unit.Problem, want)
	}
	repo := discover(t, files{"root.hcl": "",
		"prod/terragrunt.stack.hcl": component("unit", "vpc", "git::https://h/c//v", "") +
			component("unit", "db", "git::https://h/c//d", `values = { vpc = "../vpc" }`)})
	equal(t, "remote templates", ids(repo.Affected([]string{"root.hcl"})), []string{"db@prod", "vpc@prod"})
	equal(t, "their order", repo.Units[0].DependsOn, []string{"vpc@prod"})
	equal(t, "their state", repo.Units[0].State, "terragrunt://prod/.terragrunt-stack/db")
}

func TestAllCodeInTerragruntsWorkingCopyIsTraced(t *testing.T) {
	generate := func(name, contents string) string {
		return fmt.Sprintf("generate \"g\" {\n path = %q\n contents = %s\n}\n", name, contents)
	}
	extra := func(body string) string {
		return "terraform {\n source = \"../modules//app\"\n extra_arguments \"x\" {\n" + body + "\n}\n}"
	}
	base := files{
		"root.hcl": keyedByPath, "modules/lib/main.tf": resource, "modules/other/main.tf": resource,
		"modules/app/x.json":  "",
		"modules/app/main.tf": "variable \"p\" { default = \"y\" }\n" + uses(`file("${var.p}.json")`),
		"v/x.tfvars":          `p = "x"`,
	}
	const unit, lib = "u/terragrunt.hcl", "modules/lib/main.tf"
	for name, c := range map[string]struct {
		files
		read string
	}{
		"only generated": {files{unit: generate("main.tf",
			"<<E\n"+call("l", "${get_repo_root()}/modules/lib", `n = ${get_env("N")}`)+"E")}, lib},
		"from a file": {files{"t/l.tf.in": call("l", "../lib", ""),
			unit: terragruntUnit("../modules//app", generate("l.tf", `file("../t/l.tf.in")`))}, lib},
		"from a template": {files{"t/l.tpl": call("l", "../${name}", ""),
			unit: terragruntUnit("../modules//app", generate("l.tf", `templatefile("../t/l.tpl", { name = "lib" })`))}, lib},
		"from a command":    {files{unit: generate("main.tf", `run_cmd("make")`)}, lib},
		"beside the config": {files{unit: terragruntUnit("../modules//app", ""), "u/l.tf": call("l", "../lib", "")}, lib},
		"generated values": {files{unit: terragruntUnit("../modules//app", generate("a.auto.tfvars", `"p = \"x\""`))},
			"modules/app/x.json"},
		"env_vars' file": {files{unit: extra(`env_vars = { TF_CLI_ARGS_plan = "-var-file=${get_repo_root()}/v/x.tfvars" }`)},
			"v/x.tfvars"},
		"its values": {files{unit: extra(`env_vars = { TF_CLI_ARGS = "-var-file ${get_repo_root()}/v/x.tfvars" }`)},
			"modules/app/x.json"},
		"TF_VAR": {files{unit: extra(`env_vars = { TF_VAR_p = "x" }`)}, "modules/app/x.json"},
		"JSON": {files{unit + ".json": `{"include": {"root": {"path": "../root.hcl"}},
			"terraform": {"source": "../modules//app",
			"extra_arguments": {"x": {"required_var_files": ["../v/x.tfvars"]}}}}`}, "modules/app/x.json"},
	} {
		repo := discover(t, base.with(c.files))
		equal(t, name, ids(repo.Affected([]string{c.read})), []string{"u@shared"})
		equal(t, name+": problem", unitOf(t, repo, "u@shared").Problem, "")
		equal(t, name+": another module", len(repo.Affected([]string{"modules/other/main.tf"})) > 0, name == "from a command")
	}
}

func TestExcludeIsLikeSkip(t *testing.T) {
	for body, want := range map[string]bool{
		"if = true\nactions = [\"all\"]": true, "if = true\nactions = [\"apply\"]": true,
		"if = feature.off.value\nactions = [\"plan\"]": true, "if = true\nactions = [\"destroy\"]": false,
		"if = false\nactions = [\"all\"]": false, "if = get_env(\"X\") == \"\"\nactions = [\"all\"]": false,
	} {
		repo := discover(t, files{"m/main.tf": resource, "u/terragrunt.hcl": terragruntUnit("../m", ""),
			"root.hcl": "feature \"off\" {\n default = true\n}\nexclude {\n" + body + "\n}"})
		equal(t, body, repo.Units[0].Dormant, want)
	}
}
