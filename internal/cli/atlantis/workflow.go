package atlantis

import (
	"cmp"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

type workflow struct {
	Stages map[string]struct{ Steps []yaml.Node } `yaml:",inline"`
	file   string
}

// A step is init, plan, run or the like.
type step struct {
	name    string
	args    []string
	command string // of a run step, or what an env step sets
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
			ExtraArgs     []string `yaml:"extra_args"`
			Command, Name string
		}
		if s.name = name; value.Decode(&s.command) != nil && value.Decode(&options) == nil {
			s.args, s.command = options.ExtraArgs, cmp.Or(options.Name, options.Command)
		}
	}
	return s
}

func (im *importer) workflowOf(p *project) string {
	return cmp.Or(p.Workflow, im.defaults.Workflow, "default")
}

func (im *importer) followWorkflow(p *project) {
	name := im.workflowOf(p)
	if _, ok := im.workflows[name]; !ok && name != "default" {
		im.note(p.place, "the workflow %s is defined on the server, so its arguments and steps are missing here; "+
			"give that file with --repos-yaml", name)
		p.opaque = true
	}
	im.eachStep(name, func(at place, stage string, s step) {
		switch {
		case stage != "plan" && stage != "apply":
		case s.name == "run":
			p.opaque = true
			for _, call := range toolCall.FindAllStringSubmatch(strings.ReplaceAll(s.command, "\\\n", " "), -1) {
				im.carryArguments(at, p, call[1])
			}
		case s.name == "init" || s.name == "plan" || s.name == "apply":
			im.carryArguments(at, p, strings.Join(s.args, " "))
		}
	})
}

// toolCall finds the arguments of a plain terraform init or plan within a run step.
var toolCall = regexp.MustCompile(`(?m)(?:^|&&|;)\s*(?:terraform|tofu)\S*\s+(?:init|plan)\b([^|&;>\n]*)`)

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
				im.note(at, "the variable %s is not carried over: the operator sets variables (docs/operator-file.md)", s.command)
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

var (
	shellWord = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	quoted    = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	// harmless flags change nothing that Terrace would not decide for itself.
	harmless = regexp.MustCompile(`^-(input|no-color|lock|lock-timeout|reconfigure|out|compact-warnings|` +
		`auto-approve|refresh|upgrade=false|backend=true|get=true)(=.*)?$`)
	// valueFlags may have their value in the next word.
	valueFlags = []string{"-var", "-var-file", "-backend-config", "-parallelism", "-out", "-target"}
)

// carryArguments reads flags as the shell that Atlantis hands them to would.
func (im *importer) carryArguments(at place, p *project, line string) {
	words := shellWord.FindAllString(line, -1)
	for i := 0; i < len(words); i++ {
		argument := quoted.ReplaceAllString(words[i], "$1$2")
		if strings.HasPrefix(argument, "--") {
			argument = argument[1:]
		}
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i+1 < len(words) && slices.Contains(valueFlags, flag) {
			i++
			value = quoted.ReplaceAllString(words[i], "$1$2")
			argument += "=" + value
		}
		value, known := p.expand(value)
		if harmless.MatchString(argument) && argument != "-refresh=false" {
			continue
		}
		if !known || !p.carry(flag, value) {
			im.note(at, "the argument `%s` is not carried over", argument)
		}
	}
}

// expand fills in the variables that Atlantis sets, if value uses no others.
func (p *project) expand(value string) (expanded string, known bool) {
	values := map[string]string{"WORKSPACE": p.Workspace, "PROJECT_NAME": p.Name, "REPO_REL_DIR": p.Dir, "DIR": "."}
	known = !strings.Contains(value, "$(") && !strings.Contains(value, "`")
	return os.Expand(value, func(name string) string {
		known = known && values[name] != ""
		return values[name]
	}), known
}

func (p *project) carry(flag, value string) bool {
	name, setting, isPair := strings.Cut(value, "=")
	addFile := func(files *[]string) bool {
		if file := path.Clean(value); !slices.Contains(*files, file) && !path.IsAbs(file) {
			*files = append(*files, file)
		}
		return !path.IsAbs(value)
	}
	switch {
	case flag == "-var-file":
		return addFile(&p.layer.VarFiles)
	case flag == "-backend-config" && !isPair:
		return addFile(&p.layer.BackendFiles)
	case flag == "-backend-config":
		p.layer.BackendConfig = with(p.layer.BackendConfig, name, setting)
	case flag == "-var" && isPair:
		p.layer.Vars = with(p.layer.Vars, name, setting)
	case flag == "-parallelism":
		var err error
		p.layer.Parallelism, err = strconv.Atoi(value)
		return err == nil
	default:
		return false
	}
	return true
}

func with(values map[string]string, name, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[name] = value
	return values
}
