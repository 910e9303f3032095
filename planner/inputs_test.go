package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

func uses(expression string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"x\" {\n  input = %s\n}\n", expression)
}

// Each case's code is in app/main.tf. The files to read and not to read all exist.
func TestWhatAUnitReads(t *testing.T) {
	for name, c := range map[string]struct {
		code       string
		more       files
		reads, not string
	}{
		"own files": {
			"",
			nil,
			"app/b.tf app/b.tofu app/terraform.tfvars app/.terraform.lock.hcl",
			"app/README.md app/x.json app/.hidden.tf app/tests/a.tftest.hcl app/sub/c.tf",
		},
		"modules": {
			call("a", "../m/a", ""),
			files{"m/a/main.tf": call("b", "./b", "")},
			"m/a/b/main.tf",
			"m/a/README.md m/a/c/main.tf m/ab/main.tf",
		},
		"a bare path in a module starts at the root": {
			call("a", "../m", ""),
			files{"m/main.tf": uses(`[file("x.txt"), filemd5("${path.module}/y.txt"), file("${path.cwd}/z.txt")]`)},
			"app/x.txt m/y.txt app/z.txt",
			"m/x.txt app/y.txt",
		},
		"locals and arguments": {
			"locals {\n base = abspath(\"${path.module}/../data\")\n}\n" + call("a", "../m", `dir = local.base`),
			files{"m/main.tf": "variable \"dir\" {}\n" + uses(`file(format("%s/%s.json", var.dir, lower("A")))`)},
			"data/a.json",
			"data/b.json",
		},
		"a computed name": {
			uses(`templatefile("../t/${data.x_y.z.id}.tpl", {})`), nil, "t/a.tpl t/deep/b.tpl", "t/a.txt u/a.tpl",
		},
		"an unknown path": {
			uses(`file(data.x_y.z.id)`),
			files{"app/nested/main.tf": root("n")},
			"app/a.json app/sub/b",
			"app/README.md app/nested/c.json other/d.json",
		},
		"fileset": {
			uses(`[for f in fileset(path.module, "../p/**/*.json") : file(f)]`),
			nil,
			"p/a.json p/x/b.json",
			"p/a.yaml app/a.json",
		},
		"for_each": {
			"resource \"a_b\" \"c\" {\n for_each = { a = { p = \"one\" }, b = { p = \"two\" } }\n" +
				" body = file(\"${each.value.p}.txt\")\n}",
			nil,
			"app/one.txt app/two.txt",
			"app/three.txt",
		},
		"dynamic blocks": {
			"resource \"a_b\" \"c\" {\n dynamic \"rule\" {\n for_each = [\"a\"]\n" +
				" content { body = file(\"r/${rule.value}\") }\n}\n}",
			nil,
			"app/r/a",
			"app/r/b",
		},
		"both arms": {uses(`true ? file("a") : file("b")`), nil, "app/a app/b", "app/c"},
		"paths within data": {
			uses(`file(yamldecode(file("c.yaml")).policy)`),
			files{"app/c.yaml": "policy: ../p/a.json"},
			"app/c.yaml p/a.json",
			"p/b.json",
		},
		"optional attributes": {
			"variable \"v\" {\n type = object({ p = optional(string, \"../d.txt\") })\n default = {}\n}\n" +
				uses(`file(var.v.p)`),
			nil,
			"d.txt",
			"app/d.txt",
		},
		"a module's output": {
			call("a", "../m", "") + uses(`file(module.a.p)`),
			files{"m/main.tf": `output "p" { value = "${path.module}/p.txt" }`},
			"m/p.txt",
			"app/p.txt",
		},
		"a template that reads": {
			uses(`templatefile("t.tpl", { dir = "../x" })`), files{"app/t.tpl": `${file("${dir}/a")}`}, "x/a", "x/b",
		},
		"an archive": {
			"data \"archive_file\" \"z\" {\n source_dir = \"${path.module}/../src\"\n output_path = \"z.zip\"\n}\n" +
				uses(`filemd5(data.archive_file.z.output_path)`),
			nil,
			"src/a.py src/README.md src/lib/b.py",
			"app/other.txt",
		},
		"a remote module's argument": {
			call("a", "acme/lambda/aws", `functions = { f = { source_path = "fn" } }`), nil, "app/fn/a.py", "app/b.py",
		},
		"scripts": {
			"resource \"terraform_data\" \"p\" {\n provisioner \"local-exec\" { command = \"cd ${path.module} && bash " +
				"../bin/a.sh ${self.id}\" }\n}\n" +
				"data \"external\" \"e\" {\n program = [\"python3\", \"b.py\"]\n working_dir = \"../tools\"\n}",
			nil,
			"bin/a.sh tools/b.py",
			"bin/c.sh app/README.md",
		},
		"links": {
			uses(`file("d/x.txt")`),
			files{"app/v.tf": "-> ../common/v.tf", "app/d": "-> ../data"},
			"common/v.tf data/x.txt",
			"common/w.tf data/y.txt",
		},
		"JSON syntax": {
			"",
			files{
				"app/x.tf.json": `{"module": {"m": {"source": "../m"}}, "resource": {"a_b": {"c": {"v": {"w": ` +
					`"${file(\"j.txt\")}"}}}}}`,
			},
			"m/main.tf app/j.txt",
			"app/k.txt",
		},
		"overrides": {
			call("a", "../old", ""), files{"app/a_override.tf": call("a", "../new", "")}, "new/main.tf", "old/main.tf",
		},
		"a source in a variable": {
			"variable \"v\" { default = \"b\" }\nmodule \"m\" { source = \"../m/${var.v}\" }", nil, "m/b/main.tf", "m/a/main.tf",
		},
		"reads outside the repository": {
			uses(`[file("/etc/hosts"), file("~/.ssh/id.pub"), file("../../x")]`), nil, "", "etc/hosts x app/x",
		},
		"the config": {
			uses(`file("gen.json")`),
			files{config.File: "layers:\n- dir: app\n  inputs: [/charts, '*.sql']\n  ignore_inputs: [gen.json]"},
			"charts/a/b.yaml app/a.sql",
			"app/gen.json",
		},
	} {
		t.Run(name, func(t *testing.T) {
			bare := files{"app/main.tf": root("app") + c.code}.with(c.more)
			all := files{}
			for file := range strings.FieldsSeq(c.reads + " " + c.not) {
				all[file] = "\n"
			}
			all = all.with(bare)
			base := discover(t, all)
			equal(t, "problem", unitOf(t, base, "app@shared").Problem, "")
			for file := range strings.FieldsSeq(c.reads + " " + c.not) {
				want := strings.Contains(" "+c.reads+" ", " "+file+" ")
				edited := discover(t, all.with(files{file: all[file] + "\n"}))
				equal(t, file+" is affected", strings.Contains(strings.Join(ids(base.Affected([]string{file})), " "), "app@"), want)
				equal(t, file+" changes the fingerprint", base.Fingerprint("app@shared") != edited.Fingerprint("app@shared"), want)
				if want && bare[file] == "" {
					equal(t, file+" is awaited", ids(discover(t, all.without(file)).Affected([]string{file})), []string{"app@shared"})
				}
			}
		})
	}
}

func TestOnlyItsOwnEnvironmentsFiles(t *testing.T) {
	repo := discover(t, estate(1).with(files{
		"layers/svc-001/x.tf": uses(`file("${var.environment}.json")`), "layers/svc-001/dev.json": "{}",
	}))
	equal(t, "var file", ids(repo.Affected([]string{"layers/network/prod.tfvars"})), []string{"network@prod"})
	equal(t, "data file", ids(repo.Affected([]string{"./layers/svc-001/dev.json"})), []string{"svc-001@dev"})
	equal(t, "directory", len(repo.Affected([]string{"modules"})), 3)
	equal(t, "config", len(repo.Affected([]string{config.File})), 6)
	equal(t, "inputs", repo.Inputs("network@dev"), []string{
		"layers/network/dev.s3.tfbackend", "layers/network/dev.tfvars", "layers/network/main.tf",
	})
}

func TestReasonsGiveTheChainOfModules(t *testing.T) {
	f := files{
		"app/main.tf": root("a") + call("a", "../m/a", ""),
		"m/a/main.tf": call("b", "../b", ""),
		"m/b/main.tf": uses(`file("${path.module}/x")`),
		"m/b/x":       "1",
	}
	want := []planner.Reason{{File: "m/b/x", Via: []string{"m/a", "m/b"}}}
	equal(t, "Affected", discover(t, f).Affected([]string{"m/b/x"})[0].Reasons, want)
	equal(t, "Compare", planner.Compare(discover(t, f), discover(t, f.without("m/b/x")))[0].Reasons, want)
}

func TestBrokenFilesAreProblemsOfTheirReaders(t *testing.T) {
	base := estate(1)
	services := []string{"svc-001@dev", "svc-001@staging", "svc-001@prod"}
	for name, c := range map[string]struct {
		edit  files
		units []string
		says  string
	}{
		"module": {
			files{"modules/service/main.tf": "resource \"a\" {\n x = = 1"}, services, "modules/service/main.tf:2: ",
		},
		"root": {
			files{"layers/svc-001/main.tf": strings.Replace(base["layers/svc-001/main.tf"], "terraform {", "terraform { \"", 1)},
			services,
			"layers/svc-001/main.tf:1: ",
		},
		"conflict marks": {
			files{"layers/svc-001/main.tf": "<<<<<<< HEAD\n" + base["layers/svc-001/main.tf"]},
			services,
			"layers/svc-001/main.tf:1: ",
		},
		"no longer HCL": {files{"layers/svc-001/main.tf": "{{{{"}, services, "layers/svc-001/main.tf:1: "},
		"var file":      {files{"layers/svc-001/dev.tfvars": "n = "}, services[:1], "layers/svc-001/dev.tfvars:1: "},
		"backend file":  {files{"layers/svc-001/dev.s3.tfbackend": "key = \""}, services[:1], "dev.s3.tfbackend:1: "},
		"bare CR": {
			files{"layers/svc-001/main.tf": strings.ReplaceAll(base["layers/svc-001/main.tf"], "\n", "\r")},
			services,
			"save it with LF",
		},
		"UTF-16":       {files{"layers/svc-001/dev.tfvars": "\xff\xfen\x00"}, services[:1], "save it as UTF-8"},
		"deep nesting": {files{"modules/service/x.tf": "a = " + strings.Repeat("!(", 20_000)}, services, "levels deep"},
		"link loop": {
			files{"modules/service/x.tf": "-> y.tf", "modules/service/y.tf": "-> x.tf"}, services, "loop of symbolic links",
		},
		"link out": {files{"modules/service/x.tf": "-> ../../../x.tf"}, services, "leads out of the repository"},
		"source out": {
			files{"modules/service/x.tf": call("x", "../../../x", "")}, services, `module "x" leads out of the repository`,
		},
		"module cycle": {
			files{"modules/service/x.tf": call("x", "../other", ""), "modules/other/main.tf": call("y", "../service", "")},
			services,
			"modules/service → modules/other → modules/service",
		},
		"endless template": {
			files{
				"modules/service/x.tf": uses(`templatefile("${path.module}/t", {})`),
				"modules/service/t":    `${templatefile("${path.module}/t", {})}`,
			},
			services,
			"too large to follow",
		},
	} {
		t.Run(name, func(t *testing.T) {
			head := discover(t, base.with(c.edit))
			equal(t, "changes", ids(planner.Compare(discover(t, base), head)), c.units)
			for _, id := range c.units {
				contains(t, unitOf(t, head, id).Problem, c.says)
			}
			equal(t, "the network's problem", unitOf(t, head, "network@dev").Problem, "")
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean, saved := estate(1).with(files{".terraform-version": "1.9.8\n", config.File: "environments:\n- name: dev\n"}),
		files{}
	for name, content := range clean {
		saved[name] = "\uFEFF" + strings.ReplaceAll(content, "\n", " \r\n\r\n")
	}
	equal(t, "units", discover(t, saved).Units, discover(t, clean).Units)
}

func TestTool(t *testing.T) {
	versions := "terraform {\n required_version = \">= 1.5\"\n}\n"
	for name, c := range map[string]struct {
		files files
		want  planner.Tool
	}{
		"constraints": {
			files{"app/v.tf": versions + call("m", "../m", ""), "m/v.tf": "terraform {\n required_version = \">= 1.5, < 2\"\n}"},
			planner.Tool{Constraint: ">= 1.5, < 2"},
		},
		"nearest pin": {
			files{".terraform-version": "1.5.0", "app/.terraform-version": "# pin\nv1.9.8\n"},
			planner.Tool{Name: "terraform", Version: "1.9.8"},
		},
		"a word":        {files{".opentofu-version": "latest-allowed"}, planner.Tool{Name: "tofu"}},
		"not a version": {files{".terraform-version": "../../bin"}, planner.Tool{Name: "terraform"}},
		"asdf": {
			files{".tool-versions": "terraform-docs 0.1.0\nopentofu 1.8.2\n"}, planner.Tool{Name: "tofu", Version: "1.8.2"},
		},
		"mise": {
			files{"mise.toml": "[tools]\nterraform = \"1.9\"\n"}, planner.Tool{Name: "terraform", Constraint: "~> 1.9.0"},
		},
		"tofu files": {files{"app/x.tofu": "", ".terraform-version": "1.5.0"}, planner.Tool{Name: "tofu"}},
		"lock file": {
			files{"app/.terraform.lock.hcl": `provider "registry.opentofu.org/hashicorp/aws" {}`}, planner.Tool{Name: "tofu"},
		},
		"config": {
			files{
				".terraform-version": "1.5.0", config.File: "tool: terraform\nversion: 1.6.0\nlayers: [{dir: app, tool: tofu}]",
			},
			planner.Tool{Name: "tofu"},
		},
	} {
		equal(t, name, unitOf(t, discover(t, roots("app").with(c.files)), "app@shared").Tool, c.want)
	}
	mixed := discover(t, roots("app").with(files{"app/x.tofu": resource, config.File: "tool: terraform"}))
	contains(t, mixed.Units[0].Problem, "would pass over app/x.tofu", "tool: tofu")
}

func TestBothTwinsCountWhileNoToolIsChosen(t *testing.T) {
	twins := roots("app").with(files{
		"app/x.tf":          call("m", "../modules/a", ""),
		"app/x.tofu":        call("m", "../modules/b", ""),
		"modules/a/main.tf": resource,
		"modules/b/main.tf": resource,
	})
	for _, file := range []string{"modules/a/main.tf", "modules/b/main.tf"} {
		equal(t, file, ids(discover(t, twins).Affected([]string{file})), []string{"app@shared"})
	}
	locked := discover(t,
		twins.with(files{"app/.terraform.lock.hcl": `provider "registry.opentofu.org/hashicorp/aws" {}`}))
	equal(t, "with OpenTofu", len(locked.Affected([]string{"modules/a/main.tf"})), 0)
}

func TestModulesProvidersAndPlaces(t *testing.T) {
	repo := discover(t, files{
		"app/main.tf": root("a") + call("m", "../m", "") +
			"terraform {\n required_providers {\n dd = { source = \"DataDog/datadog\", version = \"~> 3\" }\n}\n}",
		"app/.terraform.lock.hcl": "provider \"registry.terraform.io/hashicorp/aws\" {\n version = \"6.1.0\"\n}",
		"m/main.tf": "\nresource \"aws_vpc\" \"v\" {}\n" +
			call("g", "git::https://me:secret@host/x.git//sub?ref=v2&depth=1", "") +
			call("r", "acme/vpc/aws", `version = "5.0.0"`),
	})
	equal(t, "modules", repo.Units[0].Modules, []planner.Module{
		{Address: "module.m.module.g", Source: "git::https://host/x.git//sub?depth=1", Version: "v2"},
		{Address: "module.m.module.r", Source: "acme/vpc/aws", Version: "5.0.0"},
	})
	equal(t, "providers", repo.Units[0].Providers, []planner.Provider{
		{Source: "datadog/datadog", Constraint: "~> 3"}, {Source: "hashicorp/aws", Locked: "6.1.0"},
	})
	for module, want := range map[string]string{
		`module.m["a.b]"]`: "m/main.tf 2 true", "module.m[0].module.g.module.deep": "m/main.tf 3 true", "": " 0 false",
	} {
		file, line, ok := repo.Locate("app@shared", module, "aws_vpc", "v")
		equal(t, module, fmt.Sprint(file, " ", line, " ", ok), want)
	}
}

func TestAttributesCountOnlyWhereTheyConvertFiles(t *testing.T) {
	for text, counts := range map[string]bool{"* text=auto\n*.png filter=lfs\n": false, "*.ps1 text eol=crlf\r\n": true} {
		repo := discover(t, roots("app").with(files{".gitattributes": text}))
		if slices.Contains(repo.Inputs("app@shared"), ".gitattributes") != counts {
			t.Errorf("with %q the inputs are %v", text, repo.Inputs("app@shared"))
		}
	}
}
