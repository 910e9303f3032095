package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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

// usesMocks reports whether any dependency's real outputs leave room for its mocks.
func (r *run) usesMocks(ctx context.Context) (bool, error) {
	if r.terragrunt.warnedOfMocks || holdsMock(r.terragrunt.config.Locals) {
		return true, nil
	}
	dependencies := r.terragrunt.config.Dependency
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		dependency := dependencies[name]
		if len(dependency.Mocks) == 0 || len(dependency.Commands) > 0 && !slices.Contains(dependency.Commands, "plan") {
			continue
		}
		if dependency.Skip || dependency.Enabled != nil && !*dependency.Enabled {
			return true, nil
		}
		outputs, err := r.outputsOf(ctx, dependency.Path)
		if err != nil {
			return false, fmt.Errorf("dependency %s: %w", name, err)
		}
		if dependency.mocked(outputs) {
			return true, nil
		}
	}
	return false, nil
}

// outputsOf asks as a dependency block without mocks would, which needs neither the other unit's source nor its inputs.
func (r *run) outputsOf(ctx context.Context, configPath string) (object, error) {
	if !filepath.IsAbs(configPath) {
		configPath = filepath.Join(r.abs(r.job.Unit.Dir), configPath)
	}
	const dir = terragruntCache + "/outputs"
	quoted := hclwrite.TokensForValue(cty.StringVal(configPath)).Bytes()
	probe := fmt.Appendf(nil, "dependency \"d\" {\n config_path = %s\n mock_outputs = {}\n}\ninputs = dependency.d.outputs\n", quoted)
	if err := pack.Restore(r.root, pack.Entry{Name: dir + "/terragrunt.hcl", Mode: 0o644, Data: probe}); err != nil {
		return nil, err
	}
	var config terragruntConfig
	err := askTerragrunt(ctx, r, r.throughTerragrunt(dir), &config, "render", "--json")
	return config.Inputs, err
}

func (d terragruntDependency) mocked(outputs object) bool {
	deep := d.Strategy == "deep_map_only"
	return len(outputs) == 0 || (deep || d.Strategy == "shallow" || d.Merge) && lacksAny(outputs, d.Mocks, deep)
}

func lacksAny(outputs, mocks object, deep bool) bool {
	for name, mock := range mocks {
		output, ok := outputs[name]
		var outputMap, mockMap object
		if !ok || deep && json.Unmarshal(output, &outputMap) == nil && json.Unmarshal(mock, &mockMap) == nil && lacksAny(outputMap, mockMap, deep) {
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
		if reflect.DeepEqual(outputs[name], mock) {
			return true
		}
	}
	return false
}
