package git

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

const testToken = "ghs_onlyInTheEnvironment"

// files maps a path to its content. "-> TARGET" is a link, "#!…" is executable, and "" deletes.
type files map[string]string

// An origin is a real repository with a working tree, served over HTTP by git's own backend.
type origin struct {
	t      testing.TB
	dir    string
	remote Remote
	tokens atomic.Int64
	sent   atomic.Int64 // bytes
}

func newOrigin(t testing.TB) *origin {
	t.Helper()
	o := &origin{t: t, dir: t.TempDir()}
	o.git("init", "-q", "-b", "main")
	backend := &cgi.Handler{
		Stderr: io.Discard,
		Path:   testenv.Tool(t, "git"), Args: []string{"http-backend"}, InheritEnv: []string{"PATH"},
		Env: []string{"GIT_PROJECT_ROOT=" + o.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != testToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(counting{w, &o.sent}, r)
	}))
	t.Cleanup(server.Close)
	o.remote = Remote{URL: server.URL + "/.git", Token: func(context.Context) (string, error) {
		o.tokens.Add(1)
		return testToken, nil
	}}
	return o
}

type counting struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (c counting) Write(data []byte) (int, error) {
	c.total.Add(int64(len(data)))
	return c.ResponseWriter.Write(data)
}

func (o *origin) git(args ...string) string { o.t.Helper(); return o.feed("", args...) }

func (o *origin) feed(input string, args ...string) string {
	o.t.Helper()
	cmd := exec.Command(
		"git",
		append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"}, args...)...)
	cmd.Dir, cmd.Stdin = o.dir, strings.NewReader(input)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		o.t.Fatalf("git %v: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (o *origin) write(changes files) {
	o.t.Helper()
	for name, content := range changes {
		name = filepath.Join(o.dir, name)
		check(o.t, os.MkdirAll(filepath.Dir(name), 0o755))
		check(o.t, os.RemoveAll(name))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(o.t, os.Symlink(target, name))
		} else if strings.HasPrefix(content, "#!") {
			check(o.t, os.WriteFile(name, []byte(content), 0o755))
		} else if content != "" {
			check(o.t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
}

func (o *origin) commit(changes files) string {
	o.t.Helper()
	o.write(changes)
	o.git("add", "-A")
	o.git("commit", "-q", "--allow-empty", "-m", "change")
	return o.git("rev-parse", "HEAD")
}

// grow adds commits to a branch, which starts at from if that is given, and returns its tip.
func (o *origin) grow(branch, from string, commits int, change func(i int) files) string {
	o.t.Helper()
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(
			&stream,
			"commit refs/heads/%s\ncommitter a <a@example.com> %d +0000\ndata 1\nx\n",
			branch,
			1_700_000_000+clock.Add(1),
		)
		if i == 0 && from != "" {
			fmt.Fprintf(&stream, "from %s\n", from)
		}
		for name, content := range change(i) {
			fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
		}
	}
	o.feed(stream.String(), "fast-import", "--quiet", "--force")
	return o.git("rev-parse", branch)
}

var clock atomic.Int64

func counter(name string) func(int) files {
	return func(int) files { return files{name: fmt.Sprintln(clock.Add(1))} }
}

// mirror returns a new mirror that holds the commits.
func (o *origin) mirror(commits ...string) *Mirror {
	o.t.Helper()
	m := NewMirror(filepath.Join(o.t.TempDir(), "mirror"))
	check(o.t, m.Fetch(o.t.Context(), o.remote, commits...))
	return m
}

func (o *origin) treeOf(commit string) string { return o.git("rev-parse", commit+"^{tree}") }

func (o *origin) tree(commit string) *Tree {
	o.t.Helper()
	tree, err := o.mirror(commit).Tree(o.t.Context(), o.treeOf(commit))
	check(o.t, err)
	o.t.Cleanup(func() { _ = tree.Close() })
	return tree
}

var check = testenv.Must

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func commitsIn(t testing.TB, m *Mirror) int {
	t.Helper()
	out, err := m.git.run(t.Context(), "rev-list", "--branches")
	check(t, err)
	return len(strings.Fields(out))
}
