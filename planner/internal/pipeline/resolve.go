package pipeline

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/pattern"
	"github.com/terrace/terrace/planner/internal/stage"
)

// A Unit is what a step may be run for.
type Unit struct {
	Dir, Label string
	Files      []string // the backend and var files that it is known to have
}

// A Run is a step as it would go for one unit.
type Run struct {
	*Step
	Aimed bool // the step names the unit's directory, and not just any

	pipelines *Pipelines
	unit      Unit
	bound     map[string]string // variables that the directory or a file's name gives
	captures  string            // the step's directory as a pattern
}

// A Value is an argument's value in the terms of terrace.yaml.
type Value struct {
	Text    string
	Known   bool // otherwise Text still has some of the pipeline's variables
	Sources []string
	Dir     string // the pattern that captures its placeholders, if it needs one
}

const (
	environment = "{" + config.PlaceholderEnvironment + "}"
	baseName    = "{" + config.PlaceholderName + "}"
	wholeDir    = "{" + config.PlaceholderDir + "}"
)

var (
	variable = regexp.MustCompile(`\$\{([^}]*)\}`)
	rootPath = regexp.MustCompile(`(?i)^(\$\{(github.workspace|\w*(root|pwd|curdir|base_?dir|project_dir|workspace|` +
		`workingdirectory|sourcesdirectory))\}/|\./)+`)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Runs lists the steps that may be run for a unit, with those that are aimed at it first.
func (p *Pipelines) Runs(u Unit) []*Run {
	var aimed, general []*Run
	for _, step := range p.Steps {
		r := &Run{Step: step, pipelines: p, unit: u, bound: map[string]string{}}
		switch {
		case !r.place():
		case r.Aimed:
			aimed = append(aimed, r)
		default:
			general = append(general, r)
		}
	}
	return append(aimed, general...)
}

// place reports whether the step may run in the unit's directory.
func (r *Run) place() bool {
	fileDir := path.Dir(r.File())
	dir := rootPath.ReplaceAllString(r.expand(r.Dir, 0, &Value{}, false), "")
	if r.name != "" && r.unit.Label != "" && r.isForAnotherEnvironment() {
		return false
	}
	for _, a := range r.Arguments {
		if a.Key == pattern.BackendFiles || a.Key == pattern.VarFiles {
			for _, file := range r.unit.Files {
				r.bind(path.Base(a.Value), path.Base(file))
			}
		}
	}
	if strings.Trim(variable.ReplaceAllString(dir, ""), "/.") == "" {
		r.Aimed = fileDir == r.unit.Dir
		if strings.Count(dir, "${") == 1 {
			r.bound[variable.FindStringSubmatch(dir)[1]] = wholeDir
		}
		// A script deep in another part of the repository is that part's own.
		owner := scriptFolders.ReplaceAllString(fileDir+"/", "")
		return strings.HasPrefix(r.unit.Dir+"/", owner) || owner == "./"
	}
	r.Aimed = r.bind(path.Clean(dir), r.unit.Dir) || r.bind(path.Join(fileDir, dir), r.unit.Dir)
	return r.Aimed
}

var scriptFolders = regexp.MustCompile(
	`(?i)\b(bin|scripts?|ci|lib|support|tools|hack|build|make|pipelines?)/.*|(^|/)\.\w.*`)

// isForAnotherEnvironment reports whether the job or target is named for a stage that is not the unit's.
func (r *Run) isForAnotherEnvironment() bool {
	word, ok := stage.Find(r.name)
	return ok && word.Unambiguous && !stage.Covers(word.Text, r.unit.Label)
}

// bind matches a path against a text with variables, and notes what they stand for.
func (r *Run) bind(template, name string) bool {
	if !strings.Contains(template, "${") {
		return template == name
	}
	names := map[string]string{}
	var asGlob strings.Builder
	end := 0
	for _, at := range variable.FindAllStringSubmatchIndex(template, -1) {
		original := template[at[2]:at[3]]
		placeholder := strings.Trim(notInName.ReplaceAllString(strings.ToLower(shortName(original)), "_"), "_0123456789")
		if placeholder == "" || placeholder == config.PlaceholderLayer || placeholder == config.PlaceholderDir {
			placeholder += "part"
		}
		names[placeholder] = original
		asGlob.WriteString(glob.Quote(template[end:at[0]]) + "{" + placeholder + "}")
		end = at[1]
	}
	asGlob.WriteString(glob.Quote(template[end:]))
	captured, ok := glob.Compile(asGlob.String()).Capture(name)
	for placeholder, text := range captured {
		switch {
		case text == r.unit.Label:
			text = environment
		case name != r.unit.Dir:
		case text == path.Base(name):
			text = baseName
		default:
			text, r.captures = "{"+placeholder+"}", asGlob.String()
		}
		r.bound[names[placeholder]] = text
	}
	return ok
}

// shortName is environment for matrix.environment.
func shortName(name string) string { return name[strings.LastIndex(name, ".")+1:] }

var (
	secret = regexp.MustCompile(
		`(?i)secret|token|passw|credential|(access|private|api|encryption|customer)_?key|conn_str`)
	password = regexp.MustCompile(`://[^/@]*:[^/@]*@`)
)

// IsSecret reports whether a name is that of a value which must not be copied into a file.
func IsSecret(name string) bool { return secret.MatchString(name) }

// Value works out an argument.
func (r *Run) Value(a Argument) Value {
	v := Value{Sources: []string{r.Source(a)}}
	v.Text = r.expand(a.Value, 0, &v, true)
	if password.MatchString(v.Text) {
		v.Text = ""
	}
	v.Known = v.Text != "" && !strings.ContainsAny(v.Text, "$`")
	if slices.ContainsFunc(config.Placeholders(v.Text), func(name string) bool {
		return !slices.Contains([]string{environment, baseName, wholeDir}, "{"+name+"}")
	}) {
		v.Dir, v.Known = r.captures, v.Known && r.captures != ""
	}
	return v
}

var (
	namesEnvironment = regexp.MustCompile(
		`(?i)^((tf|target|deploy|app)[_-]?)?(env|environment|stage|workspace)([_-]?name)?$`)
	namesLayer = regexp.MustCompile(`(?i)^(tf_)?(app|application|component|layer|stack|module|service)([_-]?name)?$`)
)

const maxExpansions = 6

// expand fills in the variables that are known. With guessing, one that nothing sets is taken at its name.
func (r *Run) expand(text string, depth int, v *Value, guess bool) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		if value, ok := r.bound[name]; ok {
			return value
		}
		if IsSecret(name) {
			return reference
		}
		set, isOwn := r.lookUp(name)
		if set != nil && depth < maxExpansions && len(v.Sources) < 100 {
			if set.value == r.unit.Label && set.value != "" && guess {
				return environment // no source, since the pattern stands for other environments' lines too
			}
			v.Sources = append(v.Sources, fmt.Sprintf("%s:%d", set.file.name, set.line))
			isParameter := strings.Contains(set.value, "$(") || positional.MatchString(set.value)
			if !isParameter {
				return r.expand(set.value, depth+1, v, guess)
			}
		}
		switch short := shortName(name); {
		case !guess || isOwn || strings.HasPrefix(name, "vars."):
		case namesEnvironment.MatchString(short):
			return environment
		case namesLayer.MatchString(short):
			return baseName
		}
		return reference
	})
}

var positional = regexp.MustCompile(`^\$\{(\d|OPTARG)[^}]*\}$`)

// lookUp finds what sets a variable for the unit: the step's own block, those that it needs, one named for the unit's
// environment, or the top of its file. isOwn says that each environment sets it for itself.
func (r *Run) lookUp(name string) (set *assignment, isOwn bool) {
	if context, short, ok := strings.Cut(name, "."); ok {
		if name = short; context != "env" {
			return nil, false
		}
	}
	blocks := []*block{r.block}
	for i := 0; i < len(blocks); i++ {
		for _, b := range r.file.blocks {
			if slices.Contains(blocks[i].needs, b.name) && !slices.Contains(blocks, b) {
				blocks = append(blocks, b)
			}
		}
	}
	for _, b := range r.pipelines.perEnvironment(r.file, name) {
		if isOwn = true; stage.Key(b.environment()) == stage.Key(r.unit.Label) {
			blocks = append(blocks, b)
		}
	}
	for _, b := range append(blocks, r.file.blocks[0]) {
		if all := b.sets[name]; len(all) > 0 {
			if slices.ContainsFunc(all, func(a assignment) bool { return a.value != all[0].value }) {
				return nil, true // it depends on a condition
			}
			return &all[0], isOwn
		}
	}
	return nil, isOwn
}

// environment is the name that a block has if it is one environment's: a target's own, or its file's.
func (b *block) environment() string {
	if b.name != "" {
		return b.name
	}
	base := path.Base(b.file.name)
	return strings.TrimSuffix(base, path.Ext(base))
}

// perEnvironment lists the targets of a file, and the files of settings, that set a variable and are named for a stage.
func (p *Pipelines) perEnvironment(own *file, name string) (blocks []*block) {
	for _, b := range p.staged {
		if len(b.sets[name]) > 0 && (b.file == own || b.name == "") {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// Environments returns the list that an argument's variable for the environment runs over, as a job's matrix does.
func (r *Run) Environments(a Argument) []string {
	for _, reference := range variable.FindAllStringSubmatch(a.Value, -1) {
		name := reference[1]
		if set, _ := r.lookUp(name); set != nil && variable.FindString(set.value) == set.value && set.value != "" {
			name = set.value[2 : len(set.value)-1]
		}
		list := r.lists[shortName(name)]
		isUnusable := func(item string) bool { return !config.IsEnvironmentName(item) }
		if namesEnvironment.MatchString(shortName(name)) && len(list) > 0 && !slices.ContainsFunc(list, isUnusable) {
			return list
		}
	}
	return nil
}
