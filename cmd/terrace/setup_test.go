package main

import (
	"bufio"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

func TestTheDoctorAcceptsWhatSetupSaved(t *testing.T) {
	hub, home := fakegithub.New(t), t.TempDir()
	repo := hub.AddRepo("acme/infra", nil)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	terrace := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "terrace", args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
		return cmd
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	read := func(response *http.Response, err error) string {
		check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		check(err)
		return string(body)
	}

	dir := filepath.Join(home, "our $App #1")
	setup := terrace("setup", "--url", server.URL, "--github", hub.URL, "--org", "acme", "--dir", dir)
	stdout, err := setup.StdoutPipe()
	check(err)
	check(setup.Start())
	lines := bufio.NewScanner(stdout)
	for lines.Scan() && !strings.Contains(lines.Text(), "http://") {
	}
	page := read(http.Get(strings.TrimSpace(lines.Text()))) //nolint:bodyclose // read closes it
	form := regexp.MustCompile(`(?s)action="(.*?)".*?value="(.*?)"`).FindStringSubmatch(page)
	values := url.Values{"manifest": {html.UnescapeString(form[2])}, "confirm": {"yes"}}
	read(http.PostForm(form[1], values)) //nolint:bodyclose // read closes it
	for lines.Scan() {
		t.Log(lines.Text())
	}
	check(setup.Wait())

	hub.Install()
	repo.Open("ana", nil)
	repo.Require(hub.App().ID, "terrace/plan", "terrace/apply")
	out, err := terrace("doctor", "--env-file", filepath.Join(dir, "terrace.env")).CombinedOutput()
	t.Logf("\n%s", out)
	if err != nil || !strings.Contains(string(out), "terrace-for-acme") || strings.Contains(string(out), "warning") {
		t.Errorf("the doctor is not content: %v", err)
	}
}
