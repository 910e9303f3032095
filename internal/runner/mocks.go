package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/runner/pack"
)

// mockWarning is what Terragrunt says when a dependency has no outputs at all. It merges mocks in without a word.
const mockWarning = "mock outputs provided"

type terragruntDependency struct {
	Path     string   `json:"config_path"`
	Enabled  *bool    `json:"enabled"`
	Skip     bool     `json:"skip"`
	Mocks    object   `json:"mock_outputs"`
	Commands []string `json:"mock_outputs_allowed_terraform_commands"`
	Merge    bool     `json:"mock_outputs_merge_with_state"`
	Strategy string   `json:"mock_outputs_merge_strategy_with_state"`
}

func (d terragruntDependency) allows(command string) bool {
	return len(d.Commands) == 0 || slices.Contains(d.Commands, command)
}

// usesMocks reports whether the unit reads a mock that stands in for an output which is yet to come.
// The mocks of a dependency that is switched off stand in for nothing: they are the values that are meant.
func (r *run) usesMocks(ctx context.Context) (bool, error) {
	if holdsMock(r.terragrunt.config.Locals) {
		return true, nil
	}
	// A dependency in an include that is not merged shows only in the warning.
	isUnexplained := r.terragrunt.warnedOfMocks
	dependencies := r.terragrunt.config.Dependency
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		dependency := dependencies[name]
		isOff := dependency.Enabled != nil && !*dependency.Enabled || dependency.Skip && dependency.allows("apply")
		if isOff || dependency.Mocks == nil {
			continue
		}
		var outputs object
		if !dependency.Skip {
			var err error
			if outputs, err = r.outputsOf(ctx, dependency); err != nil {
				return false, fmt.Errorf("dependency %s: %w", name, err)
			}
		}
		isUnexplained = isUnexplained && len(outputs) > 0
		if dependency.allows("plan") && dependency.fillsIn(outputs, r.usedMocks(dependency)) {
			return true, nil
		}
	}
	return isUnexplained, nil
}

// usedMocks leaves out the outputs that discovery knows the unit not to read.
func (r *run) usedMocks(dependency terragruntDependency) object {
	mocks, dir := maps.Clone(dependency.Mocks), within(r.abs(r.job.Unit.Dir), dependency.Path)
	for _, read := range r.job.Unit.Reads {
		if read.Dir != "" && r.abs(read.Dir) == dir && !read.All {
			maps.DeleteFunc(mocks, func(name string, _ json.RawMessage) bool { return !slices.Contains(read.Outputs, name) })
		}
	}
	return mocks
}

// outputsOf asks as a dependency block without mocks would, which needs none of the unit's own configuration.
func (r *run) outputsOf(ctx context.Context, dependency terragruntDependency) (object, error) {
	path := hclwrite.TokensForValue(cty.StringVal(within(r.abs(r.job.Unit.Dir), dependency.Path))).Bytes()
	const probe = "dependency \"d\" {\n config_path = %s\n mock_outputs = {}\n}\ninputs = dependency.d.outputs\n"
	spare, err := os.OpenRoot(r.space.Spare)
	if err != nil {
		return nil, err
	}
	file := pack.Entry{Name: "outputs/terragrunt.hcl", Mode: 0o644, Data: fmt.Appendf(nil, probe, path)}
	if err := errors.Join(pack.Restore(spare, file), spare.Close()); err != nil {
		return nil, err
	}
	config, err := r.render(ctx, r.throughTerragrunt(filepath.Join(r.space.Spare, "outputs")))
	return config.Inputs, err
}

// fillsIn reports whether Terragrunt takes any of the mocks beside these outputs.
func (d terragruntDependency) fillsIn(outputs, mocks object) bool {
	deep := d.Strategy == "deep_map_only"
	merges := deep || d.Strategy == "shallow" || d.Merge
	if len(outputs) == 0 {
		return len(mocks) > 0
	}
	return merges && lacksAny(outputs, mocks, deep)
}

// lacksAny passes over a null mock: a state holds no null outputs, so that is what the real one looks like too.
func lacksAny(outputs, mocks object, deep bool) bool {
	for name, mock := range mocks {
		output, ok := outputs[name]
		var outputMap, mockMap object
		areMaps := json.Unmarshal(output, &outputMap) == nil && json.Unmarshal(mock, &mockMap) == nil
		if !ok && string(mock) != "null" || deep && areMaps && lacksAny(outputMap, mockMap, deep) {
			return true
		}
	}
	return false
}

// holdsMock looks for the dependencies of files that read_terragrunt_config brought into locals. Their paths are from
// a file that is not known here, so an output that equals its mock is taken for one.
func holdsMock(value any) bool {
	fields, _ := value.(map[string]any)
	if _, isDependency := fields["mock_outputs"]; !isDependency {
		list, _ := value.([]any)
		return slices.ContainsFunc(slices.AppendSeq(list, maps.Values(fields)), holdsMock)
	}
	mocks, _ := fields["mock_outputs"].(map[string]any)
	outputs, _ := fields["outputs"].(map[string]any)
	for name, mock := range mocks {
		if fields["enabled"] != false && mock != nil && reflect.DeepEqual(outputs[name], mock) {
			return true
		}
	}
	return false
}
