package webhook_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/webhook"
)

const secret = "It's a Secret to Everybody"

// payload adds what every event has, with the oddities that break typed decoders.
func payload(fields string) string {
	return `{"installation":{"id":4},"sender":{"id":2,"login":"ana","type":"User"},
		"repository":{"id":9,"name":"infra","owner":{"login":"acme"},
		"default_branch":"main","created_at":1557933565,"custom_properties":{"teams":["a","b"]}},` + fields + `}`
}

func comment(action, kind, body string) string {
	return payload(fmt.Sprintf(`"action":%q,"issue":{"number":7,"pull_request":{}},
		"comment":{"id":5,"body":%q,"created_at":"2026-05-01T10:00:00Z","user":{"id":3,"login":"ben","type":%q}}`,
		action, body, kind))
}

func signed(event, body string) *http.Request {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	request := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-GitHub-Delivery", "guid")
	request.Header.Set("X-GitHub-Hook-Installation-Target-ID", "77")
	return request
}

func serve(t testing.TB, request *http.Request, storeErr error) (status int, stored []webhook.Event) {
	handler, err := webhook.Handler(secret, func(_ context.Context, e webhook.Event) error {
		stored = append(stored, e)
		return storeErr
	})
	if err != nil {
		t.Fatal(err)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder.Code, stored
}

func TestAnEmptySecretIsRefused(t *testing.T) {
	for _, empty := range []string{"", " \n"} {
		if _, err := webhook.Handler(empty, nil); err == nil {
			t.Errorf("%q was accepted", empty)
		}
	}
}

func TestAnswers(t *testing.T) {
	command := comment("created", "User", "/plan")
	with := func(r *http.Request, name, value string) *http.Request {
		r.Header.Set(name, value)
		return r
	}
	huge := strings.Repeat(" ", webhook.MaxBody+1)
	chunked := signed("ping", huge)
	chunked.ContentLength = -1
	const signature = "X-Hub-Signature-256"
	const documented = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for name, c := range map[string]struct {
		request *http.Request
		want    int
	}{
		"GitHub's test vector": {with(signed("ping", "Hello, World!"), signature, documented), http.StatusNoContent},
		"unknown event":        {signed("invented_tomorrow", command), http.StatusNoContent},
		"at the limit":         {signed("ping", huge[1:]), http.StatusNoContent},
		"unsigned":             {with(signed("issue_comment", command), signature, ""), http.StatusUnauthorized},
		"another's signature":  {with(signed("issue_comment", command), signature, documented), http.StatusUnauthorized},
		"too large":            {signed("ping", huge), http.StatusRequestEntityTooLarge},
		"too large, chunked":   {chunked, http.StatusRequestEntityTooLarge},
		"not JSON":             {signed("push", "payload=%7B%7D"), http.StatusBadRequest},
		"no GUID":              {with(signed("issue_comment", command), "X-GitHub-Delivery", ""), http.StatusBadRequest},
		"a browser":            {httptest.NewRequest(http.MethodGet, "/webhook", nil), http.StatusMethodNotAllowed},
	} {
		if status, stored := serve(t, c.request, nil); status != c.want || stored != nil {
			t.Errorf("%s: got %d and %v, want %d and nothing stored", name, status, stored, c.want)
		}
	}
	status, _ := serve(t, signed("issue_comment", command), errors.New("disk full"))
	if status != http.StatusServiceUnavailable {
		t.Errorf("got %d when storing failed", status)
	}
}

func TestStalledLargeBodiesHoldUpOnlyLargeOnes(t *testing.T) {
	handler, err := webhook.Handler(secret, nil)
	if err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat(" ", 2<<20)
	for range 4 {
		body, sender := io.Pipe()
		defer sender.Close()
		go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/webhook", body))
		_, _ = io.WriteString(sender, large)
	}
	for body, want := range map[string]int{large: http.StatusServiceUnavailable, "{}": http.StatusNoContent} {
		recorder := httptest.NewRecorder()
		if handler.ServeHTTP(recorder, signed("ping", body)); recorder.Code != want {
			t.Errorf("%d bytes: got %d, want %d", len(body), recorder.Code, want)
		}
	}
}

func TestStoredEvents(t *testing.T) {
	at, ben := time.Date(2026, 5, 1, 10, 0, 0, 0, time.UTC), github.User{ID: 3, Login: "ben"}
	const pull = `"pull_request":{"number":7,"head":{"sha":"c3","repo":null}}`
	for body, want := range map[string]webhook.Event{
		payload(`"ref":"refs/heads/new","before":"0000","after":"c2","commits":[{"id":"c2"}]`): {
			Name: "push", Branch: "new", Head: "c2", DefaultBranch: "main",
		},
		payload(`"ref":"refs/heads/copy","before":"0000","after":"c2","commits":[]`): {
			Name: "push", Branch: "copy", Head: "c2", DefaultBranch: "main", NoCommits: true,
		},
		payload(`"action":"synchronize","before":"c1","after":"c2",` + pull): {
			Name: "pull_request", Action: "synchronize", Pull: 7, Head: "c2", Before: "c1",
		},
		payload(`"action":"edited","changes":{"base":{"ref":{"from":"x"}}},` + pull): {
			Name: "pull_request", Action: "edited", Pull: 7, Head: "c3",
		},
		payload(`"action":"submitted","review":{"id":8,"state":"approved","commit_id":"c2",
			"submitted_at":"2026-05-01T10:00:00Z","user":{"id":3,"login":"ben"}},` + pull): {
			Name: "pull_request_review", Action: "submitted", Pull: 7, Head: "c3",
			Review: &github.Review{ID: 8, User: ben, State: github.Approved, Commit: "c2", At: at},
		},
		comment("created", "User", "\r\n/aply prod\r\nand a long story"): {
			Name: "issue_comment", Action: "created", Pull: 7,
			Comment: &webhook.Comment{ID: 5, Body: "/aply prod", At: at, Author: ben},
		},
		comment("deleted", "Bot", "<!-- terrace:summary -->\n/apply prod"): {
			Name: "issue_comment", Action: "deleted", Pull: 7,
		},
		payload(`"ref":"refs/heads/release/1","before":"c1","after":"c2"`): {
			Name: "push", Branch: "release/1", Head: "c2", Before: "c1", DefaultBranch: "main",
		},
		payload(`"action":"checks_requested","merge_group":{"head_sha":"c2","base_sha":"c1",
			"base_ref":"refs/heads/main","head_ref":"refs/heads/gh-readonly-queue/main/pr-7-c1"}`): {
			Name: "merge_group", Action: "checks_requested", Head: "c2",
			Group: &webhook.Group{Head: "c2", Base: "c1", BaseBranch: "main", Pull: 7},
		},
		payload(`"action":"rerequested","check_run":{"name":"terrace/plan","head_sha":"c2","external_id":"7",
			"app":{"id":77},"started_at":"2018-04-25 20:42:10"}`): {
			Name: "check_run", Action: "rerequested", Pull: 7, Head: "c2", Check: "terrace/plan",
		},
		payload(`"action":"completed","check_run":{"name":"lint","head_sha":"c2","external_id":"99",
			"pull_requests":[{"number":1,"base":{"repo":{"id":1}}},{"number":7}]}`): {
			Name: "check_run", Action: "completed", Pull: 7, Head: "c2", Check: "lint",
		},
		payload(`"action":"rerequested","check_suite":{"head_sha":"c2","pull_requests":[{"number":7},{"number":8}]}`): {
			Name: "check_suite", Action: "rerequested", Head: "c2",
		},
	} {
		want.Delivery, want.Sender = "guid", github.User{ID: 2, Login: "ana"}
		want.Repo = github.RepoID{Installation: 4, ID: 9, Owner: "acme", Name: "infra"}
		status, stored := serve(t, signed(want.Name, body), nil)
		var reloaded []webhook.Event
		encoded, err := json.Marshal(stored)
		if err := errors.Join(err, json.Unmarshal(encoded, &reloaded)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]webhook.Event{want}, reloaded); status != http.StatusAccepted || diff != "" {
			t.Errorf("%s %s: %d\n%s", want.Name, want.Action, status, diff)
		}
	}
}

func TestIrrelevantEventsAreAnsweredButNotStored(t *testing.T) {
	for event, bodies := range map[string][]string{
		"issue_comment": {
			comment("edited", "User", "/apply prod"), comment("deleted", "User", "<!-- terrace:summary -->"),
			comment("created", "Bot", "/apply prod"),
			comment("created", "User", "thanks"), comment("edited", "Bot", "coverage: 80%"),
			strings.Replace(comment("created", "User", "/plan"), `,"pull_request":{}`, "", 1),
			strings.Replace(comment("created", "User", "/plan"), `"installation":{"id":4},`, "", 1),
		},
		"pull_request": {
			payload(`"action":"edited","changes":{"title":{"from":"x"}},"pull_request":{"number":7}`),
			payload(`"action":"labeled","pull_request":{"number":7}`),
			payload(`"action":"opened"`), "null",
		},
		"push":        {payload(`"ref":"refs/tags/v1"`), payload(`"ref":"refs/heads/old","deleted":true`)},
		"merge_group": {payload(`"action":"destroyed","merge_group":{"head_sha":"c2"}`)},
		"check_suite": {payload(`"action":"requested","check_suite":{"head_sha":"c2"}`)},
		"check_run": {
			payload(`"action":"completed","check_run":{"name":"terrace/plan","head_sha":"c2"}`),
			payload(`"action":"created","check_run":{"name":"lint","head_sha":"c2"}`),
			payload(`"action":"rerequested","check_run":{"name":"lint","head_sha":"c2","app":{"id":1}}`),
		},
	} {
		for _, body := range bodies {
			if status, stored := serve(t, signed(event, body), nil); status != http.StatusNoContent || stored != nil {
				t.Errorf("%s: got %d and %+v for %s", event, status, stored, body)
			}
		}
	}
}

func TestCuttingACommentDownKeepsItTooLong(t *testing.T) {
	_, stored := serve(t,
		signed("issue_comment", comment("created", "User", "/apply prod"+strings.Repeat(" ", webhook.MaxCommand)+"billing")),
		nil)
	if command, err := webhook.ParseCommand(stored[0].Comment.Body); err == nil {
		t.Errorf("got %+v", command)
	}
}

// BenchmarkHandler takes a payload of GitHub's usual size, and one ten times that.
func BenchmarkHandler(b *testing.B) {
	for _, kB := range []int{25, 250} {
		b.Run(fmt.Sprint(kB, "kB"), func(b *testing.B) {
			padding := strings.Repeat(`"events_url":"https://api.github.com/users/ana/e",`, kB*20)
			body := payload(`"action":"opened","pull_request":{` + padding + `"number":7}`)
			header := signed("pull_request", body).Header
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				request := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
				request.Header = header
				if status, _ := serve(b, request, nil); status != http.StatusAccepted {
					b.Fatal(status)
				}
			}
		})
	}
}
