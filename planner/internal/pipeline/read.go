// Package pipeline reads how a repository's workflows, Makefiles and scripts run Terraform. It runs none of them, so
// what it finds is a proposal.
package pipeline

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/pattern"
	"github.com/terrace/terrace/planner/internal/stage"
)

// An Argument is a flag or a variable that a pipeline gives Terraform.
type Argument struct {
	Key, Name string // as in terrace.yaml
	Value     string // with its variables as ${NAME}
	Weak      bool   // it is given through the environment, so any file overrides it
	Line      int
}

// A Step is a part of a file that runs Terraform in one directory, such as a target or a job.
type Step struct {
	Dir       string // with its variables; empty if the step does not say
	Arguments []Argument
	*block
}

// File names the file that the step is in.
func (s *Step) File() string { return s.file.name }

// Source names an argument's line.
func (s *Step) Source(a Argument) string { return fmt.Sprintf("%s:%d", s.file.name, a.Line) }

type assignment struct {
	value string
	line  int
	*block
}

// A block is a Makefile's target, a workflow's job, or else the rest of a file.
type block struct {
	file  *file
	name  string
	needs []string
	sets  map[string][]assignment
	lists map[string][]string // such as a matrix's
}

type file struct {
	name   string
	blocks []*block // the first holds what is outside the others
}

// Pipelines are what a repository's files say.
type Pipelines struct {
	Steps   []*Step
	Samples map[string][]string // for each variable, the lines of example var files that set it
	Named   map[string]string   // the line that declares each workspace
	staged  []*block            // those named for a stage
}

const maxFile = 1 << 20

var (
	scriptName = regexp.MustCompile(`(?i)(^|/)(gnu)?(makefile|justfile|jenkinsfile|rakefile)[^/]*$|` +
		`[^/]\.(mk|sh|bash|zsh|ps1|rb|py|groovy|env)$|(^|/)(bin|scripts?|ci)/[^/.]+$`)
	workflowName = regexp.MustCompile(`(?i)(^\.[\w-]+/|pipeline|workflow|buildspec|cloudbuild|taskfile|\bci\b).*\.ya?ml$`)
	sampleName   = regexp.MustCompile(`(?i)(example|sample|template|dist)[^/]*\.tfvars$|` +
		`\.tfvars\.(example|sample|template|dist)$`)
	passedOver = regexp.MustCompile(`^(\.git|\.terra.*|node_modules|vendor|` +
		`spec|tests|testdata|fixtures|examples?|docs?)$`)
	scaffold  = regexp.MustCompile(`^(templates?|skeleton)/`)
	sampleKey = regexp.MustCompile(`^(?:#|//)?\s?([A-Za-z_][\w-]*)\s*=`)
	declared  = regexp.MustCompile(`(?:workspace_name|resource "tfe_workspace"[^}]*?\bname)\s*=\s*"([\w.-]+)"`)
)

// Read reads every file that may run Terraform. One that cannot be read says nothing.
func Read(fsys fs.FS) *Pipelines {
	p := &Pipelines{Samples: map[string][]string{}, Named: map[string]string{}}
	read := func(name string) string {
		data, _ := tfconfig.Limits{Size: maxFile}.Read(fsys, name)
		return strings.ReplaceAll(strings.TrimPrefix(string(data), tfconfig.ByteOrderMark), "\r\n", "\n")
	}
	_ = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && (passedOver.MatchString(entry.Name()) || scaffold.MatchString(name+"/")):
			return fs.SkipDir
		case !entry.Type().IsRegular():
		case sampleName.MatchString(name):
			p.readSample(name, read(name))
		case path.Ext(name) == ".tf":
			p.readWorkspaces(name, read(name))
		case scriptName.MatchString(name) || workflowName.MatchString(name):
			p.readScript(name, read(name))
		}
		return nil
	})
	return p
}

func (p *Pipelines) readSample(name, text string) {
	for i, line := range strings.Split(text, "\n") {
		if key := sampleKey.FindStringSubmatch(line); key != nil {
			p.Samples[key[1]] = append(p.Samples[key[1]], fmt.Sprintf("%s:%d", name, i+1))
		}
	}
}

func (p *Pipelines) readWorkspaces(name, text string) {
	if !strings.Contains(text, "workspace") {
		return
	}
	for _, at := range declared.FindAllStringSubmatchIndex(text, -1) {
		p.Named[text[at[2]:at[3]]] = fmt.Sprintf("%s:%d", name, 1+strings.Count(text[:at[2]], "\n"))
	}
}

// word is a shell's word, whose variables are already written as ${NAME}.
const word = `((?:\$\{[^}]*\}|"[^"\n]*"|'[^'\n]*'|[^\s"';&|)` + "`" + `])+)`

var (
	// references are the spellings of a variable in GitHub, Go's templates, Make and Azure, Ruby, and the shell.
	references = regexp.MustCompile(`\$\{\{\s*([\w.-]+)\s*\}\}|\{\{\s*\.?(\w+)\s*\}\}|\$?\$\(([\w.]+)\)|` +
		`#\{@?(\w+)\}|\$?\$\{(\w+)(?::?\?[^}]*)?\}|\$?\$(?:env:)?(\w+)`)
	flag      = regexp.MustCompile(`(?:^|[\s"'(=])--?(backend-config|var-file|var)(?:=|\s+)` + word)
	selection = regexp.MustCompile(`\bworkspace\s+(?:select|new)\s+(?:-\S+\s+)*` + word)
	directory = regexp.MustCompile(`(?:-chdir=|\b(?:cd|pushd)\s+|working[-_]?[dD]irectory:\s*)` + word)
	steering  = regexp.MustCompile(`\bTF_(VAR_\w+|WORKSPACE)\b(?:(?:\s*[:?]?=\s*|"?:\s+)` + word + `)?`)
	setting   = regexp.MustCompile(`^\s*(?:\$\(eval\s+)?(?:(?:export|local|readonly)\s+)?` +
		`@?([A-Za-z_]\w*)(\s*[:?]?=\s*)(.*)`)
	yamlValue  = regexp.MustCompile(`^\s*(?:- )?([A-Za-z_][\w-]*):\s*(.*)`)
	yamlItem   = regexp.MustCompile(`^\s*- ["']?([\w.-]+)["']?\s*$`)
	target     = regexp.MustCompile(`^([\w.-]+)\s*:([^=].*|)$`)
	job        = regexp.MustCompile(`^ {0,2}([\w-]+):\s*$`)
	unquote    = strings.NewReplacer(`\"`, "", `"`, "", "'", "")
	endComment = regexp.MustCompile(`(^|\s)#($|[^{]).*`)
)

// A scanner reads one file line by line.
type scanner struct {
	*Pipelines
	file           *file
	block          *block
	step           *Step
	isMake, isYAML bool
	list           string // the key whose items may follow
}

func (p *Pipelines) readScript(name, text string) {
	s := &scanner{Pipelines: p, file: &file{name: name}, isYAML: workflowName.MatchString(name)}
	s.isMake = strings.Contains(strings.ToLower(path.Base(name)), "makefile") || path.Ext(name) == ".mk"
	s.open("", nil)
	for i, line := range strings.Split(text, "\n") {
		line = references.ReplaceAllString(endComment.ReplaceAllString(line, ""), "$${$1$2$3$4$5$6}")
		s.enter(line)
		s.noteValue(line, i+1)
		s.noteArguments(line, i+1)
	}
}

func (s *scanner) open(name string, needs []string) {
	s.block = &block{s.file, name, needs, map[string][]assignment{}, map[string][]string{}}
	s.file.blocks, s.step = append(s.file.blocks, s.block), &Step{block: s.block}
	if _, ok := stage.Find(s.block.environment()); ok {
		s.staged = append(s.staged, s.block)
	}
}

func (s *scanner) enter(line string) {
	if parts := target.FindStringSubmatch(line); s.isMake && parts != nil {
		s.open(parts[1], strings.Fields(parts[2]))
	} else if parts := job.FindStringSubmatch(line); s.isYAML && parts != nil && parts[1] != "variables" {
		s.open(parts[1], nil)
	}
}

func (s *scanner) noteValue(line string, number int) {
	b := s.block
	if s.isMake && !strings.HasPrefix(line, "\t") || b.name == "env" {
		b = s.file.blocks[0]
	}
	set := func(name, value string) {
		b.sets[name] = append(b.sets[name], assignment{value, number, b})
	}
	if parts := setting.FindStringSubmatch(line); parts != nil {
		value := strings.TrimSpace(parts[3])
		if strings.Contains(line, "$(eval") {
			value = strings.TrimSuffix(value, ")")
		}
		switch isQuoted := strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"); {
		case strings.Contains(parts[2], "?"): // only a default
		case s.isMake:
			set(parts[1], value)
		case isQuoted || parts[2] == "=" && !strings.ContainsAny(value, " ("):
			set(parts[1], unquote.Replace(value))
		default:
			set(parts[1], "$(computed)")
		}
		return
	}
	if item := yamlItem.FindStringSubmatch(line); s.isYAML && item != nil && s.list != "" {
		b.lists[s.list] = append(b.lists[s.list], item[1])
	} else if parts := yamlValue.FindStringSubmatch(line); s.isYAML && parts != nil {
		value := unquote.Replace(strings.TrimSpace(parts[2]))
		if s.list = parts[1]; strings.HasPrefix(value, "[") {
			b.lists[s.list] = strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("[], ", r) })
		} else if value != "" {
			set(parts[1], value)
		}
	}
}

var flagKeys = map[string][2]string{ // with a name and a value, and with a file
	"backend-config": {pattern.BackendConfig, pattern.BackendFiles},
	"var":            {pattern.Vars, ""}, "var-file": {"", pattern.VarFiles},
}

func (s *scanner) noteArguments(line string, number int) {
	if parts := directory.FindStringSubmatch(line); parts != nil {
		// A workflow may name a step's directory after its command, and a target may set variables before it.
		if dir := unquote.Replace(parts[1]); s.step.Dir == "" {
			s.step.Dir = dir
		} else if dir != s.step.Dir {
			s.step = &Step{Dir: dir, block: s.block}
		}
	}
	add := func(a Argument) {
		if a.Line = number; len(s.step.Arguments) == 0 {
			s.Steps = append(s.Steps, s.step)
		}
		s.step.Arguments = append(s.step.Arguments, a)
	}
	for _, parts := range flag.FindAllStringSubmatch(line, -1) {
		keys, text := flagKeys[parts[1]], strings.TrimRight(unquote.Replace(parts[2]), `\,`)
		if name, value, isPair := strings.Cut(text, "="); isPair && keys[0] != "" {
			add(Argument{Key: keys[0], Name: name, Value: value})
		} else if keys[1] != "" {
			add(Argument{Key: keys[1], Value: text})
		}
	}
	for _, parts := range selection.FindAllStringSubmatch(line, -1) {
		add(Argument{Key: pattern.Workspace, Value: unquote.Replace(parts[1])})
	}
	for _, parts := range steering.FindAllStringSubmatch(line, -1) {
		value := unquote.Replace(parts[2])
		if set := s.block.sets["TF_"+parts[1]]; len(set) > 0 && set[len(set)-1].line == number {
			value = set[len(set)-1].value
		}
		if name, isVariable := strings.CutPrefix(parts[1], "VAR_"); isVariable {
			add(Argument{Key: pattern.Vars, Name: name, Value: value, Weak: true})
		} else if value != "" {
			add(Argument{Key: pattern.Workspace, Value: value})
		}
	}
}
