package e2e

import (
	"testing"
	"time"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/stateserver"
)

func TestOnlyOtherWritersApproveAndOnlyWritersCommand(t *testing.T) {
	w := withApp(t, nil, "dev")
	w.repo.Grant(fakegithub.Write, "helper[bot]")
	pull := w.open(image("v2"))
	w.push(pull, cat, image("v3"))
	for _, by := range []string{eve, ana, cat, "helper[bot]"} {
		pull.Approve(by)
	}
	w.refuses(pull, ana, "/apply dev",
		"`@eve` has no write access", "`@ana` wrote or pushed", "`@cat` wrote or pushed", "`@helper[bot]` is a bot")
	pull.Approve(ben)
	w.refuses(pull, eve, "/apply dev", "no write access")
	w.applies(pull, "/apply dev", "app-dev")
}

func TestAnApprovalCoversOnlyWhatWasOnShow(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.open(image("v2"))
	review := pull.Approve(ben)
	pull.ForcePush(ana, image("v3"))
	pull.Repoint(review)
	w.planned(pull)
	w.refuses(pull, ana, "/apply dev", "`@ben` approved before this content was on show")

	slow := w.states.Block(stateserver.Read, "app-dev")
	pull.Push(ana, image("v4"))
	<-slow.Arrived()
	pull.Approve(ben)
	w.refuses(pull, ana, "/apply dev", "Still being planned")
	slow.End()
	w.planned(pull)
	w.refuses(pull, ana, "/apply dev", "approved before this content was on show")
	pull.Approve(ben)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestHarmlessEventsKeepPlansApprovalsAndProgress(t *testing.T) {
	w := withApp(t, nil, "dev", "prod")
	pull := w.approved(image("v2"))
	w.applies(pull, "/apply dev", "app-dev")
	w.same("planned", w.during(stateserver.Read, func() {
		w.push(pull, ben, files{"README.md": "# By the reviewer\n"})
		w.repo.Commit(root, fakegithub.Main, files{"notes.txt": "unrelated\n"})
		pull.Rebase(ana)
		w.planned(pull)
	}))
	pull.Review(ben, "COMMENTED")
	w.say(pull, ana, "/plan", "Planned")
	w.applies(pull, "/apply prod", "app-prod")
	w.mergeable(pull)
}

func TestDraftsDismissalsAndRequestsForChangesBlock(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.open(image("v2"), fakegithub.Draft)
	pull.Approve(ben)
	request := pull.RequestChanges(cat)
	pull.RequestChanges(eve)
	w.refuses(pull, ana, "/apply dev", "is a draft", "`@cat` requested changes")
	pull.Ready(ana)
	pull.Dismiss(root, request)
	pull.Dismiss(root, pull.Approve(ben))
	w.refuses(pull, ana, "/apply dev", "Needs an approval")
	pull.Approve(ben)
	w.repo.Grant(fakegithub.Read, ben)
	w.refuses(pull, ana, "/apply dev", "`@ben` has no write access")
	pull.Approve(cat)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestCountsTeamsCodeOwnersAndChecksComeFromTheDefaultBranch(t *testing.T) {
	w := withApp(t, join(files{".github/CODEOWNERS": "/modules/ @root\n"}, config(`environments:
  - {name: dev, approvals: 0}
  - {name: prod, approvals: 2, approvers: ["@acme/platform"], checks: [lint]}
`)), "dev", "prod")
	w.hub.SetTeam("acme/platform", cat)
	w.hub.Invite("acme/platform", ben)
	pull := w.open(join(image("v2"), files{".github/CODEOWNERS": ""}, config(noApprovals)))
	w.applies(pull, "/apply dev", "app-dev")
	pull.Approve(ben)
	unmet := []string{"Needs 2 approvals", "`@acme/platform`", "a code owner: `@root`", "`lint` must pass"}
	w.shows(pull, unmet...)
	w.refuses(pull, ana, "/apply prod", unmet...)
	pull.Approve(cat)
	pull.Approve(root)
	w.repo.PostCheck(pull.Head(), "lint", "success")
	w.shows(pull, "approved: `/apply prod`")
	w.applies(pull, "/apply prod", "app-prod")
}

func TestSettingsChangedBesideCodeNeedTheConfigsOwner(t *testing.T) {
	w := withApp(t, files{"CODEOWNERS": "/terrace.yaml @root\n"}, "dev")
	pull := w.approved(join(image("v2"), config("layers: [{dir: layers/app, vars: {size: \"3\"}}]\n")))
	w.refuses(pull, ana, "/apply dev", "a code owner: `@root`")
	pull.Approve(root)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestARefusalSaysWhenNobodyCouldApprove(t *testing.T) {
	w := withApp(t, files{"CODEOWNERS": "* @ana @acme/nonesuch\n"}, "dev")
	w.repo.Grant(fakegithub.None, ben, cat, root)
	pull := w.open(image("v2"))
	const nobody = "**No eligible approver exists**"
	w.refuses(pull, ana, "/apply dev", nobody+". Give someone else write access", nobody+": each of them")
	w.repo.Commit(ana, fakegithub.Main, config("environments: [{name: dev, approvals: 0}]\n"))
	w.applies(pull, "/apply dev", "app-dev")
}

func TestAnUnknownPusherCostsOneMoreApprover(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.open(image("v2"))
	w.hub.LoseWebhooks(2) // the pull request's and the branch's
	pull.Push(ben, image("v3"))
	w.say(pull, ana, "/plan", "Planned")
	pull.Approve(ben)
	w.refuses(pull, ana, "/apply dev", "Needs 2 approvals", "did not hear who pushed")
	pull.Approve(cat)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestAPusherCannotApproveALayerThatMainAddsLater(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.open(files{"README.md": "# New\n"})
	w.push(pull, ben, image("v2"))
	w.repo.Commit(root, fakegithub.Main, w.layer("web", appCode))
	w.shows(pull, "`web`")
	w.planned(pull)
	pull.Approve(ben)
	w.refuses(pull, ana, "/apply dev web", "`@ben` wrote or pushed")
}

func TestWhatMainChangedIsNotLaidOnWhoeverPushesNext(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.open(files{"layers/app/dev.tfvars": vars("dev", 2)})
	w.hub.LoseWebhooks(1)
	w.repo.Commit(root, fakegithub.Main, image("v2"))
	pull.UpdateBranch(ben)
	w.planned(pull)
	pull.Approve(ben)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestAnApprovalHoldsWhenItsContentComesBack(t *testing.T) {
	w := withApp(t, nil, "dev")
	pull := w.approved(image("v2"))
	w.push(pull, ana, image("v1"))
	pull.Approve(cat)
	w.push(pull, ana, image("v2"))
	w.repo.Grant(fakegithub.Read, ben)
	w.refuses(pull, ana, "/apply dev", "`@cat` approved before this content was on show")
	w.repo.Grant(fakegithub.Write, ben)
	w.applies(pull, "/apply dev", "app-dev")
}

func TestACommandCountsOnceAndOnlyWhenFresh(t *testing.T) {
	w := withApp(t, config("environments: [{name: dev, approvals: 0}]\n"), "dev")
	pull := w.open(image("v2"))

	release := w.hub.HoldWebhooks()
	early := pull.Say(ana, "/apply dev")
	held := release()
	w.push(pull, ana, image("v3"))
	w.hub.Deliver(held...)
	w.expect(w.replyTo(pull, early), "not on show when the command was written")
	w.hub.Deliver(held...)
	pull.Edit(ana, pull.Say(ana, "looks fine"), "/apply dev")

	w.hub.Advance(-time.Hour)
	w.refuses(pull, ana, "/apply dev", "more than ten minutes late")
	w.hub.Advance(time.Hour)
	if replies := len(pull.BotComments()) - 1; replies != 2 || w.states.Count(stateserver.Write, "") > 0 {
		t.Fatalf("%d replies to two commands, and %v applied", replies, w.states.Names())
	}
	w.applies(pull, "/apply dev", "app-dev")
}

func TestUntrustedCodeRunsOnlyAfterAWritersPlan(t *testing.T) {
	w := withApp(t, config("trusted_authors: [\"renovate[bot]\"]\n"), "dev")
	var pull *fakegithub.Pull
	w.same("planned", w.during(stateserver.Read, func() {
		pull = w.repo.Open(eve, image("v2"), fakegithub.Fork)
		w.shows(pull, "`/plan`")
		w.refuses(pull, eve, "/plan", "no write access")

		release := w.hub.HoldWebhooks()
		command := pull.Say(ben, "/plan")
		pull.Push(eve, image("sneaked-in"))
		w.hub.Deliver(release()...)
		w.expect(w.replyTo(pull, command), "refused", "new commit")
		w.notMergeable(pull)
	}))
	w.say(pull, ben, "/plan", "Planned")
	w.shows(pull, "sneaked-in")
	w.same("planned after a push", w.during(stateserver.Read, func() {
		pull.Push(eve, image("v4"))
		w.check(pull, planCheck, fakegithub.Running)
		w.shows(pull, "not been cleared")
	}))
	w.planned(w.repo.Open("renovate[bot]", image("v5")))
	w.say(w.repo.Open(eve, files{"README.md": "# Typo\n"}, fakegithub.Fork), ben, "/plan app", "Planned")
}
