package setup_test

import (
	"context"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace"
	"github.com/terrace/terrace/internal/cli/setup"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

var must = testenv.Must

// tab is a browser's view of a page.
type tab struct {
	url    *url.URL
	status int
	body   string
}

func load(t *testing.T, address string, form url.Values) tab {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return tab{response.Request.URL, response.StatusCode, string(body)}
}

var (
	action = regexp.MustCompile(`action="([^"]*)"`)
	field  = regexp.MustCompile(`<(?:input|button)[^>]* name="([^"]*)" value="([^"]*)"`)
)

func (page tab) press(t *testing.T) tab {
	t.Helper()
	match := action.FindStringSubmatch(page.body)
	if match == nil {
		t.Fatalf("no form on %s: %s", page.url, page.body)
	}
	target, err := page.url.Parse(html.UnescapeString(match[1]))
	must(t, err)
	form := url.Values{}
	for _, input := range field.FindAllStringSubmatch(page.body, -1) {
		form.Set(input[1], html.UnescapeString(input[2]))
	}
	return load(t, target.String(), form)
}

// begin runs setup, and returns the address that it prints and a wait for its end.
func begin(t *testing.T, o setup.Options) (address string, wait func() setup.Saved) {
	plan, err := setup.Prepare(o)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ready, ended := make(chan string), make(chan error, 1)
	var saved setup.Saved
	go func() {
		var err error
		saved, err = plan.Register(t.Context(), listener, func(url string) { ready <- url }, func(error) {})
		ended <- err
	}()
	return <-ready, func() setup.Saved {
		must(t, <-ended)
		return saved
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestFromAnEmptyDirectoryToAnInstalledApp(t *testing.T) {
	hub := fakegithub.New(t)
	hub.AddRepo("acme/infra", nil)
	dir := filepath.Join(t.TempDir(), "new dir")
	address, wait := begin(t, setup.Options{
		PublicURL: "terrace.example.com/webhook/", GitHub: hub.URL, Org: "@acme", Name: `Our "<Terrace>"`, Drift: true,
		Dir: dir,
	})
	confirm := load(t, address, nil).press(t)
	if confirm.url.Path != "/organizations/acme/settings/apps/new" {
		t.Errorf("sent to %s", confirm.url)
	}
	confirm.press(t).press(t)
	saved := wait()

	want, got := terrace.App(), hub.Manifest()
	want.Name, want.Permissions["issues"], want.RedirectURL = `Our "<Terrace>"`, "write", got.RedirectURL
	want.Hook.URL, want.CallbackURLs = "https://terrace.example.com/webhook",
		[]string{"https://terrace.example.com/login/callback"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	env := read(t, filepath.Join(dir, setup.EnvFile))
	for _, line := range append(hub.Environ(), "TERRACE_PUBLIC_URL=https://terrace.example.com") {
		if strings.HasPrefix(line, "TERRACE_APP_KEY_FILE=") {
			line = "TERRACE_APP_KEY_FILE='" + filepath.Join(dir, setup.KeyFile) + "'"
		}
		if !strings.Contains(env, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s", line, env)
		}
	}
	if !regexp.MustCompile(`(?m)^TERRACE_STORE_KEY=[0-9a-f]{64}$`).MatchString(env) {
		t.Errorf("no store key in\n%s", env)
	}
	for _, path := range []string{dir, saved.KeyFile, saved.EnvFile} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to others: %v", path, err)
		}
	}
	app, err := github.NewApp(hub.APIURL, saved.App.ID, []byte(read(t, saved.KeyFile)))
	must(t, err)
	if repos, err := app.Repositories(t.Context()); err != nil || len(repos) != 1 {
		t.Errorf("the new App reaches %v: %v", repos, err)
	}
}

func TestTheKeySurvivesTroubleOnTheWayBack(t *testing.T) {
	hub, dir := fakegithub.New(t), filepath.Join(t.TempDir(), "app")
	address, wait := begin(t, setup.Options{
		PublicURL: "http://127.0.0.1:8080", GitHub: hub.URL, AutoMerge: true, Dir: dir,
	})
	base, _, _ := strings.Cut(address, "?")
	for _, path := range []string{"", "done?code=x&state=guess"} {
		if page := load(t, base+path, nil); page.status != http.StatusForbidden {
			t.Errorf("/%s without the state: %d", path, page.status)
		}
	}
	must(t, os.Remove(dir))
	failed := load(t, address, nil).press(t).press(t)
	if !strings.Contains(failed.body, "reload this page") {
		t.Fatalf("got %s", failed.body)
	}
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, setup.KeyFile), []byte("another App's"), 0o600))
	load(t, failed.url.String(), nil)
	saved := wait()
	if read(t, filepath.Join(dir, setup.KeyFile)) != "another App's" || read(t, saved.KeyFile) != string(hub.App().Key) ||
		!strings.Contains(read(t, saved.EnvFile), saved.KeyFile) || hub.Manifest().Permissions["contents"] != "write" {
		t.Errorf("saved %+v", saved)
	}
}

func TestStoppingLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	plan, err := setup.Prepare(setup.Options{
		PublicURL: "https://a-rather-long-host-name.terrace.example.com", GitHub: "github.com", Dir: dir,
	})
	must(t, err)
	if plan.FormURL != "https://github.com/settings/apps/new" ||
		plan.Manifest.Name != "Terrace for a-rather-long-host-nam" {
		t.Errorf("got %+v", plan)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = plan.Register(ctx, listener, func(string) { cancel() }, nil)
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("got %v, and %v left", err, left)
	}
}
