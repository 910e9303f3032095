package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/stateserver"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestWorkspacesOnS3ArePromotedInOrder(t *testing.T) {
	w := newWorld(t)
	settings, credentials := testenv.StartS3(t)
	root := func(value string) files {
		backend := fmt.Sprintf("terraform {\n  backend \"s3\" {\n    key = \"app\"\n%s\n  }\n}\n", settings)
		return files{"app/main.tf": backend + provides(value)}
	}
	workspaces := config("layers:\n  - {dir: app, environments: [dev, prod], workspace: \"{environment}\"}\n")
	w.start(join(root(`"v1"`), workspaces), credentials...)
	pull := w.approved(root(`"v2-${terraform.workspace}"`))
	w.shows(pull, "v2-dev", "v2-prod")
	w.refuses(pull, ana, "/apply prod", "`dev` comes first")
	w.say(pull, ana, "/apply dev", "Applied")

	// Another pull request's plans show which state was written.
	other := w.open(root(`"v3"`))
	w.shows(other, `"v2-dev" → "v3"`, "created", "Locked by #1")
	w.say(pull, ana, "/apply prod", "Applied")
	w.mergeable(pull)
	w.shows(other, `"v2-prod" → "v3"`)
}

func TestTerragruntUnitsApplyInOrderAndNeverOnMocks(t *testing.T) {
	w := newWorld(t)
	w.start(config("environments: [{name: dev, approvals: 0, auto_apply: true}]\n"))
	unit := func(name, more string) files {
		const include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
		const source = "terraform { source = \"../../../modules//echo\" }\n"
		return files{"live/dev/" + name + "/terragrunt.hcl": include + source + more}
	}
	pull := w.repo.Open(ana, join(files{
		"modules/echo/main.tf": "variable \"value\" {}\n" + provides("var.value"),
		"live/root.hcl": fmt.Sprintf(`remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "%s/${path_relative_to_include()}" }
}
`, w.states.Address("live")),
	}, unit("net", "inputs = { value = \"real\" }\n"), unit("app", `dependency "net" {
  config_path  = "../net"
  mock_outputs = { value = "mock" }
}
inputs = { value = dependency.net.outputs.value }
`)))
	w.mergeable(pull)
	writes := w.states.Done(stateserver.Write)
	if writes[0] != "live/dev/net" || w.states.Output("live/dev/app", "value") != "real" {
		t.Fatalf("wrote %v, and app has %q", writes, w.states.Output("live/dev/app", "value"))
	}
}

func TestAPolicyBlocksUntilItsOwnerWaivesThatContent(t *testing.T) {
	w := newWorld(t, "dev")
	policy := files{"policies/images.rego": `package images
deny contains "images must be pinned" if { input.resource_changes[_].change.after.input == "latest" }
`}
	rules := config("policies: {dir: policies, owners: [\"@cat\"]}\n" + noApprovals)
	w.start(join(image("v1"), w.layer("app", appCode), policy, rules),
		w.operatorFile("rules:\n  - after_plan: [{name: cost, run: [echo, \"12 coins a month\"]}]\n"))
	pull := w.open(join(image("latest"), files{"policies/images.rego": "package images\n"}))
	w.shows(pull, "images must be pinned", "12 coins a month")
	w.refuses(pull, ana, "/apply dev", "A policy fails")
	w.refuses(pull, ana, "/waive app@dev just this once", "Only a policy owner")
	w.say(pull, cat, "/waive app@dev just this once", "Waived")
	w.push(pull, ana, files{"layers/app/dev.tfvars": vars("dev", 2)})
	w.refuses(pull, ana, "/apply dev", "A policy fails")
	w.say(pull, cat, "/waive app@dev and this", "Waived")
	w.applies(pull, "/apply dev", "app-dev")
}

func TestDriftKeepsOneIssueUntilItIsPutRight(t *testing.T) {
	w := newWorld(t, "dev")
	w.hub.Permit("issues", "write")
	main := join(w.layer("app", provides(`"wanted"`)), w.layer("dns", provides(`"a"`)), w.layer("db", provides(`"a"`)))
	w.byHand(main, "dns", "dev")
	w.byHand(main, "db", "dev")
	w.byHand(join(main, code("app", provides(`"by-hand"`))), "app", "dev")
	w.start(join(main, config("drift: {every: 24h}\n"+noApprovals)))
	issue := func() fakegithub.Issue {
		t.Helper()
		if issues := w.repo.Issues(); len(issues) != 1 {
			t.Fatalf("%d issues", len(issues))
		}
		return w.repo.Issues()[0]
	}
	w.eventually("the scheduled check", func() bool { return len(w.repo.Issues()) > 0 })
	w.expect(issue().Body, `"by-hand" → "wanted"`)

	w.applies(w.open(code("dns", provides(`"in-flight"`))), "/apply dev", "dns-dev")
	w.open(code("db", provides(`"forced"`))).Merge(root)
	w.handled()
	report, exit := w.operate("drift", "acme/infra")
	if exit != 1 || !strings.Contains(report, "forced") || strings.Contains(report, "in-flight") {
		t.Fatalf("exit %d:\n%s", exit, report)
	}
	w.expect(issue().Body, "**Merged, but not applied:** `db@dev`", "1 unit that open pull requests have applied")

	fix := w.open(files{"README.md": "# Put right\n"})
	w.say(fix, ana, "/plan app db", "Planned")
	w.applies(fix, "/apply dev", "app-dev", "db-dev")
	fix.Merge(root)
	if report, exit := w.operate("drift", "acme/infra"); exit != 0 || issue().Open {
		t.Fatalf("exit %d, and the issue is open: %t\n%s", exit, issue().Open, report)
	}
}
