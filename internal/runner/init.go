package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/relay"
)

var (
	errNoWorkspace   = errors.New("the workspace does not exist")
	missingWorkspace = regexp.MustCompile(`Currently selected workspace "[^"]*" does not exist|No existing workspaces`)
	asksForInit      = regexp.MustCompile(`(?i)(terraform|tofu) init|initializ|plugin|lock file|(missing required|unavailable) provider`)
)

// afterInit calls work in an initialised directory. Where init's result is known beforehand it is written without
// running init, which is a third of a small unit's time; if Terraform then misses anything, init runs after all.
func (r *run) afterInit(ctx context.Context, d dependencies, create bool, work func() error) error {
	backend, predictable := r.backendSettings()
	if predictable && d.Complete && r.replay(backend) {
		if err := work(); err == nil || ctx.Err() != nil || !asksForInit.MatchString(err.Error()) {
			return err
		}
		if err := r.root.Remove(r.backendFile()); err != nil {
			return err
		}
		predictable = false // the unit's code has run here, so nothing may be learnt for others
	}
	err := r.init(ctx, relay.Trimmed)
	if errors.Is(err, errNoWorkspace) && create {
		err = r.createWorkspace(ctx)
	}
	if err != nil {
		return err
	}
	if predictable {
		r.learn(backend)
	}
	return work()
}

func (r *run) initOptions() (options []tfexec.InitOption) {
	for _, name := range r.job.Unit.BackendFiles {
		options = append(options, tfexec.BackendConfig(r.abs(name)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.job.Unit.BackendConfig)) {
		options = append(options, tfexec.BackendConfig(name+"="+r.job.Unit.BackendConfig[name]))
	}
	return options
}

// init may create a missing workspace by itself. Where it refuses to, it fails with errNoWorkspace.
func (r *run) init(ctx context.Context, mode relay.Mode) error {
	err := r.initWith(ctx, mode, nil, r.initOptions()...)
	if err != nil && r.job.workspace() != "" && missingWorkspace.MatchString(err.Error()) {
		return fmt.Errorf("%w: %s", errNoWorkspace, r.job.workspace())
	}
	return err
}

func (r *run) initWith(ctx context.Context, mode relay.Mode, variables []string, options ...tfexec.InitOption) error {
	r.log.print("Initialising " + r.job.Unit.Dir + " with " + r.tool.String())
	r.openMirrors()
	return r.session.Run(ctx, mode, func(attach tfexec.ReattachInfo) error {
		return r.terraform(ctx, r.usual(attach).setting(variables...), func(tf *tfexec.Terraform) error { return tf.Init(ctx, options...) })
	})
}

// openMirrors is left until an init runs, since it walks them.
func (r *run) openMirrors() {
	r.policy, r.mirrors = r.policy.Reading(r.host.readable(linkedPackages(r.mirrors))...), nil
}

// createWorkspace is the one write that planning makes to a backend: there is no plan without a workspace.
func (r *run) createWorkspace(ctx context.Context) error {
	inDefault := []string{"TF_WORKSPACE="}
	if err := r.initWith(ctx, relay.Trimmed, inDefault, r.initOptions()...); err != nil {
		return err
	}
	r.log.print("Creating workspace " + r.job.workspace())
	err := r.terraform(ctx, r.usual(nil).setting(inDefault...), func(tf *tfexec.Terraform) error { return tf.WorkspaceNew(ctx, r.job.workspace()) })
	if err != nil && !strings.Contains(err.Error(), "already exists") {
		return err
	}
	return r.init(ctx, relay.Trimmed)
}
