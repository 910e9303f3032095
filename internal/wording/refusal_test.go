package wording_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/wording"
)

func TestARefusalNamesOneFirstStep(t *testing.T) {
	reply := wording.Reply(nil, &deploy.Reply{Kind: deploy.ReplyRefused, Reasons: []deploy.Reason{
		{Kind: deploy.UpstreamFirst, Environment: "staging", Units: []string{"net@staging"}},
		{Kind: deploy.EarlierNotApplied, Environment: "dev", Units: []string{"app@dev"}},
		{Kind: deploy.EarlierNotApplied, Environment: "staging", Units: []string{"app@staging"}},
	}})
	if strings.Count(reply, "/apply") != 1 || !strings.Contains(reply, "Start with `/apply dev`") ||
		!strings.Contains(reply, "net@staging") || !strings.Contains(reply, "app@staging") {
		t.Error(reply)
	}
}

func TestTheAuditTrailSaysWhyAnEmergencyWasRefused(t *testing.T) {
	got := wording.Audit(1, deploy.Event{
		Action: deploy.Refused, Who: "ana", Verb: deploy.VerbApply, Args: []string{"prod"}, Emergency: true, Text: "down",
		Reasons: []deploy.Reason{{Kind: deploy.EmergencyDenied}},
	})
	if got.Action != "refused apply" || !got.Emergency || got.Detail != "prod: down" ||
		got.Reason != "--emergency is for admins." {
		t.Errorf("%+v", got)
	}
}

func TestUnitsThatWaitAreNotCalledPlanned(t *testing.T) {
	got := wording.TitleCheck(deploy.Check{Kind: deploy.CheckPlanned, Count: 9, Total: 12}).Title
	if got != "3 units planned, 9 waiting" {
		t.Error(got)
	}
}
