package web_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/server/web"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/internal/wording"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/queue"
	"github.com/terrace/terrace/summarizer"
)

const pullPath = "/r/acme/infra/pull/1"

var environments = []string{"dev", "staging", "prod"}

// fixture is the pages on a real Redis and git, with one pull request half-way through its promotion.
type fixture struct {
	testing.TB
	web.Options
	hub  *fakegithub.GitHub
	repo *fakegithub.Repo
	pull *record.Stored[*record.Pull]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// newFixture has ten layers and some services alike, and a plan of billing in prod with about that many lines.
func newFixture(t testing.TB, services, lines int) *fixture {
	f := &fixture{TB: t, hub: fakegithub.New(t)}
	client, app := testenv.StartRedis(t).Client(), f.hub.App()
	jobs := queue.New(client, queue.Options{})
	t.Cleanup(func() { _ = jobs.Close() })
	server := httptest.NewUnstartedServer(nil)
	f.Options = web.Options{
		PublicURL: "http://" + server.Listener.Addr().String(), ClientID: app.ClientID, ClientSecret: app.ClientSecret,
		App: must(github.NewApp(f.hub.APIURL, app.ID, app.Key)), Jobs: jobs.Jobs,
		Changes: changeset.NewReader(git.NewMirrors(t.TempDir())), Log: slog.New(slog.DiscardHandler),
	}
	f.Records = record.New(must(store.New(client, make([]byte, 32))), f.App.Secret("records"))
	server.Config.Handler = must(web.Handler(f.Options))
	server.Start()
	t.Cleanup(server.Close)
	f.hub.SetCallback(f.PublicURL + "/login/callback")

	tree := layers(services)
	f.repo = f.hub.AddRepo("acme/infra", must(fakegithub.ReadFiles(tree)))
	f.repo.Grant(fakegithub.Read, "ana")
	f.hub.AddRepo("acme/other", fakegithub.Files{"main.tf": ""}).Grant(fakegithub.Admin, "ben")
	f.openPull(must(planner.Discover(tree, config.Config{}, nil)).Units, lines)
	return f
}

func layers(services int) fstest.MapFS {
	upstreams := map[string][]string{
		"network": nil, "dns": nil, "wiki": nil, "cluster": {"network"},
		"billing": {"cluster", "network"}, "checkout": {"cluster"}, "search": {"cluster"},
		"gateway": {"checkout", "search", "dns"}, "reports": {"billing"}, "dashboards": {"reports"},
	}
	for i := range services {
		upstreams[fmt.Sprintf("service-%03d", i)] = []string{"cluster"}
	}
	tree := fstest.MapFS{}
	for layer, reads := range upstreams {
		code := "terraform {\n  backend \"http\" {}\n}\nvariable \"env\" {}\noutput \"id\" { value = 1 }\n"
		for _, upstream := range reads {
			code += fmt.Sprintf("data \"terraform_remote_state\" %[1]q {\n  backend = \"http\"\n"+
				"  config = { address = \"http://states.invalid/%[1]s-${var.env}\" }\n}\n"+
				"locals { %[1]s = data.terraform_remote_state.%[1]s.outputs.id }\n", upstream)
		}
		tree[layer+"/main.tf"] = &fstest.MapFile{Data: []byte(code)}
		for _, env := range environments {
			tree[layer+"/"+env+".tfvars"] = &fstest.MapFile{Data: fmt.Appendf(nil, "env = %q\n", env)}
			backend := fmt.Appendf(nil, "address = \"http://states.invalid/%s-%s\"\n", layer, env)
			tree[layer+"/"+env+".tfbackend"] = &fstest.MapFile{Data: backend}
		}
	}
	return tree
}

func (f *fixture) openPull(specs []planner.Unit, lines int) {
	opened := f.repo.Open("ana", fakegithub.Files{"README.md": "changed"})
	f.pull = must(f.Records.Pull(f.Context(), f.repo.ID().ID, opened.Number))
	p, base, head := f.pull.Value, f.repo.Tip(fakegithub.Main), opened.Head()
	p.Repo, p.CloneURL, p.Source = f.repo.ID(), f.repo.CloneURL(), deploy.Source{Base: base, Head: head}
	p.Commits, p.Environments = record.Commits{Head: head, Base: base, Default: base}, environments
	p.Observe(deploy.Facts{
		Title: "Roll out the new base image", URL: opened.URL(), State: deploy.Open, Author: deploy.Person{Login: "ana"},
		Trusted: true, Head: head, Base: "main",
	})
	p.Config.Environments = []config.Environment{
		{Name: "dev", Approvals: new(0)}, {Name: "prod", Approvers: []string{"@acme/platform"}, Soak: 30 * time.Minute},
	}
	p.Summary = halfway()
	ledger := must(f.Records.Ledger(f.Context(), p.Repo.ID))
	ledger.Value.Pulls[p.Number] = deploy.Presence{}
	for _, spec := range specs {
		if !strings.Contains("network dns wiki cluster gateway dashboards", spec.Layer) {
			p.Units = append(p.Units, f.newUnit(spec, lines))
			if spec.Environment == "dev" {
				ledger.Value.States[deploy.State(spec.ID)] = &deploy.Account{Unit: spec.ID, Holder: p.Number, HeldBy: "ana"}
			}
		}
	}
	f.check(f.Records.Save(f.Context(), f.pull, ledger))
	f.check(f.Jobs.Submit(f.Context(), queue.Job{ID: "running", Lane: "prod", Group: "1", Priority: queue.Plan}))
	f.log("running", "Initializing the backend...\n")
	f.check(f.Records.File(f.Context(), p.Repo.ID, []record.Entry{
		{At: time.Now(), Pull: 1, Who: "ana", Action: "refused apply", Commit: head, Detail: "prod"},
		{At: time.Now(), Pull: 1, Who: "ana", Action: "grant", Unit: "billing@dev", Approvers: []string{"cleo"}},
	}))
}

func halfway() wording.Summary {
	anyone := []string{"Needs an approval from someone with write access."}
	platform := []string{"Needs an approval from one of the environment's approvers: `@acme/platform`."}
	return wording.Summary{
		Plan: wording.Check{Title: "Planning"}, Apply: wording.Check{Title: "Waiting for the apply of staging"},
		Environments: []summarizer.Environment{
			{Name: "dev", Next: "✅ applied"},
			{Name: "staging", Next: "approve, then `/apply staging`", Blockers: anyone},
			{Name: "prod", Next: "waits for `staging`", Blockers: platform},
		},
	}
}

func (f *fixture) newUnit(spec planner.Unit, lines int) *deploy.Unit {
	plan := &deploy.Plan{Job: "plan-" + spec.ID, Kind: deploy.PlanChanges}
	unit := &deploy.Unit{Phase: deploy.PhasePlanned, Progress: deploy.Progress{Plan: plan}}
	unit.Spec, unit.State, unit.Because = spec, deploy.State(spec.ID), []string{"modules/service/main.tf"}
	changes, outputs := servers(2), ""
	switch {
	case spec.Layer == "reports":
		edge := deploy.Edge{State: deploy.State("billing@" + spec.Environment), Outputs: []string{"id"}}
		unit.Because, unit.Upstreams = nil, []deploy.Edge{edge}
		if spec.Environment != "dev" {
			unit.Phase, unit.Plan = deploy.PhaseUnplanned, nil
			unit.Note = deploy.Reason{Kind: deploy.CancelledBy, Who: "ana"} // it waits, with no preview to come
			return unit
		}
	case spec.ID == "search@prod":
		unit.Phase, unit.Plan, unit.Planning = deploy.PhaseUnplanned, nil, &deploy.PendingPlan{Job: "running"}
		return unit
	case spec.ID == "checkout@prod":
		plan.Kind = deploy.PlanFailed
		plan.Error = "Error: Invalid value for variable\n\n  on main.tf line 4: replicas must be odd"
		return unit
	case spec.ID == "billing@prod":
		unit.Because = append(unit.Because, "billing/prod.tfvars")
		changes, outputs = append(servers(lines/5), database), `"id": {"actions": ["update"], "before": 1, "after": 2}`
	}
	if spec.Layer == "billing" {
		plan.Outputs = []string{"id"}
	}
	if spec.Environment == "dev" {
		unit.Phase, unit.Applied = deploy.PhaseApplied, &deploy.Applied{Plan: plan}
		unit.LastGrant = deploy.Grant{Job: "apply-" + spec.ID, Plan: plan.Job}
	}
	document := fmt.Sprintf(`{"format_version": "1.2", "terraform_version": "1.9.0", "planned_values": {},
		"resource_changes": [%s], "output_changes": {%s}}`, strings.Join(changes, ","), outputs)
	result := job.EncodeResult(&deploy.Result{Summary: must(summarizer.Read([]byte(document), nil))})
	f.check(f.Records.Store().Put(f.Context(), job.ResultName(plan.Job, ""), result, time.Hour))
	return unit
}

const database = `{
	"address": "aws_db_instance.main", "mode": "managed", "type": "aws_db_instance", "name": "main", "change": {
	"actions": ["delete", "create"], "replace_paths": [["storage_encrypted"]], "after_unknown": {},
	"before": {"storage_encrypted": false, "password": "old-secret"},
	"after": {"storage_encrypted": true, "password": "new-secret"},
	"before_sensitive": {"password": true}, "after_sensitive": {"password": true}}}`

// servers are five lines of diff each.
func servers(n int) []string {
	changes := make([]string, n)
	for i := range changes {
		changes[i] = fmt.Sprintf(`{"address": "aws_instance.node[%[1]d]", "mode": "managed", "type": "aws_instance",
			"name": "node", "index": %[1]d, "change": {
			"actions": ["update"], "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {},
			"before": {"ami": "ami-0a1", "instance_type": "m5.large", "tags": {"legacy": "yes"}},
			"after": {"ami": "ami-0b2", "instance_type": "m7g.large", "tags": {"Name": "node-%[1]d"}}}}`, i)
	}
	return changes
}

func (f *fixture) log(id, text string) {
	f.check(f.Records.Store().Append(f.Context(), job.LogName(id), []byte(text), time.Hour))
}

func (f *fixture) change(edit func(*record.Pull)) {
	edit(f.pull.Value)
	f.check(f.Records.Save(f.Context(), f.pull))
}

// visitor is someone's browser, without a screen.
type visitor struct {
	*fixture
	client *http.Client
}

// as signs in as login whenever GitHub asks, or stops there if login is empty.
func (f *fixture) as(login string) visitor {
	signIn := func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/login/oauth/authorize" {
			next.URL.RawQuery += "&login=" + url.QueryEscape(login)
		}
		return nil
	}
	return visitor{f, &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: signIn}}
}

type answer struct {
	status int
	header http.Header
	at     *url.URL
	text   string
}

func (v visitor) do(request *http.Request) answer {
	response, err := v.client.Do(request)
	v.check(err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, response.Request.URL, string(must(io.ReadAll(response.Body)))}
}

func (v visitor) get(path string) answer {
	return v.do(must(http.NewRequest(http.MethodGet, v.PublicURL+path, nil)))
}

// expect takes texts that the page must have, or with a leading ! must not.
func (v visitor) expect(path string, status int, texts ...string) answer {
	v.Helper()
	got := v.get(path)
	if got.status != status {
		v.Errorf("%s: status %d, want %d", path, got.status, status)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(got.text, text) == absent {
			_, main, _ := strings.Cut(got.text, "</style>")
			v.Errorf("%s: has %q is %t, in:\n%.4000s", path, text, absent, main)
		}
	}
	return got
}
