package e2e

import (
	"regexp"
	"testing"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/stateserver"
)

func TestASkipNeedsApprovalAndLastsForOneFingerprint(t *testing.T) {
	w := withApp(t, nil, "dev", "prod")
	pull := w.repo.Open(ana, join(image("v2"), files{"layers/app/dev.tfvars": "environment = \"dev\"\nsize = \"many\"\n"}))
	w.check(pull, planCheck, "failure")
	pull.Approve(ben)
	w.refuses(pull, eve, "/skip app@dev broken for months", "no write access")
	w.say(pull, ana, "/skip app@dev broken for months", "once a reviewer approves")
	w.refuses(pull, ana, "/apply prod", "`dev` comes first")
	pull.Approve(ben)
	w.applies(pull, "/apply prod", "app-prod")
	w.mergeable(pull)
	w.shows(pull, "`@ana` skips `app@dev`: `broken for months`")
	pull.Push(ana, image("v3"))
	w.check(pull, planCheck, "failure")
}

func TestARemovedLayerBlocksUntilItIsDestroyedOrAbandoned(t *testing.T) {
	w := newWorld(t, "dev")
	main := join(w.layer("net", provides(`"a"`)), w.layer("app", w.reads("net")), w.layer("legacy", provides(`"a"`)))
	for _, layer := range []string{"net", "app", "legacy"} {
		w.byHand(main, layer, "dev")
	}
	w.start(main)
	w.shows(w.open(files{"layers/net": fakegithub.Delete}), "**Removed, but still read:** `net@dev`, by `app@dev`")
	pull := w.approved(files{"layers": fakegithub.Delete})
	w.notMergeable(pull)
	w.refuses(pull, ana, "/apply dev", "Removed from the code, but still live")
	w.say(pull, ana, "/abandon legacy", "once a reviewer approves")
	w.say(pull, ana, "/destroy net", "Planning the destruction")
	w.say(pull, ana, "/destroy app", "Planning the destruction")
	w.planned(pull)
	w.refuses(pull, ana, "/apply dev", "approved before this content was on show")
	pull.Approve(ben)
	if order := w.applies(pull, "/apply dev", "app-dev", "net-dev"); order[0] != "app-dev" {
		t.Fatalf("destroyed in the order %v", order)
	}
	w.mergeable(pull)
	net, legacy := w.states.Output("net-dev", "value"), w.states.Output("legacy-dev", "value")
	if net != "" || legacy != "a" {
		t.Fatalf("left %q and %q", net, legacy)
	}
}

func TestMovingALayerIsNoRemovalButChangingItsStateIs(t *testing.T) {
	w := newWorld(t, "dev")
	main := w.layer("old", provides(`"a"`))
	w.byHand(main, "old", "dev")
	w.start(main)
	sameState := files{"layers/new/dev.tfbackend": w.states.Backend("old-dev")}
	moved := join(files{"layers/old": fakegithub.Delete}, w.layer("new", provides(`"a"`)), sameState)
	w.mergeable(w.open(moved))

	pull := w.approved(files{"layers/old/dev.tfbackend": w.states.Backend("elsewhere")})
	w.refuses(pull, ana, "/apply dev", "Removed from the code, but still live")
	w.say(pull, ana, "/abandon old@dev", "will not block")
	pull.Approve(ben)
	w.applies(pull, "/apply dev", "elsewhere")
	w.mergeable(pull)
}

func TestPlanAddsAnUnaffectedLayer(t *testing.T) {
	w := withApp(t, nil, "dev", "prod")
	pull := w.open(files{"README.md": "# Put drift right\n"})
	w.mergeable(pull)
	w.refuses(pull, ana, "/apply prod app", "does not affect `app`")
	w.say(pull, ana, "/plan app@prod", "Planned")
	w.notMergeable(pull)
	w.shows(pull, "`@ana` added `app@prod`")
	pull.Approve(ben)
	w.applies(pull, "/apply prod", "app-prod")
	w.mergeable(pull)
}

func TestTerraformsOwnLockIsShownAndOnlyAdminsFreeIt(t *testing.T) {
	w := newWorld(t, "dev")
	w.start(join(image("v1"), w.layer("app", appCode)), "TERRACE_LOCK_TIMEOUT=1s")
	const id = "0b1e55ed-0000-4000-8000-000000000001"
	w.states.Hold("app-dev", id, "dana@laptop")
	pull := w.approved(image("v2"))
	w.say(pull, ana, "/apply dev", "failed", "/unlock --state app@dev "+id)
	w.refuses(pull, ana, "/unlock --state app@dev "+id, "Only admins")
	w.say(pull, root, "/unlock --state app@dev "+id, "is free")
	w.planned(pull)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestLocalStateIsOnlyValidated(t *testing.T) {
	w := newWorld(t)
	local := func(value string) files {
		return files{"bootstrap/main.tf": "terraform {\n  backend \"local\" {}\n}\n" + provides(value)}
	}
	w.start(local(`"a"`))
	pull := w.approved(local(`"b"`))
	w.refuses(pull, ana, "/apply shared", "would stay on a worker's disk")
	w.say(pull, ana, "/skip bootstrap@shared applied by hand")
	w.notMergeable(pull)
	pull.Approve(ben)
	w.mergeable(pull)
}

func TestAStateThatCouldNotBeSavedIsKeptAndBlocksItsUnit(t *testing.T) {
	w := withApp(t, config(noApprovals), "dev")
	pull := w.open(image("v2"))
	down := w.states.Fail(stateserver.Write, "app-dev", 500)
	w.say(pull, ana, "/apply dev", "Its state could not be saved")
	down.End()
	w.refuses(pull, ana, "/apply dev", "`terrace rescue`")
	w.refuses(w.open(image("v3")), ana, "/apply dev", "`terrace rescue`")

	list, _ := w.operate("rescue")
	job := regexp.MustCompile(`(?m)^[0-9a-f]{24}`).FindString(list)
	state, _ := w.operate("rescue", "--export", job)
	w.terraform(join(w.main, files{"layers/app/errored.tfstate": state}), "app", "dev", "state", "push", "errored.tfstate")
	if _, exit := w.operate("rescue", "--release", job); exit != 0 {
		t.Fatalf("releasing exited with %d", exit)
	}
	w.mergeable(pull)
	list, _ = w.operate("rescue")
	w.expect(list+w.states.Output("app-dev", "image"), "No state needs rescue", "v2")
}
