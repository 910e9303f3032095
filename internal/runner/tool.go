package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/runner/tools"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer/plan"
)

// wantedTool has no name if neither the repository nor the state says which tool the unit is for.
func (r *run) wantedTool() planner.Tool {
	tool := r.job.Unit.Tool
	if tool.Name = cmp.Or(tool.Name, r.approach.Tool); tool.Version != "" {
		tool.Name = cmp.Or(tool.Name, tools.Terraform)
	}
	return tool
}

func (r *run) useTool(ctx context.Context, tool planner.Tool) error {
	binary, err := r.tools.Find(ctx, tool)
	if err != nil && r.approach.Tool != "" {
		return fmt.Errorf("%s wrote this unit's state, but %w", r.approach.Tool, err)
	} else if err != nil {
		return err
	}
	return r.useBinary(binary)
}

func (r *run) useBinary(binary tools.Binary) error {
	r.tool, r.policy = binary, r.policy.Reading(binary.Path)
	return binary.Usable()
}

var errOtherTool = errors.New("the state was written by the other tool")

var (
	otherTool  = map[string]string{tools.Terraform: tools.OpenTofu, tools.OpenTofu: tools.Terraform}
	registries = map[string]string{
		tools.Terraform: providers.TerraformRegistry + "/", tools.OpenTofu: providers.OpenTofuRegistry + "/",
	}
)

func (r *run) hasDefaultTool() bool { return r.wantedTool().Name == "" && !r.terragrunt.namesTool }

// followState starts the job again with the other tool, if that wrote the state and nobody asked for this one.
// Where somebody did, the plan shows the change of tool.
func (r *run) followState(stored plan.State) error {
	other := otherTool[r.tool.Name]
	if !r.hasDefaultTool() || !r.wasWrittenBy(other, stored) {
		return nil
	}
	r.log.print("The state was written by " + other)
	r.fallback = &approach{Tool: other}
	return errOtherTool
}

func (r *run) wasWrittenBy(tool string, stored plan.State) bool {
	var asked map[string]string
	if r.isTofu() && tool == tools.Terraform {
		asked, _ = providers.Locked(r.abs(r.work)) // OpenTofu keeps these only if the code spells out that registry
	}
	return slices.ContainsFunc(stored.Providers(), func(source string) bool {
		return strings.HasPrefix(source, registries[tool]) && asked[source] == ""
	})
}

// reconsiderTool takes the outcome of an installation. The default tool may have failed only because the unit is the
// other's: then the state says so, read with whichever tool gets as far as its backend.
func (r *run) reconsiderTool(ctx context.Context, failure error) error {
	isGuess := r.approach.doubt != nil
	if ctx.Err() != nil || !isGuess && (failure == nil || !r.hasDefaultTool()) {
		return failure
	}
	var stored plan.State
	isRead := false
	if !r.configuredBackend().local() {
		var err error
		stored, err = r.pullState(ctx, nil)
		isRead = err == nil
	}
	other := otherTool[cmp.Or(r.tool.Name, r.defaultTool())]
	switch {
	case isGuess && r.wasWrittenBy(r.tool.Name, stored):
		r.approach.doubt = nil
	case isGuess:
		r.fallback = nil
		return r.approach.doubt
	case isRead:
		return errors.Join(r.followState(stored), failure)
	case r.fallback == nil && len(r.tools.OnPath(other)) > 0:
		r.fallback = &approach{Plain: true, Tool: other, doubt: failure}
	}
	return failure
}

// defaultTool is Terraform, or what Terragrunt would choose.
func (r *run) defaultTool() string {
	if r.job.Unit.Terragrunt && len(r.tools.OnPath(tools.OpenTofu)) > 0 {
		return tools.OpenTofu
	}
	return tools.Terraform
}
