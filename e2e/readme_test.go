package e2e

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

// readmeBlocks returns the README's shell blocks, each as its commands' words.
func readmeBlocks(t *testing.T) (blocks [][][]string) {
	text, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		var commands [][]string
		for line := range strings.Lines(match[1]) {
			commands = append(commands, strings.Fields(line))
		}
		blocks = append(blocks, commands)
	}
	if len(blocks) != 3 {
		t.Fatalf("the README has %d shell blocks, and these tests know three", len(blocks))
	}
	return blocks
}

func TestTheREADMEsFirstCommandsRun(t *testing.T) {
	t.Parallel()
	bin, blocks, output := t.TempDir(), readmeBlocks(t), ""
	setsHome := func(v string) bool { return strings.HasPrefix(v, "HOME=") }
	environ := slices.Concat(os.Environ(), []string{"GOBIN=" + bin}, slices.DeleteFunc(testenv.Environ(t), setsHome))
	for _, words := range slices.Concat(blocks[0], blocks[1]) {
		switch words[0] {
		case "make":
			words = append(words, "--dry-run") // it is what runs this test
		case "terrace":
			words[0] = filepath.Join(bin, "terrace")
		}
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env = "..", environ
		out, err := cmd.CombinedOutput()
		if output += string(out); err != nil {
			t.Fatalf("%v: %v\n%s", words, err, out)
		}
	}
	for _, want := range []string{"✓ terrace/apply", "go test", "network", "shop"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

// TestTheREADMELeadsFromAnEmptyDirectoryToAnApplyAndItsPage changes only the addresses in its commands.
func TestTheREADMELeadsFromAnEmptyDirectoryToAnApplyAndItsPage(t *testing.T) {
	w := newWorld(t, "dev")
	w.create(join(image("v1"), w.layer("app", appCode)))
	commands, dir, address := readmeBlocks(t)[2], t.TempDir(), testenv.FreeAddress(t)
	begin := func(words []string, more ...string) (*exec.Cmd, *syncBuffer) {
		cmd, out := exec.CommandContext(t.Context(), terrace, append(words[1:], more...)...), &syncBuffer{}
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(slices.Clip(w.environ), "TERRACE_LISTEN="+address), out, w.log
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd, out
	}
	jar, _ := cookiejar.New(nil)
	person := browser{t, &http.Client{Jar: jar}}

	commands[0][slices.Index(commands[0], "https://terrace.example.com")] = "http://" + address
	setup, out := begin(commands[0], "--github", w.hub.URL)
	link := regexp.MustCompile(`http://\S+\n`)
	w.eventually("setup's address", func() bool { return link.MatchString(out.String()) })
	page := person.open(strings.TrimSpace(link.FindString(out.String())), nil)
	for range 3 { // to GitHub, create the App, install it
		page = person.submit(page, "")
	}
	if err := setup.Wait(); err != nil {
		t.Fatal(err)
	}

	serve, _ := begin(commands[1])
	t.Cleanup(func() { _ = serve.Wait() })
	w.eventually("the server", func() bool {
		status, _ := (&process{address: address}).get("/readyz", "")
		return status == http.StatusOK
	})
	pull := w.approved(image("v2"))
	w.applies(pull, "/apply dev", "app-dev")
	w.mergeable(pull)

	w.repo.Require(w.hub.App().ID, planCheck, applyCheck)
	if doctor, out := begin(commands[2]); doctor.Wait() != nil {
		t.Errorf("the doctor found a problem:\n%s", out)
	}

	check, _ := pull.Check(planCheck)
	w.shows(pull, check.URL)
	w.repo.Grant(fakegithub.None, eve)
	for login, sees := range map[string]bool{ben: true, eve: false} {
		person.client.Jar, _ = cookiejar.New(nil)
		if page := person.submit(person.open(check.URL, nil), login); strings.Contains(page.body, "app@dev") != sees {
			t.Errorf("%s gets:\n%s", login, page.body)
		}
	}
}

type browser struct {
	t      *testing.T
	client *http.Client
}

type page struct {
	url  *url.URL
	body string
}

func (b browser) open(address string, form url.Values) page {
	b.t.Helper()
	get := b.client.Get
	if form != nil {
		get = func(address string) (*http.Response, error) { return b.client.PostForm(address, form) }
	}
	response, err := get(address)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return page{response.Request.URL, string(body)}
}

// submit sends a page's form. Where it has several buttons of one name, it presses the one with that value.
func (b browser) submit(from page, button string) page {
	b.t.Helper()
	action := regexp.MustCompile(`action="([^"]*)"`).FindStringSubmatch(from.body)
	if action == nil {
		b.t.Fatalf("no form on %s:\n%s", from.url, from.body)
	}
	target, _ := from.url.Parse(html.UnescapeString(action[1]))
	form := url.Values{}
	for _, field := range regexp.MustCompile(` name="([^"]*)" value="([^"]*)"`).FindAllStringSubmatch(from.body, -1) {
		if !form.Has(field[1]) || field[2] == button {
			form.Set(field[1], html.UnescapeString(field[2]))
		}
	}
	return b.open(target.String(), form)
}
