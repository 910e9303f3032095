package atlantis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/internal/tfconfig"
)

type workflow struct {
	Stages map[string]struct{ Steps []yaml.Node } `yaml:",inline"`
	file   string
}

// A step is init, plan, run or the like.
type step struct {
	name            string
	args            []string
	command         string // of a run step, or of an env step that computes its value
	variable, value string // of an env step
}

func readStep(node *yaml.Node) (s step) {
	var entries map[string]yaml.Node
	if node.Decode(&s.name) == nil || node.Decode(&entries) != nil {
		return s
	}
	for name, value := range entries {
		if _, isHook := entries["run"]; isHook && name != "run" {
			continue
		}
		var options struct {
			ExtraArgs            []string `yaml:"extra_args"`
			Command, Name, Value string
		}
		if s.name = name; value.Decode(&s.command) != nil && value.Decode(&options) == nil {
			s.args, s.command, s.variable, s.value = options.ExtraArgs, options.Command, options.Name, options.Value
		}
	}
	return s
}

func (im *importer) workflowOf(p *project) string {
	return cmp.Or(p.Workflow, im.defaults.Workflow, "default")
}

// eachStep visits a workflow's steps, and notes every one that runs something of its own.
func (im *importer) eachStep(name string, visit func(at place, stage string, s step)) {
	w := im.workflows[name]
	for _, stage := range slices.Sorted(maps.Keys(w.Stages)) {
		for _, node := range w.Stages[stage].Steps {
			at, s := place{w.file, node.Line}, readStep(&node)
			switch s.name {
			case "run", "multienv":
				im.noteRun(at, s.command)
			case "env":
				if !tfconfig.SteersTerraform(s.variable) {
					im.note(at, "the variable %s is not carried over: the operator sets variables (docs/operator-file.md)", s.variable)
				}
			case "init", "plan", "apply", "show", "policy_check", "import", "state_rm":
			default:
				im.note(at, "the step %q is not understood, and not carried over", s.name)
			}
			visit(at, stage, s)
		}
	}
}

// noteIdleWorkflows covers the workflows that only autodiscovered projects use, or none.
func (im *importer) noteIdleWorkflows(projects []*project) {
	for _, name := range slices.Sorted(maps.Keys(im.workflows)) {
		relevant := im.workflows[name].file == im.Repo.Name || name == im.workflowOf(&project{})
		if len(projects) == 0 && name == im.workflowOf(&project{}) {
			im.followForAll()
		}
		if relevant && !slices.ContainsFunc(projects, func(p *project) bool { return im.workflowOf(p) == name }) {
			im.eachStep(name, func(at place, _ string, s step) {
				if len(s.args) > 0 {
					im.note(at, "no project names the workflow %s, so its extra_args are not carried over; "+
						"add a `layers` entry if they matter",
						name)
				}
			})
		}
	}
}

func (im *importer) noteRun(at place, command string) {
	first, _, more := strings.Cut(strings.TrimSpace(command), "\n")
	if letters := []rune(first); more || len(letters) > 60 {
		first = string(letters[:min(len(letters), 60)]) + " …"
	}
	runsTool := strings.HasPrefix(first, "terraform") || strings.HasPrefix(first, "tofu ")
	if runsTool || strings.HasPrefix(first, "terragrunt ") {
		im.note(at, "the run step `%s` is not carried over: Terrace runs init, plan and apply itself", first)
		return
	}
	im.note(at, "the run step `%s` is not carried over: the operator can add it as a step (docs/operator-file.md), "+
		"or run it as a check", first)
}
