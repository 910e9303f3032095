package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

func TestStateAddresses(t *testing.T) {
	for _, c := range []struct{ typ, settings, workspace, want string }{
		{"s3", state("a/b"), "default", "s3://states/a/b"},
		{"s3", state("k"), "qa", "s3://states/env:/qa/k"},
		{"s3", state("k") + `workspace_key_prefix = "w"`, "qa", "s3://states/w/qa/k"},
		{"s3", state("k") + `endpoints = { s3 = "https://minio:9000" }`, "default", "s3://states@minio:9000/k"},
		{"gcs", "bucket = \"b\"\nprefix = \"p/\"", "default", "gcs://b/p/default.tfstate"},
		{"azurerm", "storage_account_name = \"a\"\ncontainer_name = \"c\"\nkey = \"k\"", "qa", "azurerm://a/c/kenv:qa"},
		{
			"http",
			`address = "https://me:secret@Host:443/a%2Fb%2Fc/?token=secret&id=1"`,
			"default",
			"http://host/a%2Fb%2Fc?id=1",
		},
		{
			"pg",
			`conn_str = "postgres://me:secret@db/states?password=secret"`,
			"qa",
			"pg://db/states/terraform_remote_state/qa",
		},
		{"pg", `conn_str = "password=secret host=db dbname=s"`, "qa", "pg://dbname=s,host=db/terraform_remote_state/qa"},
		{"consul", `path = "p"`, "qa", "consul:///p-env:qa"},
		{"remote", "organization = \"o\"\nworkspaces { prefix = \"app-\" }", "qa", "cloud://app.terraform.io/o/app-qa"},
	} {
		repo := discover(t, files{
			"a/main.tf": backendBlock(c.typ, c.settings), config.File: "layers: [{dir: a, workspace: " + c.workspace + "}]",
		})
		equal(t, c.settings, repo.Units[0].State+repo.Units[0].Problem, c.want)
	}
}

// Each remedy is filled in as a person would, and must then settle the problem.
func TestAnUnknownStateIsNeverGuessedAndItsRemedyWorks(t *testing.T) {
	twoEnvironments := files{"app/dev.tfvars": "n = 1", "app/prod.tfvars": "n = 2"}
	for name, c := range map[string]struct {
		files files
		says  string
	}{
		"empty backend": {files{"my app/main.tf": partial}, "lacks the settings bucket, key"},
		"placeholder":   {files{"app/main.tf": backendBlock("gcs", `bucket = "UPDATE_ME"`)}, "lacks the setting bucket"},
		"workspace": {
			files{"app-prod/main.tf": root("x") + uses("terraform.workspace")}, "workspace that nothing names",
		},
		"cloud tags": {
			twoEnvironments.with(files{
				"app/main.tf": "terraform {\n cloud {\n organization = \"o\"\n workspaces { tags = [\"a\"] }\n}\n}",
			}),
			"{name}-{environment}",
		},
		"one state for two": {twoEnvironments.with(files{"app/main.tf": root("x")}), "one directory have the same state"},
		"variable": {
			files{"app/main.tf": root("x") + needsN + "variable \"token\" { sensitive = true }"}, "required variable n.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			repo := discover(t, c.files)
			for _, unit := range repo.Units {
				contains(t, unit.Problem, c.says)
			}
			_, remedy, _ := strings.Cut(repo.Units[0].Problem, ":\n")
			settled := discover(t, c.files.with(files{config.File: strings.ReplaceAll(remedy, "...", "x")}))
			for _, unit := range settled.Units {
				if unit.Problem != "" || unit.State == "" {
					t.Errorf("after\n%s\n%s has state %q and problem %q", remedy, unit.ID, unit.State, unit.Problem)
				}
			}
		})
	}
}

func TestTwoRootsOnOneState(t *testing.T) {
	repo := discover(t, files{
		"a/main.tf": root("x"), "b/main.tf": partial, "b/prod.tfbackend": state("x"), "c/main.tf": root("y"),
	})
	equal(t, "units", describe(repo), []string{"a@shared PROBLEM", "b@prod prod.tfbackend PROBLEM", "c@shared"})
}

func TestEdges(t *testing.T) {
	networks := files{"net/dev/main.tf": root("net/dev"), "net/prod/main.tf": root("net/prod"), "dns/main.tf": root("dns")}
	const output = "output \"o\" { value = data.terraform_remote_state.s"
	for name, c := range map[string]struct {
		code string
		more files
		want []planner.Read
	}{
		"outputs": {
			remoteState("s", state("dns")) + output + `.outputs.b + data.terraform_remote_state.s.outputs["a"] }`,
			nil,
			[]planner.Read{{Upstream: "dns@shared", Outputs: []string{"a", "b"}}},
		},
		"whole object": {
			remoteState("s", state("dns")) + output + ".outputs }", nil, []planner.Read{{Upstream: "dns@shared", All: true}},
		},
		"another bucket": {remoteState("s", "bucket = \"theirs\"\nkey = \"dns\""), nil, nil},
		"itself":         {remoteState("s", state("app")), nil, nil},
		"unknown parts": {
			remoteState("s", "bucket = data.a_b.c.id\nkey = \"net/${data.a_b.c.id}\""),
			nil,
			[]planner.Read{{Upstream: "net@prod"}},
		},
		"unknown key":  {remoteState("s", "bucket = \"states\"\nkey = data.a_b.c.id"), nil, nil},
		"switched off": {strings.Replace(remoteState("s", state("dns")), "{", "{\ncount = 1 > 2 ? 1 : 0", 1), nil, nil},
		"for_each": {
			strings.Replace(remoteState("s", "bucket = \"states\"\nkey = lookup(each.value, \"key\")"), "{",
				"{\nfor_each = merge({ a = { key = \"dns\" } }, { b = { key = \"net/dev\" } })", 1) +
				output + "[local.k].outputs.id }",
			nil,
			[]planner.Read{{Upstream: "dns@shared", Outputs: []string{"id"}}, {Upstream: "net@dev", Outputs: []string{"id"}}},
		},
		"in a module": {
			call("m", "../../m", `env = "dev"`),
			files{"m/main.tf": "variable \"env\" {}\n" + remoteState("s", state("net/${var.env}"))},
			[]planner.Read{{Upstream: "net@dev"}},
		},
		"old syntax": {
			strings.Replace(remoteState("s", state("dns")), "config =", "config", 1),
			nil,
			[]planner.Read{{Upstream: "dns@shared"}},
		},
		"tfe_outputs": {
			"data \"tfe_outputs\" \"s\" {\n organization = \"o\"\n workspace = \"vpc\"\n}\n" +
				uses("data.tfe_outputs.s.values.id"),
			files{"vpc/main.tf": "terraform {\n cloud {\n organization = \"o\"\n workspaces { name = \"vpc\" }\n}\n}"},
			[]planner.Read{{Upstream: "vpc@shared", Outputs: []string{"id"}}},
		},
		"declared": {"", files{config.File: "layers: [{dir: app/*, depends_on: [net, /dns, net@development]}]"},
			[]planner.Read{
				{Upstream: "dns@shared", Declared: true},
				{Upstream: "net@dev", Declared: true},
				{Upstream: "net@prod", Declared: true},
			}},
	} {
		repo := discover(t, networks.with(c.more).with(files{"app/prod/main.tf": root("app") + c.code}))
		equal(t, name, unitOf(t, repo, "app@prod").Reads, c.want)
	}
	misspelt := discover(t, networks.with(files{config.File: "layers: [{dir: dns, depends_on: [nett]}]"}))
	contains(t, unitOf(t, misspelt, "dns@shared").Problem, `"nett", which matches no layer`)
}

func TestCyclesAreReported(t *testing.T) {
	reads := func(own, other string) string { return root(own) + remoteState("s", state(other)) }
	repo := discover(t, files{
		"a/main.tf": reads("a", "b"),
		"b/main.tf": reads("b", "c"),
		"c/main.tf": reads("c", "b"),
		"d/main.tf": reads("d", "a"),
	})
	equal(t, "cycles", repo.Cycles, [][]string{{"b@shared", "c@shared"}})
	equal(t, "units", describe(repo), []string{"a@shared", "b@shared", "c@shared", "d@shared"})
}

func TestOneCauseIsOneProblemWithOnePattern(t *testing.T) {
	f := files{"apps/own/main.tf": root("own") + "variable \"n\" { default = 1 }"}
	for i := range 64 {
		f[fmt.Sprintf("apps/a%d/main.tf", i)] = partial + strings.Repeat(needsN, i%2)
	}
	repo, causes := discover(t, f), map[string]bool{}
	remedy := "layers:"
	for _, unit := range repo.Units {
		for _, cause := range unit.Causes() {
			if _, entries, _ := strings.Cut(cause, "\nlayers:"); !causes[cause] {
				causes[cause], remedy = true, remedy+entries
			}
		}
	}
	equal(t, "remedy", remedy, `layers:
  - dir: "apps/*"
    except: [apps/own]
    backend_config: {bucket: ..., key: ".../{dir}/{environment}"}
  - dir: "apps/*"
    except: [apps/own]
    vars: {n: ...}`)
	for _, unit := range discover(t, f.with(files{config.File: strings.ReplaceAll(remedy, "...", "x")})).Units {
		equal(t, unit.ID, unit.Problem, "")
		equal(t, unit.ID+" is passed only what it declares", len(unit.Vars) == 1,
			strings.HasSuffix(f[unit.Dir+"/main.tf"], needsN))
	}
}
