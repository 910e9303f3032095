package atlantis

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
)

var (
	commandEnd   = regexp.MustCompile(`(?:[^\n;&|"']|"[^"]*"|'[^']*')+`)
	shellWord    = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	quoted       = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	comment      = regexp.MustCompile(`(?m)^\s*#.*`)
	assignment   = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)`)
	followed     = regexp.MustCompile(`^(init|plan|workspace)$`)
	passesValues = regexp.MustCompile(`\s--?var\b`)
	tool         = regexp.MustCompile(
		`^(\S*/)?(terraform|tofu|terragrunt)([\d.]*|\$\{?ATLANTIS_TERRAFORM_VERSION\}?)$`)
	// suspect finds a command that may choose the state or the values by other means than Terraform's arguments.
	suspect = regexp.MustCompile(`\bworkspace\s+(select|new)|\.terraform/environment|TF_(WORKSPACE|VAR_|CLI_ARGS)|` +
		`(^|\s)(cp|mv|ln|rm|sed|tee|envsubst|sops|curl|wget)\s.*\.(tf|tfvars)\b|>.*\.(tf|tfvars)\b|` +
		`\b(terraform|tofu|terragrunt)\S* (init|plan)\b|-backend-config|(^|\s)(source|eval)\s|^\s*\.\s`)
	// relocating finds the flags with which a tool runs other code than the project's.
	relocating = regexp.MustCompile(`^--?(terragrunt-)?(chdir|working-dir|config|source|source-map|feature)(=|$)`)

	branching    = strings.Fields("if case for while until [ [[ test function")
	interpreters = strings.Fields("sh bash zsh python python3 ruby node")
)

// words splits a command as the shell that Atlantis hands it to would.
func words(command string) []string {
	all := shellWord.FindAllString(command, -1)
	for i, word := range all {
		all[i] = quoted.ReplaceAllString(word, "$1$2")
	}
	return all
}

// requirePlainQuoting refuses the quoting that words and expand would read differently from a shell.
func (r *replay) requirePlainQuoting(command string) {
	shieldsDollar := slices.ContainsFunc(quoted.FindAllStringSubmatch(command, -1), func(match []string) bool {
		return strings.Contains(match[2], "$")
	})
	if shieldsDollar || strings.Contains(command, `\`) {
		r.refuse("the quoting in `%s` is not followed", strings.TrimSpace(command))
	}
}

// A reach is how a script gets to a command.
type reach int

const (
	surely    reach = iota
	perhaps         // after a condition
	elsewhere       // in another directory than the project's
)

func (r *replay) runScript(script string) {
	outer := r.environment
	r.environment = maps.Clone(outer) // each step has a shell of its own
	defer func() { r.environment = outer }()
	script = comment.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "")
	at, before := surely, r.selected
	for _, command := range commandEnd.FindAllString(script, -1) {
		selected := r.selected
		r.runCommand(command, at)
		if selected != before && r.selected != selected && strings.Contains(script, "||") {
			r.refuse("a run step selects either the workspace %s or %s", selected, r.selected)
		}
		switch all := words(command); {
		case slices.Contains(all, "cd") || slices.Contains(all, "pushd"):
			at = elsewhere
		case len(all) > 0 && slices.Contains(branching, all[0]):
			at = max(at, perhaps)
		}
	}
}

func (r *replay) runCommand(command string, at reach) {
	rest, shell := words(command), maps.Clone(r.environment)
	exports := len(rest) > 0 && rest[0] == "export"
	if exports {
		rest = rest[1:]
	}
	steers := false
	for ; len(rest) > 0 && assignment.MatchString(rest[0]); rest = rest[1:] {
		parts := assignment.FindStringSubmatch(rest[0])
		value, known := r.expand(parts[2])
		r.set(parts[1], value, known && at == surely)
		steers = steers || tfconfig.SteersTerraform(parts[1])
	}
	if steers {
		r.requirePlainQuoting(command)
	}
	if len(rest) > 0 && !exports {
		defer func() { r.environment = shell }() // what stands before a command is set for it alone
	}
	switch {
	case len(rest) == 0 && (exports || !steers):
	case len(rest) > 0 && tool.MatchString(rest[0]):
		r.runTool(command, rest, at, steers)
	case suspect.MatchString(command) || !r.planned && r.runsSuspectFile(rest):
		r.refuse("`%s` may change the state or the values", strings.TrimSpace(command))
	}
}

func (r *replay) runTool(command string, all []string, at reach, steers bool) {
	verb := slices.IndexFunc(all, followed.MatchString)
	if verb < 0 {
		return
	}
	steers = steers || all[verb] == "workspace" || slices.ContainsFunc(all, func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return slices.Contains(steeringFlags, "-"+strings.TrimLeft(flag, "-"))
	})
	if at == elsewhere || at == perhaps && steers || slices.ContainsFunc(all, relocating.MatchString) {
		r.refuse("`%s` may change the state or the values", strings.TrimSpace(command))
		return
	}
	r.opaque = r.opaque || strings.Contains(all[0], "terragrunt") // its own files say the rest
	r.requirePlainQuoting(command)
	r.call(all[verb], all[verb+1:])
}

// runsSuspectFile reports whether a command runs a script that is suspect, or that is not in the repository.
func (r *replay) runsSuspectFile(all []string) bool {
	var file string
	switch {
	case len(all) == 0:
		return false
	case all[0] == "make":
		file = "Makefile"
	case slices.Contains(interpreters, path.Base(all[0])) && len(all) > 1:
		file = all[1]
	case strings.Contains(all[0], "/") || path.Ext(all[0]) == ".sh":
		file = all[0]
	default:
		return false
	}
	file, known := r.expand(file)
	text, err := fs.ReadFile(r.Tree, path.Join(r.Dir, file))
	return !known || err != nil || suspect.Match(text) || strings.Contains(string(text), ".tfvars")
}
