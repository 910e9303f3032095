package stateserver_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/stateserver"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

const state = "prod/network"

func TestTerraformMeetsLocksAndFaults(t *testing.T) {
	server, dir, environ := stateserver.New(t), t.TempDir(), testenv.Environ(t)
	code := "terraform {\n backend \"http\" {\n" + server.Backend(state) +
		"}\n}\nvariable \"v\" {}\noutput \"v\" { value = var.v }\n"
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	binary := testenv.Tool(t, "terraform")
	run := func(command, says string) {
		cmd := exec.CommandContext(t.Context(), binary, strings.Fields(command)...)
		cmd.Dir, cmd.Env = dir, environ
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), says) {
			t.Errorf("terraform %s did not say %q:\n%s", command, says, out)
		}
	}
	const apply = "apply -auto-approve -no-color -var v="
	run("init", "successfully initialized")

	server.Hold(state, "lock-1", "ana@laptop")
	run(apply+"held", "lock-1")
	run("force-unlock -force lock-1", "successfully unlocked")

	block, done := server.Block(stateserver.Write, state), make(chan struct{})
	go func() {
		defer close(done)
		run(apply+"first", "Apply complete")
	}()
	select {
	case <-block.Arrived():
	case <-done:
	}
	if server.LockID(state) == "" || server.State(state) != nil {
		t.Error("a blocked apply must hold the lock and have written nothing")
	}
	block.End()
	<-done

	server.Fail(stateserver.Write, "", http.StatusInternalServerError)
	run(apply+"second", "errored.tfstate")
	if got := server.Output(state, "v"); got != "first" || server.LockID(state) != "" ||
		server.Count(stateserver.Lock, state) != 2 {
		t.Errorf("output %q after %v", got, server.Requests())
	}
}
