package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/internal/runner/sandbox"
)

const (
	maxPlanJSON = 256 << 20
	maxOutput   = 1 << 20 // of other programs

	maxIdleDrivers = 64
)

// An invocation is how to start the tool once.
type invocation struct {
	policy  sandbox.Policy
	program sandbox.Program
	stderr  *capped // for a caller of output that wants it; may be nil
}

// direct starts the tool itself in the root module.
func (r *run) direct(attach tfexec.ReattachInfo) invocation {
	variables := slices.Clip(r.environ)
	if workspace := r.job.workspace(); workspace != "" {
		variables = append(variables, "TF_WORKSPACE="+workspace) // outranks whatever is selected on disk
	}
	if attach != nil {
		text, _ := json.Marshal(attach) // strings and numbers always encode
		variables = append(variables, "TF_REATTACH_PROVIDERS="+string(text), relay.TokenVariable+"="+r.session.Token())
	}
	// terraform-exec cannot give variables to the commands in which backends, sources and keys may use them.
	if arguments := quote(r.variableFlags()); arguments != "" {
		variables = append(variables, "TF_CLI_ARGS_init="+arguments)
		if r.isTofu() && r.tool.AtLeast("1.8") {
			for _, command := range []string{"get", "show", "state_pull", "workspace_new", "force_unlock", "validate"} {
				variables = append(variables, "TF_CLI_ARGS_"+command+"="+arguments)
			}
		}
	}
	return invocation{policy: r.policy, program: sandbox.Program{Path: r.tool.Path, Dir: r.abs(r.work), Environ: variables, Version: r.tool.Version.String()}}
}

// usual goes through Terragrunt for its units, since it supplies inputs, credentials and hooks.
func (r *run) usual(attach tfexec.ReattachInfo) invocation {
	if r.job.Unit.Terragrunt {
		return r.throughTerragrunt(r.job.Unit.Dir, "run", "--")
	}
	return r.direct(attach)
}

func (in invocation) setting(variables ...string) invocation {
	in.program.Environ = slices.Concat(in.program.Environ, variables)
	return in
}

// variables returns the unit's values, without those that its code does not declare, which Terraform would refuse.
func (r *run) variables() (files, values []string) {
	for _, name := range r.job.Unit.VarFiles {
		files = append(files, r.abs(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.job.Unit.Vars)) {
		if _, declared := r.code.Variables[name]; declared || r.code.Broken {
			values = append(values, name+"="+r.job.Unit.Vars[name])
		}
	}
	return files, values
}

func (r *run) variableFlags() (flags []string) {
	files, values := r.variables()
	for _, file := range files {
		flags = append(flags, "-var-file="+file)
	}
	for _, value := range values {
		flags = append(flags, "-var="+value)
	}
	return flags
}

// quote joins arguments for TF_CLI_ARGS, which Terraform splits by a shell's rules, though no shell runs.
func quote(arguments []string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		quoted[i] = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// terraform calls terraform-exec.
func (r *run) terraform(ctx context.Context, in invocation, call func(*tfexec.Terraform) error) error {
	executable, variables := in.policy.Wrap(in.program)
	tf, release, err := r.driver(executable, in.program.Version)
	if err != nil {
		return err
	}
	defer release()
	if err := tf.SetEnv(variables); err != nil {
		return err
	}
	_ = tf.SetWaitDelay(r.grace) // refused on Windows, which cannot interrupt
	defer r.watch(ctx)()
	if err := call(tf); err != nil {
		_, stderr, _ := strings.Cut(err.Error(), "\n")
		return r.failure(err, stderr)
	}
	return nil
}

// driver lends an instance of terraform-exec. Each asks once for the version, which the wrapper answers itself, and
// so they are used again. The wrapper is told the directory and the program.
func (r *Runner) driver(wrapper, version string) (tf *tfexec.Terraform, release func(), err error) {
	stored, _ := r.drivers.LoadOrStore(version, make(chan *tfexec.Terraform, maxIdleDrivers))
	idle := stored.(chan *tfexec.Terraform)
	select {
	case tf = <-idle:
	default:
		tf, err = tfexec.NewTerraform(r.options.DataDir, wrapper)
	}
	return tf, func() {
		tf.SetStdout(nil)
		select {
		case idle <- tf:
		default:
		}
	}, err
}

// watch kills the job's processes once ctx has ended and their grace is over, since any of them can hold up a command.
func (r *run) watch(ctx context.Context) (stop func()) {
	finished := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(r.grace):
			sandbox.Kill(r.dir)
		case <-finished:
		}
	})
	return func() { stopWatching(); close(finished) }
}

func (in invocation) command(ctx context.Context, arguments ...string) *exec.Cmd {
	cmd := in.policy.Command(ctx, in.program.Environ, in.program.Path, slices.Concat(in.program.Args, arguments)...)
	cmd.Dir = in.program.Dir
	return cmd
}

// output runs what terraform-exec has no call for, or would hold in memory several times over and without limit.
// It returns the output even if the program fails.
func (r *run) output(ctx context.Context, in invocation, limit int, arguments ...string) ([]byte, error) {
	stdout, stderr := &capped{limit: limit}, cmp.Or(in.stderr, &capped{limit: maxOutput})
	cmd := in.command(ctx, arguments...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Run(); err != nil {
		return stdout.buffer.Bytes(), r.failure(err, stderr.buffer.String())
	}
	if stdout.cut {
		return nil, fmt.Errorf("the output of %q is over the limit of %d MB; split the layer", arguments[0], limit>>20)
	}
	return stdout.buffer.Bytes(), nil
}

// capped drops what comes past its limit. It never fails, since a program that cannot write may die mid-change.
type capped struct {
	buffer bytes.Buffer
	limit  int
	cut    bool
}

func (c *capped) Write(data []byte) (int, error) {
	room := c.limit - c.buffer.Len()
	c.cut = c.cut || len(data) > room
	c.buffer.Write(data[:min(room, len(data))])
	return len(data), nil
}
