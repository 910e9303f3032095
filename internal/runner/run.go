package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/overlay"
	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/internal/runner/sandbox"
	"github.com/terrace/terrace/internal/runner/tools"
	"github.com/terrace/terrace/internal/tfconfig"
)

// applyGrace is long because killing an apply loses what it has not saved.
const applyGrace = 10 * time.Minute

// A run is one job in its directory.
type run struct {
	*Runner
	job   Job
	grant operator.Grant
	log   *jobLog
	grace time.Duration // between an interrupt and a kill

	dir, scratch string
	far          int // how many entries the view copies that are far from the inputs
	view         *overlay.Overlay
	root         *os.Root // the view; plan code can plant links there, so its files are reached only through this
	work         string   // where Terraform runs, within the view
	code         tfconfig.Module

	tool    tools.Binary
	environ []string
	policy  sandbox.Policy
	mirrors []string // of providers, whose links the policy does not cover yet
	session *relay.Session

	terragrunt terragruntState
}

// with gives work a fresh directory and a deadline, cleans up after it, and makes its error fit to show.
func (r *Runner) with(ctx context.Context, job Job, phase operator.Phase, work func(context.Context, *run) error) error {
	if err := job.validate(); err != nil {
		return err
	}
	unlock, err := r.busy.Lock(ctx, job.ID)
	if err != nil {
		return err
	}
	defer unlock()
	run := &run{Runner: r, job: job, log: &jobLog{out: job.Log}, dir: r.path("jobs", job.ID), work: path.Clean(job.Unit.Dir), grace: sandbox.Grace}
	timeout := r.options.PlanTimeout
	if phase == operator.Apply {
		timeout, run.grace = r.options.ApplyTimeout, applyGrace
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("stopped at the time limit of %s: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	defer run.close()
	if err = run.open(phase); err == nil {
		err = work(ctx, run)
	}
	if err != nil && ctx.Err() != nil {
		err = interrupted(ctx, err)
	}
	return run.shown(err)
}

func (r *run) open(phase operator.Phase) (err error) {
	if r.options.AsUser {
		variables := userVariables(environ(r.host.variables))
		r.grant = operator.Grant{Variables: variables, Secrets: operator.Secrets(variables)}
	} else {
		target := operator.Target{Repository: r.job.Repo, Environment: r.job.Unit.Environment, Layer: r.job.Unit.Layer}
		if r.grant, err = r.options.Operator.Grant(r.host.variables, target, phase); err != nil {
			return err
		}
	}
	if err := r.removeJob(r.job.ID); err != nil {
		return err
	}
	home := filepath.Join(r.dir, homeName)
	if err := errors.Join(os.Mkdir(r.dir, 0o700), os.Mkdir(home, 0o700)); err != nil {
		return err
	}
	if r.scratch, err = r.makeScratch(r.job.ID); err != nil {
		return err
	}
	config := readCLIConfig(r.grant.Variables["TF_CLI_CONFIG_FILE"])
	r.log.hide(slices.Concat(r.grant.Secrets, config.tokens)...)
	r.policy = r.host.policy.Reading(r.dir).Reading(r.host.readable(slices.Concat(r.grant.Readable, config.mirrors, config.overrides))...)
	r.mirrors = config.mirrors
	r.policy.Write, r.policy.Group = []string{home, r.scratch}, r.dir
	r.environ = slices.Concat(collectorSettings, environ(r.grant.Variables), r.ownVariables(home, r.scratch))
	if config.sharedCache || r.options.AsUser { // two inits at once can break a shared cache
		r.environ = append(r.environ, "TF_PLUGIN_CACHE_DIR="+r.scratch)
	}
	return nil
}

// ownVariables come after the operator's, and so replace them.
func (r *run) ownVariables(home, temp string) []string {
	variables := []string{"TMPDIR=" + temp, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "GIT_TERMINAL_PROMPT=0"}
	if !r.options.AsUser {
		variables = append(variables, "HOME="+home)
	}
	return variables
}

func (r *run) close() {
	if r.root != nil {
		r.root.Close()
	}
	if err := r.removeJob(r.job.ID); err != nil {
		r.options.Logger.Error("cannot remove a job's directory", "cause", err)
	}
}

// abs returns the path of a file in the view.
func (r *run) abs(name string) string { return filepath.Join(r.view.Dir, name) }

func (r *run) isTofu() bool { return r.tool.Name == tools.OpenTofu }
