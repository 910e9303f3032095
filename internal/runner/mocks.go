package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/runner/pack"
)

// mockWarning is what Terragrunt says when a dependency has no outputs at all. It merges mocks in without a word.
var mockWarning = regexp.MustCompile(`Config (.+) is a dependency of (.+) that has no outputs, but mock`)

// warnedOf returns the directories of the dependencies that Terragrunt has warned of. It passes over those of other
// units, whose mocks do not reach the outputs in their states.
func (r *run) warnedOf(stderr string) map[string]bool {
	unitDir, dirs := r.abs(r.job.Unit.Dir), map[string]bool{}
	for _, match := range mockWarning.FindAllStringSubmatch(stderr, -1) {
		reader := within(unitDir, match[2])
		if filepath.Dir(reader) == unitDir || !strings.HasPrefix(filepath.Base(reader), "terragrunt.hcl") {
			dirs[filepath.Dir(within(unitDir, match[1]))] = true
		}
	}
	return dirs
}

func (r *run) hasMocksThatRefuse(command string) bool {
	refuses := func(d terragruntDependency) bool { return !d.allows(command) }
	return slices.ContainsFunc(slices.Collect(maps.Values(r.terragrunt.config.Dependency)), refuses)
}

type terragruntDependency struct {
	Path     string   `json:"config_path"`
	Enabled  *bool    `json:"enabled"`
	Skip     bool     `json:"skip"`
	Mocks    object   `json:"mock_outputs"`
	Outputs  object   `json:"outputs"`
	Commands []string `json:"mock_outputs_allowed_terraform_commands"`
	Merge    bool     `json:"mock_outputs_merge_with_state"`
	Strategy string   `json:"mock_outputs_merge_strategy_with_state"`
}

func (d terragruntDependency) allows(command string) bool {
	return len(d.Commands) == 0 || slices.Contains(d.Commands, command)
}

func (d terragruntDependency) isOff() bool {
	return d.Enabled != nil && !*d.Enabled || d.Skip && d.allows("apply")
}

func (d terragruntDependency) merges() bool {
	return d.Strategy == "deep_map_only" || d.Strategy == "shallow" || d.Merge
}

// usesMocks reports whether the unit reads a mock that stands in for an output which is yet to come.
// The mocks of a dependency that is switched off stand in for nothing: they are the values that are meant.
func (r *run) usesMocks(ctx context.Context) (bool, error) {
	// A dependency in an include that is not merged shows only in its warning.
	unexplained := maps.Clone(r.terragrunt.withoutOutputs)
	for _, dependency := range readDependencies(r.terragrunt.config.Locals) {
		isNamed := func(dir string, _ bool) bool { return filepath.Base(dir) == filepath.Base(dependency.Path) }
		warned := false
		for dir := range r.terragrunt.withoutOutputs {
			warned = warned || isNamed(dir, true)
		}
		if dependency.showsMock(warned) {
			return true, nil
		}
		maps.DeleteFunc(unexplained, isNamed)
	}
	dependencies := r.terragrunt.config.Dependency
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		dependency := dependencies[name]
		delete(unexplained, within(r.abs(r.job.Unit.Dir), dependency.Path))
		if dependency.isOff() || dependency.Mocks == nil || r.isPreviewed(name) {
			continue
		}
		var outputs object
		if !dependency.Skip {
			var err error
			if outputs, err = r.outputsOf(ctx, dependency); err != nil {
				return false, fmt.Errorf("dependency %s: %w", name, err)
			}
		}
		if dependency.allows("plan") && dependency.fillsIn(outputs, r.usedMocks(dependency)) {
			return true, nil
		}
	}
	return len(unexplained) > 0, nil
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
	if len(outputs) == 0 {
		return len(mocks) > 0
	}
	return d.merges() && lacksAny(outputs, mocks, d.Strategy == "deep_map_only")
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

// readDependencies finds those of the files that read_terragrunt_config brought into locals. They come with outputs.
func readDependencies(value json.RawMessage) (found []terragruntDependency) {
	var fields object
	var items []json.RawMessage
	if json.Unmarshal(value, &fields) != nil {
		_ = json.Unmarshal(value, &items) // anything else holds none
	}
	var dependency terragruntDependency
	if _, isDependency := fields["mock_outputs"]; isDependency && json.Unmarshal(value, &dependency) == nil {
		return []terragruntDependency{dependency}
	}
	for _, item := range slices.AppendSeq(items, maps.Values(fields)) {
		found = append(found, readDependencies(item)...)
	}
	return found
}

// showsMock is for a dependency whose path is from a file that is not known here, so that it cannot be asked. Where a
// mock may have been used, an output that equals it is taken for it.
func (d terragruntDependency) showsMock(warned bool) bool {
	for name, mock := range d.Mocks {
		if (warned || d.merges()) && !d.isOff() && string(mock) != "null" && bytes.Equal(d.Outputs[name], mock) {
			return true
		}
	}
	return false
}
