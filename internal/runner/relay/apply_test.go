package relay

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func planned(t *testing.T, code string) *unit {
	u := labWorker(t, "terraform").open(t, files{"main.tf": requireLab + code})
	_, err := u.planIn(Trimmed)
	must(t, err)
	return u
}

func TestACrashDuringApplyIsExplainedAndKeepsFinishedWork(t *testing.T) {
	u := planned(t, `
		resource "lab_r0" "first" { value = "finished" }
		resource "lab_r0" "second" {
		  value      = "crash in apply"
		  depends_on = [lab_r0.first]
		}`)
	err := u.apply(Trimmed)
	if err == nil {
		t.Fatal("the apply succeeded")
	}
	mustContain(t, err.Error(), "the provider crashed", "the lab is on fire")
	mustContain(t, u.state(), "finished")
}

// The pause outlasts Terraform's first check that the provider's process is alive.
func TestAnInterruptReachesTheProviderAndItsWorkIsSaved(t *testing.T) {
	u := planned(t, `
		resource "terraform_data" "pause" {
		  provisioner "local-exec" { command = "sleep 1.5" }
		}
		resource "lab_r0" "slow" {
		  value      = "wait for stop"
		  depends_on = [terraform_data.pause]
		}`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		ended <- u.session.Run(ctx, Trimmed, func(attach tfexec.ReattachInfo) error {
			return u.tf.Apply(ctx, tfexec.DirOrPlan("saved.plan"), tfexec.Reattach(attach))
		})
	}()
	testenv.Eventually(
		t,
		"the provider to start its work",
		func() bool { return len(ended) > 0 || exists(filepath.Join(u.dir, "waiting")) },
	)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancelled apply", err)
	}
	mustContain(t, u.state(), "wait for stop")
}

func TestWorkRunsPlainIfTheRelayCannotStart(t *testing.T) {
	r := New(Options{Isolate: func(providers.Provider, string, []string) (*exec.Cmd, error) {
		return exec.Command(filepath.Join(t.TempDir(), "missing")), nil
	}})
	calls := 0
	mode, err := r.Open(
		Job{Providers: []providers.Provider{{Source: labSource}}},
	).Plan(
		t.Context(),
		func(attach tfexec.ReattachInfo) error {
			calls++
			if attach != nil {
				t.Errorf("told to attach to %v", attach)
			}
			return nil
		},
	)
	if mode != Plain || err != nil || calls != 1 {
		t.Errorf("got mode %q and error %v after %d calls", mode, err, calls)
	}
}
