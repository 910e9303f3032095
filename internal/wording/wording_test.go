package wording_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/internal/wording"
)

// odd is a name that would become a mention, a link and an element if it were not quoted.
const odd = "@all <b>[x](y)`"

// constants reads the values of a string type from deploy's source, so that a new one cannot go without words.
func constants[T ~string](t *testing.T, file string) []T {
	parsed, err := parser.ParseFile(token.NewFileSet(), "../../deploy/"+file, nil, 0)
	testenv.Must(t, err)
	var values []T
	ast.Inspect(parsed, func(node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint("deploy.", spec.Type) == fmt.Sprintf("%T", T("")) {
			value, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			testenv.Must(t, err)
			values = append(values, T(value))
		}
		return true
	})
	if len(values) == 0 {
		t.Fatalf("%s has no constants of type %T", file, T(""))
	}
	return values
}

func hasWordsAndQuotes(t *testing.T, kind, text string) {
	t.Helper()
	html := string(markdown.HTML(text))
	if strings.TrimSpace(text) == "" || strings.Contains(text, "%!") || strings.Contains(html, "href") {
		t.Errorf("%s reads %q", kind, text)
	}
}

func fullReason(kind deploy.ReasonKind) deploy.Reason {
	return deploy.Reason{
		Kind: kind, Names: []string{odd, odd}, Who: odd, Environment: odd, Text: odd,
		Shortfall: &deploy.Shortfall{Needed: 2, Agents: []string{odd}, Discounted: []deploy.Discount{{Who: odd}}},
	}
}

func TestEveryReasonHasWordsThatQuoteWhatPeopleWrote(t *testing.T) {
	for _, kind := range constants[deploy.ReasonKind](t, "reason.go") {
		reason := fullReason(kind)
		if kind == deploy.Quoted || kind == deploy.Obstructed {
			reason.Text = "Markdown already"
		}
		text := wording.Reason(reason)
		if text == "" { // a note on a unit, which the summarizer quotes
			unit := &deploy.Unit{Progress: deploy.Progress{Note: reason}, Standing: deploy.Standing{Status: deploy.Planning}}
			note := wording.Input(&deploy.Pull{Units: []*deploy.Unit{unit}}, wording.Summary{}, "").Units[0].Note
			text = strings.ReplaceAll(note, odd, "")
		}
		hasWordsAndQuotes(t, string(kind), text)
	}
}

func TestEveryReplyHasWordsThatQuoteWhatPeopleWrote(t *testing.T) {
	why := []deploy.Reason{fullReason(deploy.ApplyError)}
	run := &deploy.Run{Environment: odd, Steps: map[deploy.State]*deploy.Step{
		"a": {Unit: odd, Outcome: deploy.StepFailed, Why: why},
	}}
	for _, kind := range constants[deploy.ReplyKind](t, "reply.go") {
		reply := &deploy.Reply{Kind: kind, Environment: odd, Units: []string{odd}, Reasons: why, Run: run, Text: odd}
		if kind == deploy.ReplyMistake {
			reply.Text = "Markdown already"
		}
		hasWordsAndQuotes(t, string(kind), wording.Reply(&deploy.Pull{Runs: []*deploy.Run{run}}, reply))
	}
}

func TestEveryEventHasAnEntryInTheAuditTrail(t *testing.T) {
	for _, action := range constants[deploy.Action](t, "event.go") {
		entry := wording.Audit(7, deploy.Event{Action: action, Who: "ana"})
		if action != deploy.QuotedOverride && (entry.Action == "" || entry.Who == "" || entry.Pull != 7) {
			t.Errorf("%s becomes %+v", action, entry)
		}
	}
}

func TestEveryCheckAndEveryNextStepHasWords(t *testing.T) {
	for kind := range deploy.CheckGroupApplied + 1 {
		if wording.TitleCheck(deploy.Check{Kind: kind}).Title == "" {
			t.Errorf("a check of kind %d has no title", kind)
		}
	}
	for next := range deploy.NextApply + 1 {
		verdict := deploy.Verdict{Environments: []deploy.EnvironmentVerdict{{Name: odd, WaitsFor: odd, Next: next}}}
		hasWordsAndQuotes(t, fmt.Sprint("next step ", next), wording.Summarize(&deploy.Pull{}, verdict).Environments[0].Next)
	}
}

func TestLongListsAreCutShort(t *testing.T) {
	pull, reply := &deploy.Pull{}, &deploy.Reply{Kind: deploy.ReplyRefused, Verb: deploy.VerbApply, Environment: "my env"}
	for i := range 20 {
		names := strings.Fields("a b c d e f")
		reply.Reasons = append(reply.Reasons, deploy.Reason{Kind: deploy.StillPlanning, Units: names})
		pull.Overrides = append(pull.Overrides, deploy.Event{Action: deploy.LocksReleased, Who: "ana", Count: i})
	}
	text := wording.Reply(pull, reply) + strings.Join(wording.Summarize(pull, deploy.Verdict{}).Notices, "\n")
	for _, want := range []string{
		"`/apply \"my env\"` is refused", "`a`, `b`, `c`, `d` and 2 more: Still", "… and 8 more",
		"released 19 locks", "12 earlier exceptions",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in:\n%s", want, text)
		}
	}
}
