package planner_test

import "testing"

func TestTerramatesWatchesAndOrder(t *testing.T) {
	repo := discover(t, files{
		"s/net/main.tf": root("net"), "s/net/stack.tm.hcl": "stack {\n tags = [\"base\", \"aws\"]\n}",
		"s/net/peer/main.tf": root("peer"), "s/net/peer/stack.tm": "stack {}",
		"s/iam/main.tf": root("iam"), "s/iam/stack.tm.hcl": "stack {\n before = [\"../gate\"]\n}",
		"s/gate/stack.tm.hcl": "stack {}",
		"s/app/main.tf":       root("app"),
		"s/app/stack.tm.hcl":  "stack {\n watch = [\"/v.txt\", \"../w.txt\"]\n after = [\"tag:base:aws\", \"/s/gate\"]\n}",
		"backend.tm.hcl":      "generate_hcl \"main.tf\" {\n condition = global.x\n content {\n a = 1\n}\n}",
	})
	equal(t, "units", describe(repo), []string{"app@shared", "iam@shared", "net@shared", "peer@shared"})
	equal(t, "after and before", unitOf(t, repo, "app@shared").DependsOn, []string{"iam@shared", "net@shared"})
	equal(t, "nesting", unitOf(t, repo, "peer@shared").DependsOn, []string{"net@shared"})
	equal(t, "watched", ids(repo.Affected([]string{"v.txt"})), []string{"app@shared"})
	equal(t, "watched nearby", ids(repo.Affected([]string{"s/w.txt"})), []string{"app@shared"})
}

func TestAGeneratorThatCannotBeRunIsNeverSilent(t *testing.T) {
	for name, c := range map[string]struct {
		files
		feeding []string
	}{
		"Terramate": {files{
			"app/stack.tm.hcl": "stack {}", "root.tm.hcl": "import {\n source = \"/imports/*.tm.hcl\"\n}",
			"imports/m.tm.hcl":  "generate_hcl \"main.tf\" {\ncontent {\n" + call("m", "../modules/m", "") + "}\n}",
			"modules/m/main.tf": resource,
		}, []string{"imports/m.tm.hcl", "globals.tm.hcl", "app/stack.tm.hcl", "modules/m/main.tf"}},
		"Atmos": {files{
			"atmos.yaml": "stacks:\n  base_path: orgs\n", "orgs/prod.yaml": "",
			"components/terraform/app/main.tf": needsN + resource, "components/terraform/app/modules/m/main.tf": resource,
		}, []string{"orgs/prod.yaml", "orgs/new/x.yaml", "atmos.yaml", "components/terraform/app/main.tf"}},
		"CDKTF": {files{
			"app/cdktf.json": `{"terraformModules": [{"name": "m", "source": "../modules/m"}]}`, "app/src/main.ts": "",
			"modules/m/main.tf": resource,
		}, []string{"app/src/main.ts", "app/cdktf.json", "modules/m/main.tf"}},
	} {
		repo := discover(t, c.with(files{"dns/main.tf": root("dns")}))
		equal(t, name, describe(repo), []string{"app@shared PROBLEM", "dns@shared"})
		contains(t, repo.Units[0].Problem, name, "cannot run it")
		for _, file := range c.feeding {
			equal(t, name+": "+file, ids(repo.Affected([]string{file})), []string{"app@shared"})
		}
	}
	committed := discover(t, files{"cdktf.json": "{}",
		"cdktf.out/stacks/app/cdk.tf.json": `{"terraform": {"backend": {"s3": {"bucket": "b", "key": "k"}}}}`})
	equal(t, "committed output", committed.Units[0].State+committed.Units[0].Problem, "s3://b/k")
}
