// Package config reads terrace.yaml, which says only what discovery cannot know.
//
// The struct tags are the one description of the file: `yaml` names a key, `doc` explains it in the JSON Schema,
// and `check` names the rule in checks.go that its strings must meet.
package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Config is a validated terrace.yaml. The zero value is a repository without one.
type Config struct {
	Gates     `yaml:",inline"`
	Toolchain `yaml:",inline"`
	Ignore    []string `yaml:"ignore,omitempty" check:"glob" doc:"Directories that hold no layers, as globs from the repository's root."`
	Layers    []Layer  `yaml:"layers,omitempty" doc:"Settings for the layers in some directories. Every matching entry applies, in order."`
	Risks     []Risk   `yaml:"risks,omitempty" doc:"More changes to call out as dangerous."`
	Noise     []Noise  `yaml:"noise,omitempty" doc:"Diffs that keep coming back, to fold away in the comment."`
}

// Toolchain says which binary runs a layer, and how.
type Toolchain struct {
	Tool        string `yaml:"tool,omitempty" check:"tool" doc:"terraform or tofu. By default the layer's files decide."`
	Version     string `yaml:"version,omitempty" check:"version" doc:"The tool's exact version, such as 1.9.8."`
	Parallelism int    `yaml:"parallelism,omitempty" doc:"Terraform's -parallelism."`
}

// A Layer entry settles what discovery cannot know about the roots that match Dir.
// Its paths start at the root's directory, or at the repository's root if they begin with a slash.
type Layer struct {
	Dir              string            `yaml:"dir" check:"dir" doc:"A directory, or a glob in which {placeholders} capture parts of the path."`
	Except           []string          `yaml:"except,omitempty" check:"glob" doc:"Directories that dir matches and the entry leaves alone, as globs from the repository's root."`
	Name             string            `yaml:"name,omitempty" check:"line" doc:"The layer's name."`
	Environments     []string          `yaml:"environments,omitempty" check:"name" doc:"Declares one unit for each; the entry applies to those units only."`
	EnvironmentsFile string            `yaml:"environments_file,omitempty" check:"path" doc:"A JSON or YAML file whose key environments lists them, in place of listing them here."`
	Only             []string          `yaml:"only,omitempty" check:"name" doc:"Limits the entry to the units of these environments, and declares none."`
	Stage            string            `yaml:"stage,omitempty" check:"name" doc:"The step of promotion, where the unit's own name does not tell."`
	BackendFiles     []string          `yaml:"backend_files,omitempty" check:"path" doc:"Files for init -backend-config, in place of those discovered."`
	BackendConfig    map[string]string `yaml:"backend_config,omitempty" doc:"Values for init -backend-config."`
	VarFiles         []string          `yaml:"var_files,omitempty" check:"path" doc:"Files for plan -var-file, in place of those discovered."`
	Vars             map[string]string `yaml:"vars,omitempty" doc:"Values for plan -var."`
	OperatorVars     []string          `yaml:"operator_vars,omitempty" check:"glob" doc:"Required variables that the operator supplies, as globs of names."`
	Workspace        string            `yaml:"workspace,omitempty" check:"workspace" doc:"The workspace to select."`
	Inputs           []string          `yaml:"inputs,omitempty" check:"path" doc:"More files whose changes affect the layer, as globs."`
	IgnoreInputs     []string          `yaml:"ignore_inputs,omitempty" check:"path" doc:"Files whose changes do not affect the layer, as globs."`
	DependsOn        []string          `yaml:"depends_on,omitempty" check:"path" doc:"Layers that apply first: names or directories, with @environment if it is another."`
	Problem          string            `yaml:"problem,omitempty" check:"line" doc:"Why the units must not be planned yet. They fail with this text until it is removed."`
	Toolchain        `yaml:",inline"`
}

// Validate says what is wrong with the entry as a whole, if anything.
func (l Layer) Validate() error {
	if len(l.Environments) > 0 && len(l.Only) > 0 {
		return errors.New("`environments` already limits the entry to those units; remove `only`")
	}
	if len(l.Environments) > 0 && l.EnvironmentsFile != "" {
		return errors.New("`environments` and `environments_file` both list the environments; remove one")
	}
	known := []string{PlaceholderDir, PlaceholderName, PlaceholderEnvironment, PlaceholderRegion}
	known = append(known, Placeholders(l.Dir)...)
	texts := slices.Concat(
		[]string{l.Name, l.Workspace, l.EnvironmentsFile}, l.BackendFiles, l.VarFiles, l.Inputs, l.IgnoreInputs, l.DependsOn,
		slices.Sorted(maps.Values(l.BackendConfig)), slices.Sorted(maps.Values(l.Vars)),
	)
	for _, text := range texts {
		for _, name := range Placeholders(text) {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q uses {%s}, which `dir` does not capture; %s", text, name, suggest(name, known))
			}
		}
	}
	return nil
}
