package atlantis

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/tfconfig"
)

// A replay follows a project's workflow to the state and the values that its plan would have.
// Whatever may change either and cannot be followed becomes the project's problem.
type replay struct {
	*importer
	*project
	at          place
	environment map[string]string // what steps have set; a name that is missing here is unknown
	selected    string            // the workspace that a step has selected
	planned     bool
}

func (im *importer) followWorkflow(p *project) {
	r := replay{importer: im, project: p, at: p.place, environment: map[string]string{
		"WORKSPACE": p.Workspace, "PROJECT_NAME": p.Name, "REPO_REL_DIR": p.Dir, "DIR": ".", "PWD": ".",
	}}
	name := im.workflowOf(p)
	if _, ok := im.workflows[name]; !ok && name != "default" {
		r.refuse("the workflow %s is defined on the server, so its arguments and steps are missing here; "+
			"give that file with --repos-yaml", name)
		return
	}
	im.eachStep(name, func(at place, stage string, s step) {
		if stage == "plan" {
			r.at = at
			r.follow(s)
		} else if stage == "apply" && passesValues.MatchString(s.command) {
			r.at = at
			r.refuse("the workflow %s passes values when it applies, and Terrace applies only what it planned", name)
		}
	})
	switch {
	case im.workflows[name].Stages["plan"].Steps == nil:
		r.follow(step{name: "plan"})
	case !r.planned:
		r.refuse("the workflow %s plans in a way that cannot be read", name)
	}
}

// followForAll covers a repository with no list of projects, all of whose directories take the default workflow.
func (im *importer) followForAll() {
	p := &project{Workspace: defaultWorkspace, place: place{file: im.Server.Name}}
	im.followWorkflow(p)
	l := p.layer
	setsAnything := len(l.Vars)+len(l.VarFiles)+len(l.BackendConfig)+len(l.BackendFiles) > 0 || l.Workspace != ""
	if setsAnything || l.Problem != "" {
		im.cfg.Layers = append(im.cfg.Layers, config.Layer{Dir: "**", Problem: cmp.Or(l.Problem,
			"Atlantis's default workflow chooses the state or passes values"+settleIt)})
	}
}

const settleIt = ". Say in terrace.yaml what it does to the state and the values, then remove `problem`"

func (r *replay) refuse(format string, args ...any) {
	r.note(r.at, format, args...)
	why := []rune(strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	r.opaque = true
	r.layer.Problem = cmp.Or(r.layer.Problem, "Not imported from Atlantis: "+string(why[:min(len(why), 300)])+settleIt)
}

func (r *replay) follow(s step) {
	switch s.name {
	case "init":
		r.call(s.name, r.extraArguments(s))
	case "plan":
		if r.selected != "" && r.selected != r.Workspace {
			r.refuse("a run step selects the workspace %s, but the plan step goes back to %s", r.selected, r.Workspace)
		}
		r.selected = r.Workspace
		arguments := r.extraArguments(s)
		// Atlantis passes this file without being told to, and last.
		file := "env/" + r.Workspace + ".tfvars"
		if _, err := fs.Stat(r.Tree, path.Join(r.Dir, file)); err == nil {
			arguments = append(arguments, "-var-file="+file)
		}
		r.call(s.name, arguments)
	case "env":
		value, isEcho := strings.CutPrefix(s.command, "echo ")
		if s.command == "" {
			r.set(s.variable, s.value, true)
		} else {
			value, known := r.expand(strings.Join(words(value), " "))
			r.set(s.variable, value, known && isEcho && !strings.ContainsAny(value, "|;&"))
		}
	case "multienv":
		r.refuse("a multienv step may set any of Terraform's variables")
	case "run":
		r.runScript(s.command)
	}
}

func (r *replay) extraArguments(s step) []string {
	line := strings.Join(s.args, " ")
	r.requirePlainQuoting(line)
	return words(line)
}

func (r *replay) set(name, value string, known bool) {
	if delete(r.environment, name); known {
		r.environment[name] = value
	} else if tfconfig.SteersTerraform(name) {
		r.refuse("the value of %s cannot be known without running anything", name)
	}
}

// call follows one of Terraform's commands.
func (r *replay) call(command string, arguments []string) {
	// Terraform puts each of these in front of what it has so far, and the command's own comes second.
	arguments = slices.Concat(
		words(r.environment["TF_CLI_ARGS_"+command]), words(r.environment["TF_CLI_ARGS"]), arguments)
	switch command {
	case "workspace":
		r.selectWorkspace(arguments)
	case "init":
		r.carryArguments(arguments)
	case "plan":
		r.planned = true
		// Only Atlantis's own plan step selects the project's workspace. To a run step it is just a name.
		r.layer.Workspace = cmp.Or(r.environment["TF_WORKSPACE"], r.selected, defaultWorkspace)
		r.carryArguments(arguments)
		r.carryEnvironment()
	}
}

func (r *replay) selectWorkspace(arguments []string) {
	arguments = slices.DeleteFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "-") })
	if len(arguments) < 2 || arguments[0] != "select" && arguments[0] != "new" {
		return
	}
	if name, known := r.expand(arguments[1]); known && config.IsEnvironmentName(name) {
		r.selected = name
	} else {
		r.refuse("the workspace `%s` cannot be known without running anything", arguments[1])
	}
}

// carryEnvironment passes on each TF_VAR_ that the root declares and that nothing else sets, since it is the weakest.
func (r *replay) carryEnvironment() {
	dir := cmp.Or(r.Dir, ".")
	module, _ := tfconfig.Load(r.Tree, dir, true) // a broken root has a problem of its own
	for _, variable := range slices.Sorted(maps.Keys(r.environment)) {
		name, ok := strings.CutPrefix(variable, "TF_VAR_")
		declaration, declared := module.Variables[name]
		if _, passed := r.layer.Vars[name]; !ok || passed || !declared && r.Dir != "" {
			continue
		}
		values := map[string]string{name: r.environment[variable]}
		for _, file := range slices.Concat(tfconfig.AutomaticVarFiles(r.Tree, dir), r.fromRoot(r.layer.VarFiles)) {
			r.dropOverridden(values, file)
		}
		switch value, ok := values[name]; {
		case !ok:
		case declaration.Sensitive || len(operator.Secrets(map[string]string{variable: value})) > 0:
			r.refuse("%s looks like a secret, so it is for the operator to set (docs/operator-file.md)", variable)
		default:
			r.layer.Vars = with(r.layer.Vars, name, value)
		}
	}
}

// dropOverridden removes the values that a later file sets, since in terrace.yaml values always win over files.
func (r *replay) dropOverridden(values map[string]string, file string) {
	if len(values) == 0 {
		return
	}
	set, err := tfconfig.Values(r.Tree, file)
	if err != nil {
		r.refuse("%s cannot be read, so it is not known which values it overrides", file)
	}
	for name := range set {
		delete(values, name)
	}
}

var (
	// harmless flags change nothing that Terrace would not decide for itself.
	harmless = regexp.MustCompile(`^-(input|no-color|lock|lock-timeout|reconfigure|out|compact-warnings|` +
		`auto-approve|refresh|upgrade=false|backend=true|get=true)(=.*)?$|^\d*[<>]`)
	// valueFlags may have their value in the next word.
	valueFlags = []string{"-var", "-var-file", "-backend-config", "-state", "-parallelism", "-out", "-target"}
	// steeringFlags choose the state or the values.
	steeringFlags = valueFlags[:4]
)

func (r *replay) carryArguments(arguments []string) {
	for i := 0; i < len(arguments); i++ {
		argument := arguments[i]
		if strings.HasPrefix(argument, "--") {
			argument = argument[1:]
		}
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i+1 < len(arguments) && (slices.Contains(valueFlags, flag) || flag == ">") {
			i++
			value = arguments[i]
			argument += "=" + value
		}
		value, known := r.expand(value)
		switch {
		case harmless.MatchString(argument) && argument != "-refresh=false", known && r.carry(flag, value):
		case slices.Contains(steeringFlags, flag) || strings.ContainsAny(flag, "$`") && !isFromComment(flag):
			r.refuse("the argument `%s` is not carried over", argument)
		default:
			r.note(r.at, "the argument `%s` is not carried over", argument)
		}
	}
}

func isFromComment(word string) bool { return strings.Contains(word, "COMMENT_ARGS") }

// expand fills in the variables that Atlantis and the steps set, if value uses no others.
func (r *replay) expand(value string) (expanded string, known bool) {
	known = !strings.Contains(value, "$(") && !strings.Contains(value, "`")
	return os.Expand(value, func(name string) string {
		known = known && r.environment[name] != ""
		return r.environment[name]
	}), known
}

func (r *replay) carry(flag, value string) bool {
	name, setting, isPair := strings.Cut(value, "=")
	switch {
	case flag == "-var-file":
		return r.addFile(&r.layer.VarFiles, r.layer.Vars, value)
	case flag == "-backend-config" && !isPair:
		return r.addFile(&r.layer.BackendFiles, r.layer.BackendConfig, value)
	case flag == "-backend-config":
		r.layer.BackendConfig = with(r.layer.BackendConfig, name, setting)
	case flag == "-var" && isPair:
		r.layer.Vars = with(r.layer.Vars, name, setting)
	case flag == "-parallelism":
		var err error
		r.layer.Parallelism, err = strconv.Atoi(value)
		return err == nil
	default:
		return false
	}
	return true
}

// addFile puts a file after all that was passed before it, even if it was passed once already.
func (r *replay) addFile(files *[]string, values map[string]string, file string) bool {
	if file = path.Clean(file); path.IsAbs(file) {
		return false
	}
	*files = append(slices.DeleteFunc(*files, func(earlier string) bool { return earlier == file }), file)
	r.dropOverridden(values, path.Join(r.Dir, file))
	return true
}

func with(values map[string]string, name, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[name] = value
	return values
}
