package pattern

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The keys of an entry that settings go under.
const (
	Environments     = "environments"
	EnvironmentsFile = "environments_file"
	BackendFiles     = "backend_files"
	BackendConfig    = "backend_config"
	Workspace        = "workspace"
	VarFiles         = "var_files"
	Vars             = "vars"
	OperatorVars     = "operator_vars"
)

// Blank is the value that the user has to fill in.
const Blank = "..."

var keyOrder = []string{
	Environments, EnvironmentsFile, BackendFiles, BackendConfig, Workspace, VarFiles, Vars, OperatorVars,
}

const lineWidth = 160

// Lines writes an entry as an item of layers, with the sources of each key's values in a comment.
func (e Entry) Lines() []string {
	fields, comments := []string{"dir: " + scalar(e.Dir)}, []string{""}
	for _, key := range []string{"except", "only"} {
		if items := map[string][]string{"except": e.Except, "only": e.Only}[key]; len(items) > 0 {
			fields, comments = append(fields, key+": ["+list(items)+"]"), append(comments, "")
		}
	}
	scope := len(fields)
	for _, key := range keyOrder {
		var items, sources []string
		for _, s := range e.Settings {
			if s.Key == key {
				items, sources = append(items, s.item()), append(sources, s.Sources...)
			}
		}
		if len(items) > 0 {
			fields, comments = append(fields, key+": "+enclose(key, items)), append(comments, comment(sources))
		}
	}
	// A file that is written is kept short, and a remedy is kept easy to fill in.
	oneLine := "  - {" + strings.Join(fields, ", ") + "}"
	if len(fields) == scope+1 && comments[scope] != "" && len(oneLine) <= lineWidth {
		return []string{oneLine + comments[scope]}
	}
	for i := range fields {
		fields[i] = "    " + fields[i] + comments[i]
	}
	fields[0] = "  - " + strings.TrimLeft(fields[0], " ")
	return fields
}

func (s Setting) item() string {
	switch {
	case s.Name != "":
		return scalar(s.Name) + ": " + scalar(s.Value)
	case s.Key == Environments || s.Key == BackendFiles || s.Key == VarFiles:
		return list(strings.Split(s.Value, "\n")) // the whole list is one setting, since its order matters
	}
	return scalar(s.Value)
}

func list(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = scalar(text)
	}
	return strings.Join(items, ", ")
}

func enclose(key string, items []string) string {
	slices.Sort(items)
	switch joined := strings.Join(items, ", "); key {
	case BackendConfig, Vars:
		return "{" + joined + "}"
	case Workspace, EnvironmentsFile:
		return joined
	default:
		return "[" + joined + "]"
	}
}

// comment lists sources such as Makefile:12 by their files, as in "Makefile:12,14 env.sh:2".
func comment(sources []string) string {
	lines := map[string][]int{}
	for _, source := range sources {
		file, line, _ := strings.Cut(source, ":")
		number, _ := strconv.Atoi(line)
		lines[file] = append(lines[file], number)
	}
	const shownFiles, shownLines = 2, 8
	var parts []string
	for _, file := range slices.Sorted(maps.Keys(lines)) {
		separator, numbers := ":", slices.Compact(slices.Sorted(slices.Values(lines[file])))
		for _, number := range numbers[:min(len(numbers), shownLines)] {
			if number > 0 {
				file, separator = file+separator+strconv.Itoa(number), ","
			}
		}
		parts = append(parts, strings.Join(strings.Fields(file), " "))
	}
	if len(parts) > shownFiles {
		parts = append(parts[:shownFiles], "and more")
	}
	if len(parts) == 0 {
		return ""
	}
	return "  # " + strings.Join(parts, " ")
}

var (
	plain   = regexp.MustCompile(`^[A-Za-z_./][\w./-]*$`)
	keyword = regexp.MustCompile(`^(?i:true|false|null|yes|no|on|off|y|n|\.inf|\.nan|\.\d.*)$`)
)

func scalar(text string) string {
	if plain.MatchString(text) && (!keyword.MatchString(text) || len(text) == 1) {
		return text
	}
	return strconv.Quote(text)
}
