package relay

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-exec/tfexec"
)

func TestProvidersStayContained(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(outside, []byte("the secret"), 0o644))
	u := labWorker(
		t,
		"terraform",
	).open(
		t,
		files{"main.tf": requireLab + `resource "lab_r0" "a" { value = "read ` + outside + `" }`},
	)
	text, err := u.planIn(Trimmed)
	must(t, err)
	mustContain(t, text, "permission denied")
}

func TestASessionServesOnlyItsOwnJob(t *testing.T) {
	w := labWorker(t, "terraform")
	w.policy.Contain = false // or Landlock might refuse first
	owner, stranger := w.open(t, files{"main.tf": labWith("a")}), w.open(t, files{"main.tf": labWith("a")})
	must(t, owner.session.Run(t.Context(), Trimmed, func(attach tfexec.ReattachInfo) error {
		if _, err := stranger.tf.Plan(t.Context(), tfexec.Reattach(attach)); err == nil || owner.started.Load() != 0 {
			t.Errorf("another job got %d of this job's providers, and error %v", owner.started.Load(), err)
		}
		_, err := owner.tf.Plan(t.Context(), tfexec.Reattach(attach))
		return err
	}))
}
