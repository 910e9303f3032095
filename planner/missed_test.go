package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/terrace/terrace/planner"
)

// A feed is a repository, and a file that alters what the unit in dir deploys.
type feed struct {
	files
	file, dir string
}

// check returns the unit, if the file affects it and no file affects it for being there.
func (f feed) check(t *testing.T, base files) planner.Unit {
	t.Helper()
	repo := discover(t, base.with(files{f.file: "", "README.md": ""}).with(base).with(f.files))
	changes := repo.Affected([]string{f.file})
	i := slices.IndexFunc(changes, func(c planner.Change) bool { return c.Unit.Dir == f.dir })
	if i < 0 {
		t.Fatalf("%s affects %q of %q, and not %s", f.file, ids(changes), describe(repo), f.dir)
	}
	equal(t, "the README", ids(repo.Affected([]string{"README.md"})), nil)
	return changes[i].Unit
}

func generating(name, contents string) files {
	return files{"u/terragrunt.hcl": terragruntUnit("../modules//app",
		fmt.Sprintf("generate \"g\" {\n path = %q\n contents = <<E\n%s\nE\n}\n", name, contents))}
}

func TestAScriptThatWritesProvidersCallsNoModule(t *testing.T) {
	repo := discover(t, generating("terragrunt-generated-providers.tf", `${run_cmd("../gen.sh")}`).with(files{
		"root.hcl": keyedByPath, "gen.sh": `echo 'provider "aws" {}'`, "modules/app/main.tf": "", "modules/lib/main.tf": "",
	}))
	equal(t, "the script", ids(repo.Affected([]string{"gen.sh"})), []string{"u@shared"})
	equal(t, "another module", ids(repo.Affected([]string{"modules/lib/main.tf"})), nil)
}

func TestWhatFeedsATerragruntUnit(t *testing.T) {
	const unit, stack, lib, data = "u/terragrunt.hcl", "live/terragrunt.stack.hcl", "modules/lib/main.tf", "data/x.json"
	const made, nested = "live/.terragrunt-stack/a", "live/.terragrunt-stack/s/.terragrunt-stack/a"
	const withCAS, remote = "update_source_with_cas = true", "git::https://h/c//a"
	base := files{
		"root.hcl": keyedByPath, lib: uses(`file("${path.module}/policy.json")`),
		"modules/app/main.tf":            "variable \"p\" { default = \"y\" }\n" + uses(`file("../../data/${var.p}.json")`),
		"catalog/units/a/terragrunt.hcl": terragruntUnit("${get_repo_root()}/modules//app", ""),
	}
	const unknown = "${run_cmd(local.x)}"
	toLib := "autoinclude {\nterraform {\n source = \"${get_repo_root()}/modules//lib\"\n}\n}"
	for name, f := range map[string]feed{
		"unknown code, whatever its name": {generating("stateful.tf", unknown), lib, "u"},
		"unknown code after a comment":    {generating("x.tf", "# {\nlocals { a = 1 }\n"+unknown), lib, "u"},
		"a script's providers": {generating("providers.tf", `${run_cmd("../gen.sh")}`).with(files{
			"gen.sh": `echo "module \"m\" { source = \"$1\" }"`}), lib, "u"},
		"unknown code's data":           {generating("x.tf", unknown), "modules/lib/policy.json", "u"},
		"unknown arguments":             {generating("x.tf", call("l", "${get_repo_root()}/modules/lib", unknown)), lib, "u"},
		"a call from an unknown folder": {generating("x.tf", call("l", unknown+"/lib", "")), lib, "u"},
		"an unknown call":               {generating("x.tf", call("l", unknown, "")), lib, "u"},
		"a call beside the config":      {generating("x.tf", call("l", "./own", "")), "u/own/main.tf", "u"},
		"an unknown source":             {files{unit: terragruntUnit("${get_env(local.x)}", "")}, lib, "u"},
		"the source's own values": {
			files{unit: terragruntUnit("../modules//app", ""), "modules/app/a.auto.tfvars": `p = "x"`}, data, "u"},
		"-var": {files{unit: "terraform {\n source = \"../modules//app\"\n extra_arguments \"x\" {\n" +
			"arguments = [\"-var\", \"p=x\"]\n}\n}"}, data, "u"},
		"a marked glob": {files{unit: terragruntUnit("../modules//app",
			`locals { x = mark_glob_as_read("${get_repo_root()}/data/{*.yaml,*.json}") }`)}, data, "u"},
		"a committed autoinclude": {files{unit: terragruntUnit("../modules//app", ""),
			"u/terragrunt.autoinclude.hcl": `terraform { source = "../modules//lib" }`}, lib, "u"},
		"an autoinclude's source": {files{stack: component("unit", "a", "../catalog/units/a", toLib)}, lib, made},
		"an autoinclude's inputs": {
			files{stack: component("unit", "a", "../catalog/units/a", "autoinclude {\ninputs = { p = \"x\" }\n}")}, data, made},
		"an autoinclude's unit": {files{"catalog/stacks/s/terragrunt.stack.hcl": "",
			stack: component("stack", "s", "../catalog/stacks/s",
				"autoinclude {\n"+component("unit", "a", "${get_repo_root()}/catalog/units/a", "")+"}")},
			"modules/app/main.tf", nested},
		"sources from the template": {files{stack: component("stack", "s", "../catalog/stacks/s", ""),
			"catalog/stacks/s/terragrunt.stack.hcl": component("unit", "a", "../..//units/a", withCAS),
			"catalog/units/a/terragrunt.hcl":        "terraform {\n source = \"../../..//modules/lib\"\n" + withCAS + "\n}",
		}, lib, nested},
		"a remote template's folder": {
			files{stack: component("unit", "a", remote, `values = { dir = "./src" }`)}, "live/src/index.js", made},
		"a remote template's file": {
			files{stack: component("unit", "a", remote, `values = { policy = "data/x.json" }`)}, data, made},
	} {
		t.Run(name, func(t *testing.T) { equal(t, "problem", f.check(t, base).Problem, "") })
	}
}

func TestWhatMayBeATemplateIsNeverApplied(t *testing.T) {
	const stack = "live/terragrunt.stack.hcl"
	used, plain := component("unit", "a", "../parts/a", ""), terragruntUnit("../../m", "")
	for name, f := range map[string]files{
		"disabled":        {stack: component("unit", "b", "../parts/b", "enabled = false")},
		"at a tag":        {stack: component("unit", "b", "git::https://h/self//parts/b?ref=v1", "")},
		"among templates": {stack: used, "parts/a/terragrunt.hcl": plain},
		"without values": {stack: component("unit", "c", "git::https://h/c", ""),
			"parts/b/terragrunt.hcl": plain + "inputs = { n = try(values.n, 1) }"},
	} {
		repo := discover(t, files{"root.hcl": keyedByPath, "m/main.tf": resource, "parts/b/terragrunt.hcl": plain}.with(f))
		if slices.ContainsFunc(repo.Units, func(u planner.Unit) bool { return u.Dir == "parts/b" && u.Problem == "" }) {
			t.Errorf("%s: the template is a unit: %q", name, describe(repo))
		}
	}
}

func TestWhatFeedsAGenerator(t *testing.T) {
	const stack, globals, app = "app/stack.tm.hcl", "globals.tm.hcl", "components/terraform/app"
	generate := func(name, more string) string {
		return fmt.Sprintf("generate_hcl %q {\n%s\ncontent {\n a = 1\n}\n}\n", name, more)
	}
	missing := "stack {}\n" + generate("main.tf", "")
	atmos := files{"atmos.yaml": "", "stacks/prod.yaml": "", app + "/main.tf": resource}
	cdktf := files{"app/cdktf.json": "{}", "app/main.ts": `import {a} from "../lib/a"`, "lib/a.ts": `import "../b/b"`}
	for name, f := range map[string]feed{
		"a file that Terramate reads": {files{stack: missing,
			globals: `globals { a = tm_file("${terramate.root.path.fs.absolute}/data/a.json") }`}, "data/a.json", "app"},
		"a file in the stack": {files{stack: missing}, "app/policy.json", "app"},
		"a computed module's data": {files{"modules/m/main.tf": resource, stack: "stack {}\ngenerate_hcl \"main.tf\" {\n" +
			"content {\n" + call("m", "${global.root}/modules/m", "") + "}\n}"}, "modules/m/a.json", "app"},
		"generated data": {
			files{stack: "stack {}\n" + generate("a.json", ""), "app/main.tf": root("app") + uses(`file("a.json")`)},
			globals, "app"},
		"generated Terragrunt": {files{stack: "stack {}\n" + generate("terragrunt.hcl", "")}, globals, "app"},
		"generated from the top": {files{stack: "stack {}",
			"all.tm.hcl": "generate_file \"/app/main.tf\" {\n context = root\n content = \"\"\n}"}, globals, "app"},
		"ignored by git": {files{"app/backend.tf": root("app"), ".gitignore": "_gen*.tf\r\n",
			stack: "stack {}\n" + generate("backend.tf", "") + generate("_gen.tf", "condition = global.x")}, globals, "app"},
		"Terramate's variables": {files{stack: "stack {}", "app/main.tf": root("app"),
			"terramate.tm.hcl": "terramate {\nconfig {\nrun {\nenv {\nTF_VAR_n = global.n\n}\n}\n}\n}"}, globals, "app"},
		"a stack called docs": {files{"docs/stack.tm.hcl": missing}, globals, "docs"},

		"an included file": {atmos.with(files{"stacks/prod.yaml": "a: !include config/a.json"}), "config/a.json", app},
		"an imported manifest": {
			atmos.with(files{"stacks/prod.yaml": "import:\n  - ../shared/a"}), "shared/a.yaml", app},
		"imported settings": {atmos.with(files{"atmos.yaml": "import: [conf/*.yaml]"}), "conf/a.yaml", app},
		"folders set elsewhere": {files{"atmos.yaml": "", "c/app/main.tf": needsN + resource,
			"atmos.d/a.yaml": "stacks: {base_path: s}\ncomponents: {terraform: {base_path: c}}"}, "s/a.yaml", "c/app"},
		"no atmos.yaml": {files{app + "/main.tf": resource, "stacks/prod.yaml": "components:\n  terraform: {}"},
			"stacks/prod.yaml", app},
		"a component called docs": {atmos.with(files{"components/terraform/docs/main.tf": resource}),
			"components/terraform/docs/main.tf", "components/terraform/docs"},

		"an import":        {cdktf, "lib/a.ts", "app"},
		"an import's own":  {cdktf, "b/b.ts", "app"},
		"a project's code": {cdktf, "app/modules/m/main.tf", "app"},
	} {
		t.Run(name, func(t *testing.T) { contains(t, f.check(t, files{}).Problem, "cannot run it") })
	}
	watching := files{"docs/main.tf": root("docs"), "docs/stack.tm.hcl": `stack { watch = ["/v.txt"] }`}
	equal(t, "a watch", feed{watching, "v.txt", "docs"}.check(t, files{}).Problem, "")
}
