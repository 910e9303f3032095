package providers

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/internal/tfconfig"
)

const widget = "registry.terraform.io/acme/widget"

// A mirror is a network mirror in which every provider has the same versions.
type mirror struct {
	environ   []string
	versions  atomic.Pointer[[]string]
	downloads atomic.Int32
}

func newMirror(t *testing.T, versions ...string) *mirror {
	m := &mirror{}
	m.versions.Store(&versions)
	server := httptest.NewTLSServer(m)
	t.Cleanup(server.Close)
	home := testenv.Files(t, files{
		"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"rc":     fmt.Sprintf("provider_installation {\n network_mirror {\n url = %q\n }\n}\n", server.URL+"/"),
	})
	m.environ = []string{
		"HOME=" + home,
		"CHECKPOINT_DISABLE=1",
		"SSL_CERT_FILE=" + filepath.Join(home, "ca.pem"),
		"TF_CLI_CONFIG_FILE=" + filepath.Join(home, "rc"),
	}
	return m
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	dir, file := path.Split(r.URL.Path)
	switch version := strings.TrimSuffix(file, path.Ext(file)); {
	case file == "index.json":
		fmt.Fprintf(w, `{"versions": {"%s": {}}}`, strings.Join(*m.versions.Load(), `": {}, "`))
	case path.Ext(file) == ".json":
		fmt.Fprintf(w, `{"archives": {%q: {"url": "%s.zip"}}}`, platform, version)
	case r.Method == http.MethodGet:
		m.downloads.Add(1)
		_, _ = w.Write(archive(path.Base(dir), version))
	}
}

// archive is a package whose program holds only its version.
func archive(name, version string) []byte {
	var buffer bytes.Buffer
	writer := zip.NewWriter(&buffer)
	program, _ := writer.Create("terraform-provider-" + name + "_v" + version)
	fmt.Fprint(program, version)
	writer.Close()
	return buffer.Bytes()
}

func archiveHash(version string) string {
	return fmt.Sprintf("zh:%x", sha256.Sum256(archive("widget", version)))
}

func (m *mirror) store(t *testing.T, dir string) *Store {
	store, err := NewStore(dir, m.environ)
	must(t, err)
	return store
}

func (m *mirror) mustHaveServed(t *testing.T, downloads int32) {
	t.Helper()
	if got := m.downloads.Load(); got != downloads {
		t.Fatalf("%d downloads, want %d", got, downloads)
	}
}

func (m *mirror) run(ctx context.Context, request Request, args ...string) error {
	command := exec.CommandContext(ctx, request.Tool, args...)
	command.Dir, command.Env = request.Dir, append([]string{"PATH=" + os.Getenv("PATH")}, m.environ...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

type files = map[string]string

func job(t *testing.T, code files) Request {
	dir := testenv.Files(t, code)
	needs, _ := scan(dir, false)
	return Request{Tool: testenv.Tool(t, "terraform"), Dir: dir, Needs: needs}
}

func scan(dir string, openTofu bool) (Needs, bool) {
	return NeedsOf(tfconfig.LoadConfig(os.DirFS(dir), ".", openTofu), openTofu)
}

func requiring(constraint string) string {
	return fmt.Sprintf(
		"terraform {\n required_providers {\n widget = { source = \"acme/widget\", version = %q }\n }\n}\n",
		constraint,
	)
}

func locking(source, version string, hashes ...string) string {
	return fmt.Sprintf(
		"provider %q {\n version = %q\n hashes = [\"%s\"]\n}\n",
		source,
		version,
		strings.Join(hashes, `", "`),
	)
}

// installOne returns the only provider of a job, having checked that its program is of its version.
func installOne(t *testing.T, store *Store, request Request) Provider {
	t.Helper()
	installed, err := store.Install(t.Context(), request)
	if err != nil || len(installed) != 1 {
		t.Fatalf("installed %v: %v", installed, err)
	}
	if text, err := os.ReadFile(installed[0].Program); err != nil || string(text) != installed[0].Version {
		t.Fatalf("the program of %v holds %q: %v", installed[0], text, err)
	}
	return installed[0]
}

type pins struct{ sync.Map }

func (p *pins) Get(_ context.Context, key string) ([]byte, bool, error) {
	value, ok := p.Load(key)
	pinned, _ := value.([]byte)
	return pinned, ok, nil
}

func (p *pins) Keep(_ context.Context, key string, value []byte) ([]byte, error) {
	kept, _ := p.LoadOrStore(key, value)
	return kept.([]byte), nil
}

var must = testenv.Must

func mustFail(t *testing.T, store *Store, request Request, cause string) {
	t.Helper()
	if _, err := store.Install(t.Context(), request); err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got error %v, want one with %q", err, cause)
	}
}
