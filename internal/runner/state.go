package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/relay"
)

// StateVersion returns the lineage and serial of a unit's state, as Applied.Version has them, or "" if there is none.
func (r *Runner) StateVersion(ctx context.Context, job Job) (version string, err error) {
	err = r.onState(ctx, job, operator.Plan, func(ctx context.Context, run *run, attach tfexec.ReattachInfo) (err error) {
		version, err = run.stateVersion(ctx, attach)
		return err
	})
	if errors.Is(err, errNoWorkspace) {
		return "", nil
	}
	return version, err
}

// ForceUnlock frees Terraform's own lock on a unit's state.
func (r *Runner) ForceUnlock(ctx context.Context, job Job, lockID string) error {
	if lockID == "" || strings.HasPrefix(lockID, "-") {
		return fmt.Errorf("%q is not a lock id; the failed apply shows the right one", lockID)
	}
	return r.onState(ctx, job, operator.Apply, func(ctx context.Context, run *run, attach tfexec.ReattachInfo) error {
		return run.terraform(ctx, run.usual(attach), func(tf *tfexec.Terraform) error { return tf.ForceUnlock(ctx, lockID) })
	})
}

func (r *Runner) onState(ctx context.Context, job Job, phase operator.Phase, work func(context.Context, *run, tfexec.ReattachInfo) error) error {
	if job.Unit.LocalState {
		return errLocalState
	}
	return r.withRoom(ctx, job, phase, func(ctx context.Context, run *run) error {
		d, err := run.prepare(ctx)
		if err != nil {
			return err
		}
		return run.afterInit(ctx, d, false, func() error {
			if run.configuredBackend().local() {
				return errLocalState
			}
			return run.session.Run(ctx, relay.Trimmed, func(attach tfexec.ReattachInfo) error { return work(ctx, run, attach) })
		})
	})
}

func (r *run) stateVersion(ctx context.Context, attach tfexec.ReattachInfo) (string, error) {
	text, err := r.output(ctx, r.usual(attach), maxPlanJSON, "state", "pull")
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return "", err
	}
	var state struct {
		Lineage string
		Serial  uint64
	}
	if err := decodeAmongText(text, &state); err != nil || state.Lineage == "" {
		return "", err
	}
	return fmt.Sprintf("%s/%d", state.Lineage, state.Serial), nil
}

// decodeAmongText reads the first object that starts a line, since warnings and hooks print around it.
func decodeAmongText[T any](text []byte, into *T) error {
	for rest := text; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if rest[0] == '{' {
			return json.NewDecoder(bytes.NewReader(rest)).Decode(into)
		}
	}
	return errors.New("the output holds no JSON")
}
