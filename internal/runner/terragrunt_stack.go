package runner

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/terrace/terrace/internal/runner/pack"
)

const stackDir = ".terragrunt-stack"

// generateStacks has Terragrunt write the unit, and those that it depends on, where their stacks put them.
func (r *run) generateStacks(ctx context.Context) (err error) {
	if len(r.job.Unit.Stacks) == 0 {
		return nil
	}
	if r.terragrunt.program, err = r.find("terragrunt"); err != nil {
		return err
	}
	for _, module := range r.job.Unit.Modules {
		if isTemplate := module.Address == "" && remoteSource.MatchString(module.Source); isTemplate {
			if err := r.admitSource(ctx, withRef(module.Source, module.Version)); err != nil {
				return err
			}
		}
	}
	for _, dir := range r.job.Unit.Stacks {
		r.log.print("Generating the stack " + dir)
		// Terragrunt would keep what is there, and discovery has not seen it.
		if err := r.space.Root.RemoveAll(path.Join(dir, stackDir)); err != nil {
			return err
		}
		if _, err := r.output(ctx, r.throughTerragrunt(r.abs(dir)), maxOutput, "stack", "generate"); err != nil {
			return err
		}
	}
	// A template from elsewhere may change between a plan and its apply.
	isBookkeeping := func(name string) bool { return strings.HasPrefix(path.Base(name), ".") || name == valuesFile }
	digest, err := pack.Digest(r.space.Root, r.work, isBookkeeping)
	r.terragrunt.template = fmt.Sprintf("%x", digest)
	return err
}

const valuesFile = "terragrunt.values.hcl"

func withRef(source, ref string) string {
	if ref == "" || strings.HasPrefix(source, "tfr://") {
		return source
	}
	return source + "?ref=" + ref
}
