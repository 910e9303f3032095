package layout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/stage"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A settingsFile is a var file or backend file that somebody has to pass to Terraform.
type settingsFile struct {
	*source.Settings
	path    string
	backend bool
	layers  []string // the layers beneath its scope that it is named for
	words   []string // the parts of its path: perhaps an environment, a region, a layer or a subject
}

var (
	settingsName = regexp.MustCompile(`(?i)\.(tfvars(\.json)?|tfbackend|backend|hcl|conf|config|cfg|tfconfig|properties)$`)
	otherHCL     = regexp.MustCompile(`(^|/)(\.[^/]*|[^/]*\.(tftest|tofutest|tfmock|tfquery|pkr|pkrvars|nomad|tm))\.hcl$`)

	backendWords = words("backend backends tfbackend state states tfstate")
	// fillers are the words in a settings file's path that only say what kind of file it is.
	fillers = slices.Concat(backendWords, environmentFolders, words(`terraform tofu tf tfvars var vars variables config
		configs configuration conf settings inputs values params parameters remote partial s3 gcs azurerm http consul pg
		auto main account`))
	// generalWords name a file that applies to every environment.
	generalWords = words("common global globals shared default defaults base all secret secrets")
)

func mayBeSettings(name string) bool {
	return settingsName.MatchString(name) && !otherHCL.MatchString(name)
}

// isSample reports whether a file's name says that it is there to be copied.
func isSample(name string) bool {
	return slices.ContainsFunc(stage.Tokens(name), words("example examples sample template tmpl dist").has)
}

// IsGeneral reports whether a word in a file's name cannot be an environment.
func IsGeneral(word string) bool {
	return generalWords.has(word) || fillers.has(word) || isSample(word)
}

// groupSettings groups the settings files by scope, which is the nearest directory with a root at or beneath it.
func (s *Inventory) groupSettings() {
	s.settings = map[string][]*settingsFile{}
	for _, name := range s.settingsPaths {
		scope := path.Dir(name)
		for scope != "." && !s.above[scope] && !s.holdsNonRootFiles(scope) {
			scope = path.Dir(scope)
		}
		if !s.above[scope] || s.roots[path.Dir(name)] != nil && tfconfig.IsAutoVars(path.Base(name)) {
			continue
		}
		if f := s.readSettings(name, scope); f != nil {
			s.settings[scope] = append(s.settings[scope], f)
		}
	}
}

// holdsNonRootFiles reports whether the files beneath a directory belong to a module, a test or a scaffold.
func (s *Inventory) holdsNonRootFiles(dir string) bool {
	wholly, _ := named(path.Base(dir), slices.Concat(moduleWords, sampleWords, scaffoldWords))
	return wholly || s.isTestDir(dir) || s.code[dir] && s.module(dir).Has(source.Resource, source.Call)
}

// readSettings returns nil for a file that turns out to be something else.
func (s *Inventory) readSettings(name, scope string) *settingsFile {
	if isSample(path.Base(name)) {
		return nil
	}
	relative := tree.Rel(scope, name)
	extension := strings.ToLower(settingsName.FindString(relative))
	isVars := strings.HasPrefix(extension, ".tfvars")
	saysBackend := slices.ContainsFunc(stage.Tokens(strings.ReplaceAll(relative, "/", ".")), backendWords.has)
	f := &settingsFile{Settings: s.loader.Settings(name), path: name}
	most, all := backend.AreSettings(f.Keys)
	switch {
	case extension == ".tfbackend":
		f.backend = true
	case isVars:
		isBlank := len(f.Keys) == 0 && fillers.has(strings.TrimSuffix(path.Base(name), extension))
		namesBucket := all && f.Sets("bucket") && f.Sets("key") && !s.declares(scope, "bucket")
		f.backend = saysBackend && (most || isBlank) || namesBucket
	default:
		f.backend = saysBackend && most || all && f.Fault == nil && extension != ".properties"
	}
	if !isVars && !f.backend {
		return nil
	}
	f.split(relative[:len(relative)-len(extension)])
	return f
}

func (s *Inventory) declares(dir, variable string) bool {
	_, ok := s.module(dir).Variables[variable]
	return ok
}

var accountID = regexp.MustCompile(`^\d{12}$`)

func (f *settingsFile) split(name string) {
	for _, part := range slices.Concat(tree.Segments(path.Dir(name)), strings.Split(path.Base(name), ".")) {
		if part = trimFillers(part); part != "" && !accountID.MatchString(part) && !slices.Contains(f.words, part) {
			f.words = append(f.words, part)
		}
	}
}

// trimFillers turns backend-dev and dev_vars into dev.
func trimFillers(part string) string {
	for {
		tokens := stage.Tokens(part)
		switch last := len(tokens) - 1; {
		case last < 0:
			return ""
		case isFiller(tokens[0]):
			part = part[strings.Index(part, tokens[0])+len(tokens[0]):]
		case isFiller(tokens[last]):
			part = part[:strings.LastIndex(part, tokens[last])]
		default:
			return strings.Trim(part, "-_. ")
		}
	}
}

func isFiller(token string) bool { return fillers.has(token) && stage.Rank(token) == stage.Unranked }

// overlaps reports whether two files mostly set the same keys, as those of two environments do.
func (f *settingsFile) overlaps(other *settingsFile) bool {
	both := 0
	for _, key := range f.Keys {
		if other.Sets(key) {
			both++
		}
	}
	return both > 0 && 2*both >= min(len(f.Keys), len(other.Keys))
}
