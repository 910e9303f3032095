package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// checkout stands for wherever the repository is on a worker's disk.
const checkout = "/checkout"

const maxPath = 4096

func absolute(name string) eval.Value { return eval.Text(path.Join(checkout, name)) }

// A reader turns the paths in one module's expressions into inputs.
type reader struct {
	*Inputs
	cwd       string // where Terraform runs
	moduleDir string // the module's directory
	via       []string
}

// locate returns a path from the repository's root, not yet cleaned, unless it lies elsewhere.
func (r reader) locate(text string) (string, bool) {
	if rest, ok := strings.CutPrefix(text, checkout); ok && (rest == "" || rest[0] == '/' || !eval.Exact(rest[:1])) {
		return "./" + rest, true
	}
	isRelative := text != "" && text[0] != '/' && text[0] != '~'
	return r.cwd + "/" + text, isRelative && len(text) <= maxPath && !strings.Contains(text, "\n")
}

// read notes a path that is certainly opened.
func (r reader) read(text string) {
	name, ok := r.locate(text)
	switch {
	case !ok:
	case eval.Exact(text):
		r.Add(name, r.via)
	case !strings.HasPrefix(text, eval.Hole):
		r.watchHoles(name)
	case strings.Contains(text[strings.LastIndex(text, eval.Hole):], "/"):
		// The directory is unknown, but the file's name is not.
		r.watchHoles("./" + eval.Hole + strings.TrimPrefix(path.Clean("/"+text[strings.LastIndex(text, eval.Hole)+1:]), "/"))
	default:
		r.watchHoles(r.cwd + "/" + text)
		r.watchHoles(r.moduleDir + "/" + text)
	}
}

func (r reader) watchHoles(name string) {
	name = path.Clean(name)
	if eval.Exact(name) {
		r.Add(name, r.via)
		return
	}
	cut := strings.LastIndex(name[:strings.Index(name, eval.Hole)], "/")
	w := Watch{Base: "./" + name[:cut+1], Pattern: name[cut+1:], Style: Holes}
	if strings.HasSuffix(name, eval.Hole) {
		w.Style = Loosely
	}
	r.Watch(w, r.via)
}

// mention notes a string that a provider, a remote module or a command may take for a path.
func (r reader) mention(text string, role source.Role) {
	if len(text) > 16*maxPath && role != source.Command { // a document, not a list of paths
		return
	}
	if role != source.Command || !strings.ContainsAny(text, " \n") {
		r.mentionWord(text, role)
	}
	hasPathWord := strings.Contains(text, " ./") || strings.Contains(text, " ../") ||
		strings.Contains(text, " "+checkout)
	if role == source.Command || hasPathWord {
		isSeparator := func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`;&|<>()=@,", c) }
		for word := range strings.FieldsFuncSeq(text, isSeparator) {
			r.mentionWord(word, max(role, source.Path))
		}
	}
}

func (r reader) mentionWord(text string, role source.Role) {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "file://"), "fileb://")
	anchored := source.IsLocal(text) || strings.HasPrefix(text, checkout)
	name, ok := r.locate(text)
	if !ok || !anchored && (role == source.Plain || strings.HasPrefix(text, eval.Hole) || strings.Contains(text, ":")) {
		return
	}
	if role == source.Command {
		name = strings.ReplaceAll(name, "*", eval.Hole)
	}
	if !eval.Exact(name) {
		r.mentionHoles(name, role, anchored)
		return
	}
	target, err := r.session.Tree.Resolve(name)
	encloses := tree.Within(r.cwd, target.Path) || tree.Within(r.moduleDir, target.Path)
	mayBeAdded := anchored || role == source.Directory || path.Ext(name) != ""
	switch {
	case err != nil:
	case target.Kind == tree.File, target.Kind == tree.Missing && mayBeAdded:
		r.Add(name, r.via)
	case target.Kind == tree.Dir && (role == source.Directory || !encloses && (anchored || role == source.Command)):
		r.Watch(Watch{name, "**", Glob}, r.via)
	}
}

func (r reader) mentionHoles(name string, role source.Role, anchored bool) {
	known := name[:strings.Index(name, eval.Hole)]
	hasDir := strings.Contains(strings.TrimPrefix(known, r.cwd+"/"), "/")
	hasExtension := path.Ext(name) != "" && eval.Exact(path.Ext(name))
	switch {
	case role == source.Directory:
		r.watchHoles(name)
		r.watchHoles(name + "/" + eval.Hole)
	case anchored, hasDir, hasExtension:
		r.watchHoles(name)
	}
}

// mentions notes every string within an argument's value.
func (r reader) mentions(name string, value eval.Value) {
	eval.Leaves(value, name, func(key, text string) {
		role := max(source.RoleOf(key), source.RoleOf(name))
		r.mention(text, role)
	})
}

// call implements the functions that deal with files, for Terraform and Terragrunt alike.
func (r reader) call(name string, args []eval.Value, scope eval.Scope) (eval.Value, bool) {
	switch {
	case len(args) == 0:
	case name == "abspath":
		return eval.MapText(args[0], func(text string) eval.Value {
			if located, ok := r.locate(text); ok && !strings.HasPrefix(text, eval.Hole) {
				return absolute(located)
			}
			return eval.Text(text)
		}), true
	case name == "fileset" && len(args) == 2:
		return eval.MapText(args[0], func(dir string) eval.Value {
			return eval.MapText(args[1], func(pattern string) eval.Value { return r.fileset(dir, pattern) })
		}), true
	case source.ReadsFile(name):
		return eval.MapText(args[0], func(text string) eval.Value {
			r.read(text)
			return r.content(name, text, args, scope)
		}), true
	case r.metLargeFile && slices.Contains(decoders, name) && !eval.Exact(eval.String(args[len(args)-1])):
		return eval.Overflow, true
	case name == "jsondecode" || name == "yamldecode":
		if text, ok := args[0].(eval.Text); ok {
			return r.session.decode(name, text), true
		}
	}
	return nil, false
}

// decoders take a text apart. A large file that goes through none of them holds no paths.
var decoders = []string{"jsondecode", "yamldecode", "csvdecode", "split", "regexall"}

type decodeKey struct {
	function string
	text     eval.Text
}

// decode remembers its results, since many units read the same few data files.
func (s *Session) decode(function string, text eval.Text) eval.Value {
	value, ok := s.decoded.Load(decodeKey{function, text})
	if !ok {
		value, _ = s.decoded.LoadOrStore(decodeKey{function, text}, eval.Call(function, text))
	}
	return value.(eval.Value)
}

// dataExtensions are those of files whose content may lead to more paths, or to a state's address.
var dataExtensions = []string{".json", ".yaml", ".yml", ".csv", ".txt", ".ref", ""}

func (r reader) content(function, text string, args []eval.Value, scope eval.Scope) eval.Value {
	name, ok := r.locate(text)
	switch {
	case !ok || !eval.Exact(text):
	case function == "file" && slices.Contains(dataExtensions, path.Ext(name)):
		if content := r.session.Content(name); content != eval.Overflow {
			return content
		}
		r.metLargeFile = true
	case function == "templatefile" && len(args) == 2:
		template := r.session.Template(name)
		if template.OverLimit {
			return eval.Overflow
		}
		render(template.Expr, args[1], scope)
	}
	return eval.Unknown
}

func render(template source.Expr, variables eval.Value, scope eval.Scope) eval.Value {
	if template == nil {
		return eval.Unknown
	}
	elements, _ := eval.Elements(variables)
	for _, variable := range elements {
		scope = scope.With(eval.String(variable.Key), variable.Value)
	}
	return scope.Eval(template)
}

func (r reader) fileset(dir, pattern string) eval.Value {
	located, ok := r.locate(dir)
	if !ok {
		return eval.Unknown
	}
	if !eval.Exact(dir + pattern) {
		r.read(dir + "/" + globToHoles(pattern))
		return &eval.Collection{Items: []eval.Value{eval.Text(globToHoles(pattern))}, Set: true, Loose: true}
	}
	base, rest := tree.SplitGlob(strings.TrimLeft(pattern, "/"))
	names := &eval.Collection{Set: true}
	for _, match := range r.Watch(Watch{located + "/" + base, rest, FileSet}, r.via) {
		names.Items = append(names.Items, eval.Text(path.Join(base, match.Name)))
	}
	return names
}

// globToHoles keeps of a glob only its literal start and end.
func globToHoles(glob string) string {
	first, last := strings.IndexAny(glob, "*?[{"+eval.Hole), strings.LastIndexAny(glob, "*?]}"+eval.Hole)
	if first < 0 || last < first {
		return glob
	}
	return glob[:first] + eval.Hole + strings.TrimPrefix(glob[last+1:], "/")
}
