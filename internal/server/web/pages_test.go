package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/worker/job"
)

func TestPagesShowAndNarrow(t *testing.T) {
	ana := newFixture(t, 110, 2500).as("ana")
	const unit = pullPath + "/unit?id=billing@prod"
	for path, texts := range map[string][]string{
		pullPath: {
			"aws_db_instance.main", "Invalid value for variable",
			"<code>/apply staging</code>", "<code>@acme/platform</code>", "a soak of 30m<",
			"1–100 of 114", "service-000", "!service-109",
		},
		pullPath + "?page=999":      {"service-109", "!service-000"},
		pullPath + "?page=-3":       {"service-000"},
		pullPath + "?show=waiting":  {`row">reports`, "outputs of billing", `!row">billing`},
		pullPath + "?q=PROD.TFVARS": {`row">billing`, `!row">reports`},
		pullPath + "?q=%ff(":        {"No layer matches"},
		pullPath + "/summary": {
			"ami-0b2", "replicas must be odd", `/pull/1/diffs">Full report`, `unit?id=checkout%40prod">log`,
			"!&lt;details", "!&lt;sub",
		},

		unit: {"1–1,000 of 2,5", ">1000</a>", "!>1001</a>"},
		unit + "&q=NODE-499": {
			"1 line with", "aws_instance.node[499]", "<mark>node-499</mark>", "&amp;line=L", "!ami-0b2",
		},
		unit + "&q=aws_db_instance": {"storage_encrypted", "(sensitive)", `<div class="risky"`, "!aws_instance"},
		unit + "&q=old-secret":      {"0 lines with"},

		pullPath + "/unit.txt?id=billing@prod":       {"node-0", "node-499"},
		pullPath + "/unit?id=reports@prod":           {"Planned once billing@prod is applied", "There is no plan to show"},
		pullPath + "/diffs?q=storage":                {"billing@prod", "!billing@dev"},
		pullPath + "/diffs?layer=search&env=staging": {"search@staging", "!search@dev", "!billing@"},

		pullPath + "/graph": {
			"114 layers affected, 2 more downstream", "110 layers alike", "gateway", "network", "!wiki", "!cannot be read",
		},
		pullPath + "/graph?show=all": {"wiki", "dns"},
		pullPath + "/graph?env=dev":  {"applied", "!box risky", "!box failed"},

		"/r/acme/infra": {
			"Roll out", "114 units</b> of #1", "0 running, 1 waiting", "job=running", "approved by cleo",
		},
		"/r/acme/infra/audit?q=cleo": {"grant", "!refused apply"},
	} {
		ana.expect(path, http.StatusOK, texts...)
	}
	ana.expect("/r/acme/infra/pull/x", http.StatusNotFound)
	ana.expect("/r/acme/infra/pull/2", http.StatusNotFound)
}

func TestALogIsFollowedFromWhereItStopped(t *testing.T) {
	f := newFixture(t, 0, 10)
	ana, log := f.as("ana"), pullPath+"/unit.txt?id=search@prod&job=running"
	first := ana.expect(log, http.StatusOK, "Initializing")
	f.log("running", "Plan: 2 to change.\n")
	f.check(f.Jobs.Cancel(t.Context(), "running"))
	f.change(func(p *record.Pull) {
		unit := unitOf(p, "search@prod")
		unit.Planning, unit.Plan = nil, &deploy.Plan{Job: "running", Kind: deploy.PlanClean}
	})
	last := ana.expect(log+"&from="+first.header.Get("Terrace-Pieces"), http.StatusOK, "2 to change", "!Initializing")
	if first.header.Get("Terrace-Running") != "true" || last.header.Get("Terrace-Running") != "false" {
		t.Errorf("first %v, then %v", first.header, last.header)
	}
}

func unitOf(p *record.Pull, id string) *deploy.Unit {
	for _, unit := range p.Units {
		if unit.ID() == id {
			return unit
		}
	}
	return nil
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "../\"><img src=x>`](javascript:x)</details>&id=#"
	f := newFixture(t, 0, 10)
	f.log("running", hostile)
	entry := record.Entry{Who: hostile, Action: hostile, Unit: hostile, Detail: hostile}
	f.check(f.Records.File(t.Context(), f.repo.ID().ID, []record.Entry{entry}))
	f.change(func(p *record.Pull) {
		p.Facts.Title, p.Facts.Base, p.Facts.URL, p.Summary.Plan.Title = hostile, hostile, "javascript:x", hostile
		p.Summary.Notices = []string{markdown.Code(hostile), hostile}
		p.Summary.Environments[1].Blockers = []string{"[a" + hostile}
		unit := unitOf(p, "checkout@prod")
		unit.Spec.ID, unit.Spec.Layer, unit.Spec.Environment, unit.Spec.Dir = hostile, hostile, hostile, hostile
		unit.Because, unit.Plan.Error = []string{hostile}, hostile
	})
	ana := f.as("ana")
	search := url.Values{"q": {hostile}, "layer": {hostile}}.Encode()
	for _, path := range append(everyPage, pullPath+"/unit?id="+url.QueryEscape(hostile), pullPath+"/diffs?"+search) {
		if !strings.Contains(path, ".txt") {
			ana.expect(path, http.StatusOK, "&lt;img src=x&gt;", "!<img", `!="javascript:`)
		}
	}
}

func TestAPlanThatHasExpiredIsNotTakenForOneWithoutChanges(t *testing.T) {
	f := newFixture(t, 0, 10)
	f.check(f.Records.Store().Delete(t.Context(), job.ResultName("plan-billing@prod", "")))
	f.as("ana").expect(pullPath, http.StatusOK, "no longer kept")
}

func TestAPullRequestThatAffectsNothingHasPagesToo(t *testing.T) {
	f := newFixture(t, 0, 10)
	f.change(func(p *record.Pull) { p.Units, p.Summary.Environments = nil, nil })
	ana := f.as("ana")
	ana.expect(pullPath, http.StatusOK, "No layer is affected")
	ana.expect(pullPath+"/graph", http.StatusOK, "No layer is affected", "10 unrelated layers")
	ana.expect(pullPath+"/summary", http.StatusOK)
	ana.expect(pullPath+"/diffs", http.StatusOK, "0 lines")
}
