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

// followState starts the job again with the other tool, if that wrote the state and nobody asked for this one.
// Where somebody did, the plan shows the change of tool.
func (r *run) followState(stored plan.State) error {
	if r.wantedTool().Name != "" || r.terragrunt.namesTool {
		return nil
	}
	other, registry := tools.OpenTofu, providers.OpenTofuRegistry
	var asked map[string]string
	if r.isTofu() {
		other, registry = tools.Terraform, providers.TerraformRegistry
		asked, _ = providers.Locked(r.abs(r.work)) // OpenTofu keeps these only if the code spells out that registry
	}
	isOthers := func(source string) bool { return strings.HasPrefix(source, registry+"/") && asked[source] == "" }
	if !slices.ContainsFunc(stored.Providers(), isOthers) {
		return nil
	}
	r.log.print("The state was written by " + other)
	r.fallback = &approach{Tool: other}
	return errOtherTool
}
