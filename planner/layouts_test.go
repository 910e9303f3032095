package planner_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

// roots makes a root with its own state in each directory.
func roots(dirs ...string) files {
	f := files{}
	for _, dir := range dirs {
		f[dir+"/main.tf"] = root(dir)
	}
	return f
}

type layoutCase struct {
	files files
	want  []string
}

func checkLayouts(t *testing.T, cases map[string]layoutCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { equal(t, "units", describe(discover(t, c.files)), c.want) })
	}
}

func TestEnvironmentsInPaths(t *testing.T) {
	checkLayouts(t, map[string]layoutCase{
		"two spellings of one ID": {roots("a b", "a_b"), []string{"a_b@shared", "a_b@shared~2 in:shared"}},
		"above the layer": {
			roots("envs/dev/network", "envs/prod/network", "envs/shared/dns"),
			[]string{"dns@shared", "network@dev", "network@prod"},
		},
		"last": {
			roots("net/nonproduction", "net/production", "net/common"),
			[]string{"net@common in:shared", "net@nonproduction", "net@production"},
		},
		"regions beneath": {
			roots("env/prod/us", "env/prod/eu", "env/dev/us"),
			[]string{"root@dev-us in:dev", "root@prod-eu in:prod", "root@prod-us in:prod"},
		},
		"suffix": {
			roots("infra/data_prod", "infra/data_staging", "infra/alerts"),
			[]string{"alerts@shared", "data@staging", "data@prod"},
		},
		"prefix": {
			roots("dev-vpc", "prod-vpc", "dev-tools"), []string{"dev-tools@shared", "vpc@dev", "vpc@prod"},
		},
		"nearest token": {
			roots("live/shop-preprod/resources", "live/shop-dev/resources", "live/wiki/resources"),
			[]string{"shop@dev", "shop@preprod", "wiki@shared"},
		},
		"ordinary words": {
			roots("load-test", "github-integration", "dns"),
			[]string{"dns@shared", "github-integration@shared", "load-test@shared"},
		},
		"bare production": {roots("acme", "acme-staging"), []string{"acme@staging", "acme@production"}},
		"customers":       {roots("dev/vpc", "acme/vpc", "dns"), []string{"dns@shared", "vpc@dev", "vpc@acme"}},
		"one stage, two spellings": {
			roots("a-prod", "b-prod", "c-production"), []string{"a@prod", "b@prod", "c@production in:prod"},
		},
		"names grow only as needed": {
			roots("a/db", "b/db", "b/web", "my stack"), []string{"a/db@shared", "b/db@shared", "my_stack@shared", "web@shared"},
		},
		"the repository itself": {files{"main.tf": root("x")}, []string{"root@shared"}},
		"account, region, layer": {files{
			"apps-prd/config/backend.tfvars": `bucket = "prd"`, "apps-prd/config/account.tfvars": "n = 1",
			"apps-prd/eu-west-1/vpc/main.tf": backendBlock("s3", `key = "vpc"`) + needsN,
		}, []string{"vpc@apps-prd-eu-west-1 in:prd apps-prd/config/backend.tfvars apps-prd/config/account.tfvars"}},
	})
}

func TestEnvironmentsInFiles(t *testing.T) {
	app := files{"app/main.tf": partial + needsN}
	checkLayouts(t, map[string]layoutCase{
		"backend files, and a variable that asks for the name": {files{
			"app/main.tf": partial + `variable "environment_name" {}`, "app/dev.s3.tfbackend": state("d"),
			"app/prod.111122223333.s3.tfbackend": state("p"), "app/example.s3.tfbackend": state("e"), "db/main.tf": partial,
		},
			[]string{
				"app@dev dev.s3.tfbackend environment_name=dev",
				"app@prod prod.111122223333.s3.tfbackend environment_name=prod",
				"db@shared dormant",
			}},
		"stacks": {
			files{
				"app/main.tf":           partial,
				"app/qa.blue.backend":   state("b"),
				"app/qa.green.backend":  state("g"),
				"app/prod.blue.backend": state("p"),
			},
			[]string{
				"app@qa-blue in:qa qa.blue.backend",
				"app@qa-green in:qa qa.green.backend",
				"app@prod-blue in:prod prod.blue.backend",
			},
		},
		"other spellings": {app.with(files{"app/backends/development.hcl": state("d"), "app/backend-prod.conf": state("p"),
			"app/vars/dev.tfvars.json": `{"n": 1}`, "app/prod_vars.tfvars": "n = 2"}),
			[]string{
				"app@development backends/development.hcl vars/dev.tfvars.json", "app@prod backend-prod.conf prod_vars.tfvars",
			}},
		"a directory each": {
			app.with(files{
				"app/env/weu-prod/backend.tfvars":   state("p"),
				"app/env/weu-prod/terraform.tfvars": "n = 1",
				"app/env/weu-prod/backend.ini":      "x=y",
			}),
			[]string{"app@weu-prod in:prod env/weu-prod/backend.tfvars env/weu-prod/terraform.tfvars"},
		},
		"stacked files": {
			app.with(files{
				"app/prod.tfbackend": state("p"), "app/prod.tfvars": "n = 1", "app/common.tfvars": "n = 0",
				"app/prod.secrets.tfvars": "k = 1",
				"app/x.auto.tfvars":       "n = 3", "app/template.tfvars": "n = 4", "app/tests/dev.tfvars": "n = 5",
			}),
			[]string{"app@prod prod.tfbackend common.tfvars prod.secrets.tfvars prod.tfvars"},
		},
		"test is not platform-test": {app.with(files{"app/test.tfvars": "n = 1", "app/platform-test.tfvars": "n = 2"}),
			[]string{"app@platform-test in:test platform-test.tfvars PROBLEM", "app@test test.tfvars PROBLEM"}},
		"customers, one with its own backend": {
			files{
				"app/main.tf":          root("x") + needsN,
				"app/hubs/acme.tfvars": "n = 1",
				"app/hubs/zed.tfvars":  "n = 2",
				"app/backends/zed.hcl": state("z"),
			},
			[]string{"app@acme hubs/acme.tfvars", "app@zed backends/zed.hcl hubs/zed.tfvars"},
		},
		"a lone customer": {
			files{"app/main.tf": root("x") + needsN, "app/customers/acme.tfvars": "n = 1"},
			[]string{"app@acme customers/acme.tfvars"},
		},
		"a lone file named for its subject": {
			files{"app/main.tf": root("x") + needsN, "app/zones.tfvars": "n = 1"}, []string{"app@shared zones.tfvars"},
		},
		"an environment without a backend file": {
			app.with(files{"app/dev.tfbackend": state("d"), "app/dev.tfvars": "n = 1", "app/qa.tfvars": "n = 1"}),
			[]string{"app@dev dev.tfbackend dev.tfvars", "app@qa qa.tfvars PROBLEM"},
		},
		"encrypted": {
			app.with(files{"app/prod.tfbackend": state("p"), "app/prod.tfvars": "\x00GITCRYPT\x00\x93"}),
			[]string{"app@prod prod.tfbackend prod.tfvars"},
		},
		"shared by siblings": {
			files{"shop/tfvars/prod.tfvars": "n = 1", "shop/db/main.tf": backendBlock("s3", `key = "db"`) + needsN,
				"shop/db/backends/prod.tfvars": `bucket = "p"`, "shop/dns/main.tf": backendBlock("s3", `key = "dns"`) + needsN,
				"shop/account/main.tf": root("account")},
			[]string{
				"account@shared",
				"db@prod backends/prod.tfvars shop/tfvars/prod.tfvars",
				"dns@prod shop/db/backends/prod.tfvars shop/tfvars/prod.tfvars",
			},
		},
		"central, by root": {
			files{"vars/qa/common.tfvars": "n = 1", "vars/prod/common.tfvars": "n = 1", "vars/prod/db.tfvars": "size = 1",
				"stacks/db/main.tf": root("db") + needsN + `variable "size" {}`, "stacks/dns/main.tf": root("dns")},
			[]string{"db@prod vars/prod/common.tfvars vars/prod/db.tfvars", "dns@shared"},
		},
		"workspaces that the code lists": {files{"app/main.tf": root("x") +
			"locals {\n sizes = { default = 0, dev = 1, prod = 2 }\n here = terraform.workspace\n" +
			" size = local.sizes[local.here]\n}"},
			[]string{"app@dev workspace:dev", "app@prod workspace:prod"}},
	})
}

func TestRootsAreToldFromOtherDirectories(t *testing.T) {
	provider := "provider \"aws\" {}\n" + resource
	checkLayouts(t, map[string]layoutCase{
		"modules, examples and fixtures": {
			files{
				"app/main.tf": root("a") + call("m", "../helper", ""), "helper/main.tf": provider,
				"unused/main.tf":    needsN + resource,
				"modules/x/main.tf": resource, "examples/basic/main.tf": provider, "app/test/fixture/main.tf": provider,
				"app/x.tf.example":  root("b"),
				"commented/main.tf": "# backend \"s3\" {}\n" + needsN,
			},
			[]string{"app@shared"},
		},
		"scaffolds": {
			files{
				"templates/new/main.tf":   partial,
				"app-template/main.tf":    root("$app_name/state"),
				"launch-template/main.tf": root("l"),
			},
			[]string{"launch-template@shared"},
		},
		"no backend": {
			files{"bootstrap/main.tf": provider, "scratch/main.tf": resource},
			[]string{"bootstrap@shared local", "scratch@shared local"},
		},
		"nested": {roots("org", "org/team"), []string{"org@shared", "team@shared"}},
		"called, with a backend": {
			files{"a/main.tf": root("a") + call("b", "../b", ""), "b/main.tf": root("b")}, []string{"a@shared", "b@shared"},
		},
		"called at a pinned commit": {
			files{"a/main.tf": root("a") + call("b", "github.com/acme/infra//b?ref=v1", ""), "b/main.tf": provider},
			[]string{"a@shared"},
		},
		"a backend through a link": {
			files{"common/backend.tf": partial, "app/backend.tf": "-> ../common/backend.tf", "app/dev.tfbackend": state("d")},
			[]string{"app@dev dev.tfbackend"},
		},
		"JSON and OpenTofu": {
			files{"j/main.tf.json": `{"terraform": {"backend": {"s3": {"bucket": "b", "key": "j"}}}}`, "t/main.tofu": root("t")},
			[]string{"j@shared", "t@shared"},
		},
	})
}

func TestConfigSettlesWhatDiscoveryCannot(t *testing.T) {
	checkLayouts(t, map[string]layoutCase{
		"workspaces": {files{"app/main.tf": root("x") + needsN, "app/dev.tfvars": "n = 1", "app/prod.tfvars": "n = 1",
			config.File: "layers:\n- dir: '*'\n  workspace: '{name}-{environment}'"},
			[]string{"app@dev dev.tfvars workspace:app-dev", "app@prod prod.tfvars workspace:app-prod"}},
		"placeholders in dir": {
			files{
				"t/blue/api/main.tf": partial + needsN,
				config.File: "layers:\n- dir: t/{environment}/{layer}\n  stage: prod\n" +
					"  backend_config: {bucket: b, key: '{dir}'}\n  vars: {n: '{layer}'}",
			},
			[]string{"api@blue in:prod n=api"},
		},
		"environments from a pattern": {
			files{"app/main.tf": partial, "s/app/x.state": state("x"), "s/app/y.state": state("y"),
				config.File: "layers:\n- dir: app\n  backend_files: ['/s/{name}/{environment}.state']\n- dir: app\n  only: [y]\n" +
					"  vars: {a: b}"},
			[]string{"app@x s/app/x.state", "app@y s/app/y.state a=b"},
		},
		"a declared root, and an ignored one": {files{"modules/x/main.tf": needsN, "old/a/main.tf": root("a"),
			config.File: "ignore: [old]\nlayers:\n- dir: ./modules/x/\n  operator_vars: ['*']"}, []string{"x@shared local"}},
		"a dir in the wrong case": {
			roots("app").with(files{config.File: "layers: [{dir: App, workspace: x}]"}), []string{"app@shared PROBLEM"},
		},
		"a missing file": {
			files{"app/main.tf": root("x"), config.File: "layers:\n- dir: app\n  var_files: [gone.tfvars]"},
			[]string{"app@shared gone.tfvars PROBLEM"},
		},
		"a synonym takes the config's name": {
			roots("a/production", "a/weu-stg").with(files{config.File: "environments: [{name: staging}, {name: prod}]"}),
			[]string{"a@weu-stg in:staging", "a@production in:prod"},
		},
		"a name that only the config knows": {
			roots("blue/a", "green/b").with(files{config.File: "environments: [{name: green}, {name: blue}]"}),
			[]string{"a@blue", "b@green"},
		},
	})
	repo := discover(t, roots("a").with(files{config.File: "layers: [{dir: b/*}]"}))
	contains(t, strings.Join(repo.Warnings, ""), `"b/*" matches no unit`)
}

func TestOrder(t *testing.T) {
	for _, c := range []struct{ configured, given, want string }{
		{"", "prd acme shared preprod dev nonproduction dev sandbox", "sandbox dev nonproduction preprod prd acme"},
		{"prod", "production dev acme staging", "dev staging production acme"},
		{"shared staging", "preprod staging dev", "dev staging preprod"},
		{"staging dev", "dev staging prod", "staging dev prod"},
		{"dev canaries prod", "prod canaries qa dev", "dev qa canaries prod"},
	} {
		var cfg config.Config
		for name := range strings.FieldsSeq(c.configured) {
			cfg.Environments = append(cfg.Environments, config.Environment{Name: name})
		}
		equal(t, c.given, strings.Join(planner.Order(strings.Fields(c.given), cfg), " "), c.want)
	}
}

func TestMatchEnvironment(t *testing.T) {
	environments := []string{"development", "stage", "staging", "pre-prod", "nonproduction", "Production"}
	for word, want := range map[string]string{
		"dev": "development", "PROD": "Production", "preproduction": "pre-prod", "stage": "stage", "stg": "", "qa": "",
		"": "",
	} {
		got, ok := planner.MatchEnvironment(word, environments)
		if got != want || ok != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", word, got, ok, want)
		}
	}
}
