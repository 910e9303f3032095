package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/stateserver"
)

var newRange = code("net", provides(`"10.9.9.9"`))

// withNetwork starts a world in which app reads an output of net, and both are live.
func withNetwork(t *testing.T) *world {
	w := newWorld(t, "dev")
	main := join(w.layer("net", provides(`"10.0.0.0"`)), w.layer("app", w.reads("net")))
	w.byHand(main, "net", "dev")
	w.byHand(main, "app", "dev")
	w.start(main)
	return w
}

func TestReadersAreOwedHoweverTheirUpstreamWasApplied(t *testing.T) {
	for name, upstreamApplied := range map[string]func(*world, *fakegithub.Pull) *fakegithub.Pull{
		"by a pull request that was closed": func(w *world, pull *fakegithub.Pull) *fakegithub.Pull {
			w.applies(pull, "/apply dev net", "net-dev")
			pull.Close(ana)
			return w.open(newRange)
		},
		"by hand": func(w *world, pull *fakegithub.Pull) *fakegithub.Pull {
			w.byHand(join(w.main, newRange), "net", "dev")
			w.say(pull, ana, "/plan", "Planned")
			return pull
		},
		"by hand, and skipped": func(w *world, pull *fakegithub.Pull) *fakegithub.Pull {
			w.byHand(join(w.main, newRange), "net", "dev")
			w.say(pull, ana, "/skip net@dev done by hand")
			pull.Approve(ben)
			return pull
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withNetwork(t)
			pull := upstreamApplied(w, w.approved(newRange))
			w.planned(pull)
			w.notMergeable(pull)
			pull.Approve(ben)
			w.applies(pull, "/apply dev", "app-dev")
			if w.mergeable(pull); w.states.Output("app-dev", "value") != "10.9.9.9" {
				t.Fatalf("app has %s", w.states.Output("app-dev", "value"))
			}
		})
	}
}

func TestAUnitThatNeedsALaterEnvironmentIsToldHowToGoOn(t *testing.T) {
	w := newWorld(t, "prod")
	w.start(config(noApprovals))
	hub := w.layer("hub", provides(`"a"`))
	w.environments = []string{"dev"}
	pull := w.open(join(hub, w.layer("spoke", w.readsState("hub-prod"))))
	w.refuses(pull, ana, "/apply prod", "`/skip spoke@dev REASON`")
	w.say(pull, ana, "/skip spoke@dev needs the hub")
	w.applies(pull, "/apply prod", "hub-prod")
	w.say(pull, ana, "/plan spoke@dev", "Planned")
	w.applies(pull, "/apply dev", "spoke-dev")
}

func TestAReaderIsPreviewedAndStopsIfItThenDoesMore(t *testing.T) {
	w := withNetwork(t)
	pull := w.approved(newRange)
	w.shows(pull, "**so**", "(preview)")
	w.byHand(join(w.main, files{"layers/app/extra.tf": `resource "terraform_data" "by_hand" {}`}), "app", "dev")
	w.applies(pull, "/apply dev", "net-dev")
	w.planned(pull)
	w.shows(pull, "More than its preview showed", "terraform_data.by_hand")
	w.notMergeable(pull)
	w.refuses(pull, ana, "/apply dev", "approved before this content was on show")
	pull.Approve(ben)
	w.applies(pull, "/apply dev", "app-dev")
	if w.mergeable(pull); w.states.Output("app-dev", "value") != "10.9.9.9" {
		t.Fatalf("app has %s", w.states.Output("app-dev", "value"))
	}
}

func TestANewServiceOfThreeLayersReachesProdOnOneApproval(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	w.start(config("environments: [{name: dev}, {name: prod}]\n"))
	readers := join(w.layer("db", w.reads("net")), w.layer("app", w.reads("db")))
	pull := w.approved(join(w.layer("net", provides("var.environment")), readers))
	w.refuses(pull, ana, "/apply prod", "`dev` comes first")
	for _, environment := range w.environments {
		chain := []string{"net-" + environment, "db-" + environment, "app-" + environment}
		if order := w.applies(pull, "/apply "+environment, chain...); !slices.Equal(order, chain) {
			t.Fatalf("applied in the order %v", order)
		}
	}
	if w.mergeable(pull); w.states.Output("app-prod", "value") != "prod" {
		t.Fatalf("app has %s", w.states.Output("app-prod", "value"))
	}
}

func TestNamingALayerTakesItsUpstreamsAndSharedOnesGoFirst(t *testing.T) {
	w := newWorld(t, "dev")
	shared := func(value string) files {
		return files{"iam/main.tf": w.backend("iam") + provides(value)}
	}
	all := func(value string) files {
		code := provides(value)
		return join(shared(value), w.layer("base", code), w.layer("app", code), w.layer("other", code))
	}
	const order = "layers:\n  - {dir: layers/base, depends_on: [iam]}\n  - {dir: layers/app, depends_on: [base]}\n"
	w.start(join(all(`"v1"`), config(order)))
	pull := w.approved(all(`"v2"`))
	w.refuses(pull, ana, "/apply dev app", "Upstream `iam@shared` must be applied first: `/apply shared`")
	w.applies(pull, "/apply shared", "iam")
	w.planned(pull)
	if order := w.applies(pull, "/apply dev app", "base-dev", "app-dev"); order[0] != "base-dev" {
		t.Fatalf("applied in the order %v", order)
	}
	w.notMergeable(pull)
}

func TestAReaderOfALaterEnvironmentHoldsNothingUpAndIsPlannedAfterwards(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	main := join(w.layer("net", provides(`"old"`)), config(noApprovals))
	w.byHand(main, "net", "prod")
	w.start(main)
	w.environments = []string{"dev"}
	pull := w.open(join(code("net", provides(`"new"`)), w.layer("watch", w.readsState("net-prod"))))
	w.applies(pull, "/apply dev", "net-dev", "watch-dev")
	w.applies(pull, "/apply prod", "net-prod")
	w.planned(pull)
	w.notMergeable(pull)
	w.applies(pull, "/apply dev", "watch-dev")
	if w.mergeable(pull); w.states.Output("watch-dev", "value") != "new" {
		t.Fatalf("watch has %s", w.states.Output("watch-dev", "value"))
	}
}

func TestAFailedApplyStopsItsDependentsAndItsRemainderKeepsTheApproval(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	readable := t.TempDir()
	operator := w.operatorFile(fmt.Sprintf("readable: [%q]\n", readable))
	w.start(config("layers:\n  - {dir: layers/app, depends_on: [db]}\n"), operator)
	others := join(w.layer("app", provides(`"a"`)), w.layer("dns", provides(`"a"`)))
	pull := w.approved(join(others, w.layer("db", fmt.Sprintf(`resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "test -e %s/fixed" }
}
`, readable))))
	w.say(pull, ana, "/apply dev", "**Applied:** `dns@dev`", "**Failed:** `db@dev`", "**Not started:** `app@dev`",
		"finished `terraform_data.first`", "failed at `terraform_data.second`")
	w.check(pull, applyCheck, "failure")
	w.planned(pull)
	w.refuses(pull, ana, "/apply prod", "`dev` comes first")
	if err := os.WriteFile(filepath.Join(readable, "fixed"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	w.applies(pull, "/apply dev", "db-dev", "app-dev")
	w.shows(pull, "approved: `/apply prod`")
	if summary := strings.ReplaceAll(summaries(pull)[0].Body, "*", ""); strings.Contains(summary, "not in dev") {
		t.Fatalf("what the first attempt created is forgotten:\n%s", summary)
	}
}

func TestTheGateIsCheckedAgainBeforeEachUnit(t *testing.T) {
	w := newWorld(t, "dev")
	w.start(config("layers:\n  - {dir: layers/app, depends_on: [db]}\n"))
	pull := w.open(join(w.layer("db", provides(`"a"`)), w.layer("app", provides(`"a"`))))
	review := pull.Approve(ben)
	slow := w.states.Block(stateserver.Write, "db-dev")
	command := pull.Say(ana, "/apply dev")
	<-slow.Arrived()
	w.hub.LoseWebhooks(1)
	pull.Dismiss(root, review)
	slow.End()
	w.expect(w.replyTo(pull, command), "**Applied:** `db@dev`", "**Not started:** `app@dev`", "Needs an approval")
	w.same("applied", w.states.Names(), "db-dev")
}

func TestCancelLetsARunningApplyFinishAndStartsNoMore(t *testing.T) {
	w := newWorld(t, "dev")
	w.start(config("layers:\n  - {dir: layers/app, depends_on: [db]}\n"))
	pull := w.approved(join(w.layer("db", provides(`"a"`)), w.layer("app", provides(`"a"`))))
	slow := w.states.Block(stateserver.Write, "db-dev")
	command := pull.Say(ana, "/apply dev")
	<-slow.Arrived()
	w.refuses(pull, ben, "/apply dev", "Already being applied")
	w.say(pull, ben, "/cancel", "left to finish in 1 unit")
	slow.End()
	w.expect(w.replyTo(pull, command), "**Applied:** `db@dev`", "Cancelled by `@ben`")
	w.planned(pull)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestASecretMadeByAnApplyStaysHiddenInItsReader(t *testing.T) {
	w := withNetwork(t)
	pull := w.approved(code("net", `
resource "terraform_data" "password" {}
output "value" {
  value     = terraform_data.password.id
  sensitive = true
}`))
	w.applies(pull, "/apply dev", "net-dev", "app-dev")
	w.mergeable(pull)
	if shown := summaries(pull)[0].Body; strings.Contains(shown, w.states.Output("app-dev", "value")) {
		t.Fatalf("the secret shows:\n%s", shown)
	}
}

func TestASensitiveOutputStaysHiddenInItsReader(t *testing.T) {
	secret := func(text string) string {
		return fmt.Sprintf("output \"value\" {\n value = %q\n sensitive = true\n}\n", text)
	}
	w := newWorld(t, "dev")
	main := join(w.layer("net", secret("old-hunter2")), w.layer("app", w.reads("net")))
	w.byHand(main, "net", "dev")
	w.byHand(main, "app", "dev")
	w.start(main)
	pull := w.approved(code("net", secret("new-hunter2")))
	previewed := summaries(pull)[0].Body
	w.applies(pull, "/apply dev", "net-dev", "app-dev")
	w.mergeable(pull)
	if shown := previewed + summaries(pull)[0].Body; strings.Contains(shown, "hunter2") {
		t.Fatalf("the secret shows:\n%s", shown)
	}
	w.same("the reader's value", []string{w.states.Output("app-dev", "value")}, "new-hunter2")
}
