package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

// process is a server or a worker that can be stopped and started again.
type process struct {
	t       testing.TB
	command string
	address string
	environ []string
	log     *syncBuffer

	cmd    *exec.Cmd
	exited chan struct{}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (p *process) start() {
	p.t.Helper()
	cmd, exited := exec.Command(terrace, p.command), make(chan struct{})
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = p.environ, p.t.TempDir(), p.log, p.log
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	testenv.Eventually(p.t, "terrace "+p.command+" to be ready", func() bool {
		if !p.running() {
			p.t.Fatalf("terrace %s exited at start:\n%s", p.command, p.log)
		}
		status, _ := p.get("/readyz", "")
		return status == http.StatusOK
	})
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// terminate asks it to drain, and does not wait.
func (p *process) terminate() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }

func (p *process) get(path, token string) (int, string) {
	request, _ := http.NewRequest(http.MethodGet, "http://"+p.address+path, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}
