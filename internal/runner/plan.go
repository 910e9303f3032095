package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/summarizer"
)

// noChanges stands for the JSON of a plan that changes nothing, which is not worth a process.
const noChanges = `{"format_version":"1.2","planned_values":{"root_module":{}}}`

// Plan plans a unit without taking the state's lock.
func (r *Runner) Plan(ctx context.Context, job Job) (planned Planned, err error) {
	err = r.withRoom(ctx, job, operator.Plan, func(ctx context.Context, run *run) (err error) {
		planned, err = run.plan(ctx)
		return err
	})
	if err != nil {
		return Planned{}, err
	}
	return planned, nil
}

// A draft is what Terraform made of a unit.
type draft struct {
	file, json []byte // nil without changes
	mode       relay.Mode
}

func (r *run) plan(ctx context.Context) (planned Planned, err error) {
	d, err := r.prepare(ctx)
	if err != nil {
		return planned, err
	}
	if err := r.dropCopiedState(); err != nil {
		return planned, err
	}
	// Asked before planning: an upstream applied in between must not make a mocked plan pass for a real one.
	if planned.Mocked, err = r.usesMocks(ctx); err != nil {
		return planned, err
	}
	var made draft
	work := func() (err error) {
		if planned.Providers, planned.Resolved, err = r.resolve(d); err != nil {
			return err
		}
		if planned.Validated = r.configuredBackend().local() && r.job.WorkingTree == ""; planned.Validated {
			return r.validate(ctx)
		}
		made, err = r.draft(ctx)
		return err
	}
	if r.job.Unit.LocalState && r.job.WorkingTree == "" {
		if err = r.initWith(ctx, relay.Trimmed, nil, tfexec.Backend(false)); err == nil {
			err = work()
		}
	} else {
		err = r.afterInit(ctx, d, true, work)
	}
	if err != nil || planned.Validated {
		return planned, err
	}
	err = r.finish(ctx, &planned, made, d)
	return planned, err
}

func (r *run) finish(ctx context.Context, planned *Planned, made draft, d dependencies) (err error) {
	if made.json == nil {
		if planned.Summary, err = summarizer.Read([]byte(noChanges), r.job.Key); err == nil {
			planned.Summary.NewState = false // nothing was looked at that could tell
		}
		return err
	}
	if planned.Summary, err = summarizer.Read(made.json, r.job.Key); err != nil {
		return err
	}
	if !planned.Mocked && !r.options.AsUser {
		anchored := d.Anchored || !d.Complete || r.job.Unit.Terragrunt || bytes.Contains(made.json, []byte(r.dir))
		if planned.Bundle, err = r.bundle(made, anchored); err != nil {
			return fmt.Errorf("the plan cannot be saved with the files made while planning: %w", err)
		}
	}
	if r.job.Policies == "" && len(r.grant.AfterPlan) == 0 {
		return nil
	}
	r.log.planned = summarizer.Secrets(made.json)
	if err := os.WriteFile(filepath.Join(r.dir, planJSONName), made.json, 0o600); err != nil {
		return err
	}
	if planned.Violations, err = r.checkPolicies(ctx); err != nil {
		return err
	}
	planned.Extras, err = r.afterPlan(ctx)
	return err
}

func (r *run) draft(ctx context.Context) (made draft, err error) {
	mode, err := r.session.Plan(ctx, func(attach tfexec.ReattachInfo) (err error) {
		made, err = r.draftOnce(ctx, attach)
		return err
	})
	made.mode = mode
	return made, err
}

func (r *run) draftOnce(ctx context.Context, attach tfexec.ReattachInfo) (draft, error) {
	out := filepath.Join(r.scratch, planName)
	if err := os.RemoveAll(out); err != nil {
		return draft{}, err
	}
	var changes bool
	progress := r.follow()
	err := progress.explain(r.terraform(ctx, r.usual(attach), func(tf *tfexec.Terraform) (err error) {
		changes, err = tf.PlanJSON(ctx, progress, r.planOptions(out)...)
		return err
	}))
	if err == nil && !changes || ctx.Err() != nil {
		return draft{}, cmp.Or(err, ctx.Err())
	}
	made, showErr := r.show(ctx, attach)
	if err != nil && showErr == nil { // a failed plan can still say which values are secret
		r.log.planned = summarizer.Secrets(made.json)
	}
	return made, cmp.Or(err, showErr)
}

func (r *run) planOptions(out string) []tfexec.PlanOption {
	options := []tfexec.PlanOption{tfexec.Out(out), tfexec.Lock(false), tfexec.Destroy(r.job.Destroy)}
	if r.job.Unit.Parallelism > 0 {
		options = append(options, tfexec.Parallelism(r.job.Unit.Parallelism))
	}
	files, values := r.variables()
	for _, file := range files {
		options = append(options, tfexec.VarFile(file))
	}
	for _, value := range values {
		options = append(options, tfexec.Var(value))
	}
	if state := r.usersState(); state != "" {
		options = append(options, tfexec.State(state)) //nolint:staticcheck // it is meant for the local backend, which this is
	}
	return options
}

// show first moves the plan out of the job's reach, so that what is shown is what is saved.
func (r *run) show(ctx context.Context, attach tfexec.ReattachInfo) (made draft, err error) {
	scratch, err := os.OpenRoot(r.scratch)
	if err != nil {
		return made, err
	}
	defer scratch.Close()
	if made.file, err = pack.ReadFile(scratch, planName, pack.MaxPacked); errors.Is(err, fs.ErrNotExist) {
		return made, errors.New("the plan was not written where Terrace asked; remove any -out from extra_arguments")
	} else if err != nil {
		return made, err
	}
	sealed := filepath.Join(r.dir, planName)
	if err := os.WriteFile(sealed, made.file, 0o600); err != nil {
		return made, err
	}
	made.json, err = r.output(ctx, r.direct(attach), maxPlanJSON, "show", "-json", "-no-color", sealed)
	return made, err
}

func (r *run) validate(ctx context.Context) error {
	_, err := r.session.Plan(ctx, func(attach tfexec.ReattachInfo) error {
		var result *tfjson.ValidateOutput
		err := r.terraform(ctx, r.direct(attach), func(tf *tfexec.Terraform) (err error) {
			result, err = tf.Validate(ctx)
			return err
		})
		if err != nil {
			return err
		}
		var problems []error
		for _, diagnostic := range result.Diagnostics {
			if diagnostic.Severity == tfjson.DiagnosticSeverityError {
				problems = append(problems, r.diagnostic(diagnostic))
			}
		}
		return errors.Join(problems...)
	})
	return err
}
