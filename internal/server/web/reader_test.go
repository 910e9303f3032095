package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/summarizer"
)

const billingPath = pullPath + "/unit?id=billing@prod"

// replan gives billing in prod another plan, as a push does.
func (f *fixture) replan(name string, changes ...string) {
	document := fmt.Sprintf(`{"format_version": "1.2", "resource_changes": [%s]}`, strings.Join(changes, ","))
	result := job.EncodeResult(&deploy.Result{Summary: must(summarizer.Read([]byte(document), nil))})
	f.check(f.Records.Store().Put(f.Context(), job.ResultName(name, ""), result, time.Hour))
	f.change(func(p *record.Pull) { unitOf(p, "billing@prod").Plan.Job = name })
}

func TestThePagesLeaveNothingOutUnsaid(t *testing.T) {
	f := newFixture(t, 0, 10)
	destroys := servers(22)
	for i := range destroys {
		destroys[i] = strings.Replace(destroys[i], `["update"]`, `["delete"]`, 1)
	}
	f.change(func(p *record.Pull) { unitOf(p, "billing@prod").Because = strings.Fields("a b c d e f g h last.tf") })
	f.replan("second", append(destroys, database)...)
	ana := f.as("ana")
	for _, path := range []string{pullPath, billingPath} {
		ana.expect(path, http.StatusOK, "aws_instance.node[*]</code> (22 in all)", "storage_encrypted: false → true")
	}
	ana.expect(pullPath+"/graph", http.StatusOK, "4 more files", "last.tf")
	ana.expect(pullPath+"/diffs?q=node", http.StatusOK,
		"could not cover", "reports@prod (waiting)", "checkout@prod (failed)", "search@prod (planning)")
	ana.expect(billingPath, http.StatusOK, `unit?id=reports%40prod">reports@prod`, "<code>cluster@prod</code>")
	ana.expect(pullPath+"/unit?id=reports@prod", http.StatusOK, `of <a href="`+pullPath+`/unit?id=billing%40prod">`)
}

func TestTheQueueShowsTheJobsOfAClosedPullRequest(t *testing.T) {
	f := newFixture(t, 0, 10)
	f.change(func(p *record.Pull) {
		unit := unitOf(p, "billing@prod")
		p.Facts.State, unit.Running = deploy.Merged, &deploy.Apply{Job: "running", Plan: unit.Plan, Attempt: "1"}
		unitOf(p, "search@prod").Planning = nil
	})
	f.as("ana").expect("/r/acme/infra", http.StatusOK, "No pull request is open", "job=running\">billing@prod")
}

func TestALinkKeepsItsLineAfterAPush(t *testing.T) {
	f := newFixture(t, 0, 10)
	ana := f.as("ana")
	found := ana.get(billingPath + "&q=storage_encrypted:").text
	link := regexp.MustCompile(`href="([^"#]*)#(L\w+)" class="hit"`).FindStringSubmatch(found)
	path, anchor := html.UnescapeString(link[1]), link[2]
	f.replan("second", append(servers(300), database)...)
	_, line, _ := strings.Cut(ana.get(path).text, `id="`+anchor+`"`)
	if line, _, _ = strings.Cut(line, "</div>"); !strings.Contains(line, "storage_encrypted") {
		t.Errorf("the link leads to %q", line)
	}
	f.replan("third", servers(2)...)
	ana.expect(path, http.StatusOK, "no longer in the plan")
}

func TestDeadEndsLeadBack(t *testing.T) {
	f := newFixture(t, 0, 10)
	ana := f.as("ana")
	ana.expect(pullPath+"/diffs/?q=storage", http.StatusOK, "<mark>storage")
	ana.expect("/r/acme/infra/", http.StatusOK, "Open pull requests")
	ana.expect(pullPath+"/plans", http.StatusNotFound, "Go to #1")
	ana.expect(pullPath+"/unit?id=gone", http.StatusNotFound, "Go to #1")
	ana.expect("/r/acme/infra/pull/9", http.StatusNotFound, "Go to acme/infra")
	ana.expect("/r/acme/other/pull/1", http.StatusNotFound, "Go to your repositories", "!Go to acme")
	ana.expect(billingPath+"&job=old", http.StatusNotFound, "job=plan-billing%40prod\">Go to the latest log")

	state := f.as("").get(billingPath).at.Query().Get("state")
	f.as("").expect("/login/callback?code=x&state="+state, http.StatusBadRequest, "login?to="+url.QueryEscape(billingPath))
}

func TestTheAuditTrailIsSearchedWordByWord(t *testing.T) {
	f := newFixture(t, 0, 10)
	f.check(f.Records.File(t.Context(), f.repo.ID().ID, []record.Entry{
		{Who: "ben", Action: "refused apply", Detail: "dev", Emergency: true, Reason: "It is for admins."},
		{Who: "dora", Action: "cancel", Commit: "1234567addface"},
	}))
	ana := f.as("ana")
	for search, texts := range map[string][]string{
		"approved":           {"cleo", "!refused apply"},
		"PROD apply refused": {"<b>refused apply</b>", "!cleo", "!>ben<"},
		"admins --emergency": {">ben<", "<b>refused apply --emergency</b>", "!<b>refused apply</b>"},
		"dora add":           {"No entry matches"},
		"1234567addface":     {">dora<"},
		"cleo ben":           {"No entry matches"},
	} {
		ana.expect("/r/acme/infra/audit?q="+url.QueryEscape(search), http.StatusOK, texts...)
	}
}
