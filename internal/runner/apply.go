package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/sandbox"
	"github.com/terrace/terrace/internal/tfconfig"
)

// Apply applies a saved plan, at most once. It calls grant when all is ready, and applies only if that returns nil.
// When ctx ends, Terraform is interrupted and given time to save its state.
func (r *Runner) Apply(ctx context.Context, job Job, saved []byte, grant func(context.Context) error) (applied Applied, err error) {
	err = r.with(ctx, job, operator.Apply, func(ctx context.Context, run *run) error {
		b, err := openBundle(saved)
		if err != nil {
			return err
		}
		if err := run.prepareApply(ctx, b); err != nil {
			return err
		}
		return run.session.Run(ctx, b.Mode, func(attach tfexec.ReattachInfo) (err error) {
			if err := grant(ctx); err != nil {
				return err
			}
			applied, err = run.apply(ctx, attach)
			return err
		})
	})
	return applied, err
}

func (r *run) prepareApply(ctx context.Context, b bundle) error {
	r.log.planned = b.Secrets
	if err := b.fits(r); err != nil {
		return err
	}
	if err := r.useTool(ctx, b.Tool); err != nil {
		return fmt.Errorf("%w: this worker lacks the tool that made it: %w", ErrStale, err)
	}
	r.far = max(b.Far, applyEntries)
	if err := r.lay(b.names()...); err != nil {
		return err
	}
	if err := r.beforeInit(ctx); err != nil {
		return err
	}
	r.work = b.Work
	if err := r.restore(b); err != nil {
		return fmt.Errorf("restore the files made while planning: %w", err)
	}
	if r.job.Unit.Terragrunt {
		if err := r.resumeTerragrunt(ctx, b); err != nil {
			return err
		}
	}
	if err := r.readCode(); err != nil {
		return err
	}
	if err := r.initForApply(ctx, b); err != nil {
		return err
	}
	return errors.Join(
		r.restoreLockFile(b),
		r.root.RemoveAll(path.Join(r.work, erroredStateName)), // one from the repository would pass for this apply's
		os.WriteFile(filepath.Join(r.dir, planName), b.plan, 0o600),
		os.WriteFile(filepath.Join(r.dir, applyingName), []byte(r.work), 0o600),
	)
}

func (r *run) initForApply(ctx context.Context, b bundle) (err error) {
	var d dependencies
	if d.providers, err = r.installProviders(ctx); err != nil {
		return err
	}
	if err := r.init(ctx, b.Mode); errors.Is(err, errNoWorkspace) {
		return fmt.Errorf("%w: %w", ErrStale, err)
	} else if err != nil {
		return err
	}
	if r.configuredBackend().local() {
		return errLocalState
	}
	_, _, err = r.resolve(d)
	return err
}

var errLocalState = errors.New("the unit's state would stay on the worker's disk and be lost; give it a remote backend")

func (r *run) apply(ctx context.Context, attach tfexec.ReattachInfo) (applied Applied, err error) {
	progress := r.follow()
	err = progress.explain(r.terraform(ctx, r.usual(attach), func(tf *tfexec.Terraform) error {
		return tf.ApplyJSON(ctx, progress, r.applyOptions()...)
	}))
	applied.Done, applied.Failed = progress.outcome()
	if err != nil && len(progress.began) == 0 {
		err = refusal(err)
	}
	applied.ErroredState = progress.erroredState
	if state, readErr := pack.ReadFile(r.root, path.Join(r.work, erroredStateName), pack.MaxUnpacked); readErr == nil && err != nil && len(state) > 0 {
		applied.ErroredState = state
	} else if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) && err != nil {
		err = errors.Join(err, fmt.Errorf("%s cannot be read, and stays in the worker's data directory: %w", erroredStateName, readErr))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sandbox.Grace)
	defer cancel()
	var versionErr error
	if applied.Version, versionErr = r.stateVersion(ctx, attach); versionErr != nil {
		r.log.print("The state's version could not be read after the apply.")
	}
	return applied, err
}

func (r *run) applyOptions() []tfexec.ApplyOption {
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(filepath.Join(r.dir, planName)), tfexec.LockTimeout(r.options.LockTimeout.String())}
	if r.job.Unit.Parallelism > 0 {
		options = append(options, tfexec.Parallelism(r.job.Unit.Parallelism))
	}
	// A plan does not hold ephemeral values. Versions that know them accept the others again; older ones would refuse.
	if slices.ContainsFunc(slices.Collect(maps.Values(r.code.Variables)), func(v tfconfig.Variable) bool { return v.Ephemeral }) {
		files, values := r.variables()
		for _, file := range files {
			options = append(options, tfexec.VarFile(file))
		}
		for _, value := range values {
			options = append(options, tfexec.Var(value))
		}
	}
	return options
}
