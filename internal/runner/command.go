package runner

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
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

// An invocation is how to start a program once.
type invocation struct {
	policy    sandbox.Policy
	program   sandbox.Program
	arguments []string // come before the command's own
	stderr    *capped  // for a caller that wants it; may be nil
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
	program := sandbox.Program{Path: r.tool.Path, Dir: r.abs(r.work), Environ: variables}
	return invocation{policy: r.policy, program: program}
}

// usual goes through Terragrunt for its units, since it supplies inputs, credentials and hooks.
func (r *run) usual(attach tfexec.ReattachInfo) invocation {
	if r.job.Unit.Terragrunt {
		return r.throughTerragrunt(r.abs(r.job.Unit.Dir), "run", "--")
	}
	return r.direct(attach)
}

func (in invocation) setting(variables ...string) invocation {
	in.program.Environ = slices.Concat(in.program.Environ, variables)
	return in
}

// directFor also gives a command the unit's variables, for which terraform-exec has no option.
func (r *run) directFor(command string, attach tfexec.ReattachInfo) invocation {
	return r.direct(attach).setting("TF_CLI_ARGS_" + command + "=" + quote(r.flagsFor(command)))
}

// variables returns the unit's values, without those that its code does not declare, which Terraform would refuse.
func (r *run) variables() (files, values []string) {
	for _, name := range r.job.Unit.VarFiles {
		files = append(files, r.abs(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.job.Unit.Vars)) {
		if r.declares(name) {
			values = append(values, name+"="+r.job.Unit.Vars[name])
		}
	}
	return files, values
}

// declares knows nothing of a Terragrunt unit's code before its init.
func (r *run) declares(variable string) bool {
	if r.code.Root == nil {
		return false
	}
	_, declared := r.code.Root.Variables[variable]
	return declared || r.code.Root.Broken
}

// flagsFor returns the variables for a command other than plan, after some more, if it takes any.
func (r *run) flagsFor(command string, more ...string) []string {
	if !r.tool.TakesVariables(command) {
		return nil
	}
	return slices.Concat(more, r.variableFlags())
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
	tf, release, err := r.driver(executable, in.program.Path)
	if err != nil {
		return err
	}
	defer release()
	if err := tf.SetEnv(variables); err != nil {
		return err
	}
	_ = tf.SetWaitDelay(r.grace()) // refused on Windows, which cannot interrupt
	defer r.watch(ctx)()
	switch err := call(tf); {
	case err == nil:
		return nil
	case ctx.Err() != nil: // its own error panics when asked for its text, if the tool had just succeeded
		return context.Cause(ctx)
	default:
		_, stderr, _ := strings.Cut(err.Error(), "\n")
		return r.failure(err, stderr)
	}
}

// driver lends an instance of terraform-exec. Each runs the tool once to ask for its version, and so they are used
// again. The wrapper is told the directory and the program.
func (r *Runner) driver(wrapper, tool string) (tf *tfexec.Terraform, release func(), err error) {
	stored, _ := r.drivers.LoadOrStore(tool, make(chan *tfexec.Terraform, maxIdleDrivers))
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
		case <-time.After(r.grace()):
			sandbox.Kill(r.space.Dir)
		case <-finished:
		}
	})
	return func() { stopWatching(); close(finished) }
}

// killable returns a context that ends only after the job's processes are killed. A plan must not be interrupted
// instead: Terraform then writes the state "just in case", here without its lock.
func (r *run) killable(ctx context.Context) (_ context.Context, stop func() bool) {
	killed, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	return killed, context.AfterFunc(ctx, func() {
		sandbox.Kill(r.space.Dir)
		cancel(context.Cause(ctx))
	})
}

// execute runs what terraform-exec has no call for, or would hold in memory several times over and without limit.
func (r *run) execute(ctx context.Context, in invocation, stdout io.Writer, arguments ...string) error {
	stderr := cmp.Or(in.stderr, &capped{limit: maxOutput})
	cmd := in.policy.Command(ctx, in.program.Environ, in.program.Path, slices.Concat(in.arguments, arguments)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = in.program.Dir, stdout, stderr, r.grace()
	defer r.watch(ctx)()
	if err := cmd.Run(); err != nil {
		return r.failure(err, stderr.buffer.String())
	}
	return nil
}

// output returns what a program prints, even if it fails.
func (r *run) output(ctx context.Context, in invocation, limit int, arguments ...string) ([]byte, error) {
	stdout := &capped{limit: limit}
	err := r.execute(ctx, in, stdout, arguments...)
	if err == nil && stdout.cut {
		return nil, fmt.Errorf("the output of %q is over the limit of %d MB; split the layer", arguments[0], limit>>20)
	}
	return stdout.buffer.Bytes(), err
}

// stream passes on what a program prints, a line at a time.
func (r *run) stream(ctx context.Context, in invocation, to *progress, arguments ...string) error {
	reader, writer := io.Pipe()
	result := make(chan error, 1)
	go func() {
		defer writer.Close()
		result <- r.execute(ctx, in, writer, arguments...)
	}()
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, maxPlanJSON)
	for lines.Scan() {
		_, _ = to.Write(lines.Bytes())
	}
	_, _ = io.Copy(io.Discard, reader) // after a line over the limit, the program must still be able to write
	return <-result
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
