package web_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/server/web"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

var everyPage = []string{
	"/r/acme/infra", "/r/acme/infra/audit", pullPath, pullPath + "/summary", pullPath + "/diffs", pullPath + "/graph",
	pullPath + "/unit?id=billing%40prod", pullPath + "/unit.txt?id=billing%40prod",
	pullPath + "/unit?id=search%40prod&job=running", pullPath + "/unit.txt?id=search%40prod&job=running",
}

func TestWithoutSettingsThePagesOnlySayHowToTurnThemOn(t *testing.T) {
	for _, path := range append(everyPage, "/", "/login") {
		got := httptest.NewRecorder()
		must(web.Handler(web.Options{})).ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil))
		if got.Code != http.StatusNotFound || !strings.Contains(got.Body.String(), "TERRACE_CLIENT_SECRET") {
			t.Errorf("%s: %d", path, got.Code)
		}
	}
}

func TestOnlyReadersOfTheRepositorySeeIt(t *testing.T) {
	f := newFixture(t, 0, 10)
	nobody, ana, ben := f.as(""), f.as("ana"), f.as("ben")
	for _, path := range everyPage {
		nobody.expect(path, http.StatusOK, "Who are you?", "!billing")
		ben.expect(path, http.StatusNotFound, "!billing@", "!Roll out", "!Initializing")
		got := ana.expect(path, http.StatusOK, "!-secret")
		policy := got.header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if got.at.RequestURI() != path || got.header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s led to %s, with %v", path, got.at, got.header)
		}
		post := must(http.NewRequest(http.MethodPost, f.PublicURL+path, nil))
		if got := ana.do(post); got.status != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: %d", path, got.status)
		}
	}
	ana.expect("/", http.StatusOK, "acme/infra", "!acme/other")
	ana.expect("/r/ACME/Infra/pull/1", http.StatusOK, "Roll out")
	ben.expect("/r/acme/other", http.StatusOK,
		"No pull request is open", "Nothing is locked", "No pull request has work", "Nothing has been recorded")
	ben.expect("/r/acme/other/pull/1", http.StatusNotFound)
	forbidden, missing := ben.get("/r/acme/infra").text, ben.get("/r/acme/nofra").text
	if strings.ReplaceAll(forbidden, "%2Finfra", "%2Fnofra") != missing {
		t.Error("a repository that is forbidden can be told from one that is missing")
	}
}

func TestALogIsOnlyReadThroughItsOwnUnit(t *testing.T) {
	f := newFixture(t, 0, 10)
	f.log("elsewhere", "another repository's output")
	f.log("apply-billing@dev", "Apply complete!")
	ana := f.as("ana")
	for _, page := range []string{pullPath + "/unit", pullPath + "/unit.txt"} {
		ana.expect(page+"?id=billing@dev&job=apply-billing@dev", http.StatusOK, "Apply complete!")
		for _, query := range []string{
			"?id=billing@dev&job=elsewhere", "?id=billing@dev&job=running", "?job=running", "?id=nothing", "",
		} {
			ana.expect(page+query, http.StatusNotFound, "!repository's output", "!Initializing")
		}
	}
}

func TestSigningInBelongsToOneBrowserAndReturnsOnlyHere(t *testing.T) {
	f := newFixture(t, 0, 10)
	first := f.as("")
	tabs := []answer{first.get(pullPath), first.get("/r/acme/infra")}
	finish := func(v visitor, tab answer) answer {
		return v.do(must(http.NewRequest(http.MethodGet, strings.Replace(tab.at.String(), "&login=", "&login=ana", 1), nil)))
	}
	if got := finish(f.as(""), tabs[0]); got.status != http.StatusBadRequest {
		t.Errorf("another browser finished signing in: %d", got.status)
	}
	for i, path := range []string{pullPath, "/r/acme/infra"} {
		if got := finish(first, tabs[i]); got.status != http.StatusOK || got.at.Path != path {
			t.Errorf("tab %d ended with %d at %s", i, got.status, got.at)
		}
	}
	state := tabs[0].at.Query().Get("state")
	first.expect("/login/callback?error=access_denied&state="+state, http.StatusForbidden, "did not authorize")
	first.expect("/login/callback?code=wrong&state="+state, http.StatusBadGateway, "did not confirm")
	elsewhere := []string{"//site.invalid/", "https://site.invalid/", "@site.invalid", ".site.invalid", `/\site.invalid`}
	for _, to := range elsewhere {
		v := f.as("ana")
		follow := v.client.CheckRedirect
		v.client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
			if next.URL.Hostname() != "127.0.0.1" {
				t.Errorf("%s leads to %s", to, next.URL)
				return http.ErrUseLastResponse
			}
			return follow(next, via)
		}
		v.get("/login?to=" + url.QueryEscape(to))
	}
}

func TestASessionEndsAndCannotBeMadeWithTheStoreKey(t *testing.T) {
	f := newFixture(t, 0, 10)
	ana, home := f.as("ana"), must(url.Parse(f.PublicURL))
	ana.expect(pullPath, http.StatusOK, "Roll out")
	copied := f.as("")
	copied.client.Jar.SetCookies(home, ana.client.Jar.Cookies(home))

	logout := must(http.NewRequest(http.MethodPost, f.PublicURL+"/logout", nil))
	logout.Header.Set("Sec-Fetch-Site", "cross-site")
	if got := ana.do(logout); got.status != http.StatusForbidden {
		t.Errorf("another site signed the visitor out: %d", got.status)
	}
	copied.expect(pullPath, http.StatusOK, "Roll out")
	ana.do(must(http.NewRequest(http.MethodPost, f.PublicURL+"/logout", nil)))
	copied.expect(pullPath, http.StatusOK, "Who are you?")

	f.repo.Grant(fakegithub.None, "ana")
	ana.expect(pullPath, http.StatusNotFound)
	db := f.Records.Store()
	names := must(db.Names(t.Context(), "session/"))
	if len(names) != 1 {
		t.Fatalf("sessions: %q", names)
	}
	visitor := must(json.Marshal(github.Visitor{Repos: []github.RepoID{f.repo.ID()}}))
	forged := must(json.Marshal(map[string]any{"Until": time.Now().Add(time.Hour), "Data": visitor}))
	f.check(db.Put(t.Context(), names[0], forged, time.Hour))
	ana.expect(pullPath, http.StatusNotFound)
}

func TestBehindHTTPSAndAPathCookiesAreSecureAndLinksKeepThePath(t *testing.T) {
	options := newFixture(t, 0, 10).Options
	options.PublicURL = "https://tools.example.com/terrace"
	get := func(path string) *httptest.ResponseRecorder {
		got := httptest.NewRecorder()
		must(web.Handler(options)).ServeHTTP(got, httptest.NewRequest(http.MethodGet, path, nil))
		return got
	}
	if to := get("/r/a/b").Header().Get("Location"); to != "https://tools.example.com/terrace/login?to=%2Fr%2Fa%2Fb" {
		t.Errorf("sent to %s", to)
	}
	c := must(http.ParseSetCookie(get("/login").Header().Get("Set-Cookie")))
	if !strings.HasPrefix(c.Name, "__Host-") || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
		t.Errorf("cookie: %s", c)
	}
	if !strings.Contains(get("/nothing").Body.String(), `href="/terrace/"`) {
		t.Error("the link home lost its path")
	}
}

func TestARecordThatWorkersCouldHaveWrittenIsFlaggedAndFetchesNothing(t *testing.T) {
	f := newFixture(t, 0, 10)
	complain := func(http.ResponseWriter, *http.Request) { t.Error("git went to the record's address") }
	trap := httptest.NewServer(http.HandlerFunc(complain))
	defer trap.Close()
	f.Records = record.New(f.Records.Store(), []byte("not the App's"))
	f.change(func(p *record.Pull) { p.CloneURL = trap.URL + "/repo.git" })
	f.as("ana").expect(pullPath+"/graph", http.StatusOK, "signature does not hold", "cannot be read now", "billing")
}
