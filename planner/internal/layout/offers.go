package layout

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/stage"
	"github.com/terrace/terrace/planner/internal/tree"
)

// An offer is a settings file that may belong to a root.
type offer struct {
	*settingsFile
	words    []string // the file's, less the root's name
	marks    []string // those of the words that tell environments apart
	tokens   tokenSet // of the marks
	own      bool     // it lies within the root, or is named for it
	supplies bool     // it sets a variable that the root requires
}

// AutoVarFiles lists the var files that Terraform loads by itself, in its order.
func AutoVarFiles(t *tree.Tree, dir string) []string {
	var first, rest []string
	for _, entry := range t.Entries(dir) {
		switch name := tree.Join(dir, entry.Name); {
		case entry.Kind == tree.Dir || !tfconfig.IsAutoVars(entry.Name):
		case strings.Contains(entry.Name, ".auto."):
			rest = append(rest, name)
		default:
			first = append(first, name)
		}
	}
	return append(first, rest...)
}

// unset lists the variables that a root requires and does not load by itself.
func (s *Survey) unset(root *Root) map[string]bool {
	required := requiredVariables(root.Module)
	maps.DeleteFunc(required, func(variable string, _ bool) bool { return slices.Contains(root.Given, variable) })
	for _, name := range AutoVarFiles(s.loader.Tree, root.Dir) {
		maps.DeleteFunc(required, func(variable string, _ bool) bool { return s.loader.Settings(name).Sets(variable) })
	}
	return required
}

// offers lists the files that fit a root, from the farthest to its own.
func (s *Survey) offers(root *Root, unset map[string]bool) (offers []*offer) {
	names := root.names()
	for _, home := range slices.Backward(tree.Upwards(root.Dir)) {
		for _, f := range s.settings[home] {
			if home != root.Dir && slices.ContainsFunc(f.layers, func(name string) bool { return !slices.Contains(names, name) }) {
				continue
			}
			o := &offer{settingsFile: f, words: f.words, own: home == root.Dir}
			o.supplies = slices.ContainsFunc(f.Keys, func(key string) bool { return unset[key] })
			if o.own && (!f.backend || root.Module.Backend != nil) || !o.own && s.fitsFromOutside(o, root, home) {
				offers = append(offers, o)
			}
		}
	}
	if root.Terragrunt {
		// Terragrunt has its own ways to pass files, so only what is still lacking can come from a wrapper.
		offers = slices.DeleteFunc(offers, func(o *offer) bool { return o.backend || !o.supplies })
	} else if !slices.ContainsFunc(offers, func(o *offer) bool { return o.backend }) {
		offers = append(s.borrowed(root, unset), offers...)
	}
	markEnvironments(offers)
	return offers
}

// names lists what a file may call the root: its directory, or its layer.
func (r *Root) names() []string {
	telling := Telling(r.Layer)
	if len(telling) == 0 {
		return nil
	}
	return []string{nameKey(telling[len(telling)-1]), nameKey(strings.Join(telling[max(len(telling)-2, 0):], "-"))}
}

// withoutNames parts a file's words into the names of layers, and the rest.
func withoutNames(all []string, isName func(key string) bool) (rest, names []string) {
	for _, word := range all {
		staged, ok := stage.Find(word)
		switch key, unstaged := nameKey(word), nameKey(staged.Before+staged.After); {
		case isName(key):
			names = append(names, key)
		case ok && unstaged != "" && isName(unstaged):
			rest, names = append(rest, staged.Text), append(names, unstaged)
		default:
			rest = append(rest, word)
		}
	}
	return rest, names
}

func nameKey(name string) string {
	return strings.ToLower(strings.ReplaceAll(trimFillers(name), "_", "-"))
}

// fitsFromOutside weighs a file that lies outside the root. Only a wrapper script knows for sure.
func (s *Survey) fitsFromOutside(o *offer, root *Root, home string) bool {
	var own []string
	names := root.names()
	o.words, own = withoutNames(o.words, func(name string) bool { return slices.Contains(names, name) })
	o.own = len(own) > 0
	ofAnotherRoot := s.roots[home] != nil && !o.own
	if o.backend {
		return completes(o.settingsFile, root.Module) && (!ofAnotherRoot || !o.Sets(backend.KeySetting(root.Module.Backend.Type)))
	}
	declared := len(slices.DeleteFunc(slices.Clone(o.Keys), func(key string) bool { return !s.declares(root.Dir, key) }))
	switch {
	case o.own:
		return declared > 0 || len(o.Keys) == 0
	case o.supplies:
		return true
	case o.Encrypted:
		return !ofAnotherRoot && len(requiredVariables(root.Module)) > 0
	case ofAnotherRoot || len(o.words) == 0 && tfconfig.IsAutoVars(path.Base(o.path)):
		return false
	}
	return declared > 0 && 2*declared >= len(o.Keys) && !slices.ContainsFunc(o.words, func(word string) bool {
		return !generalWords.has(word) && !isPlace(word) && len(o.words) > 1
	})
}

func isPlace(word string) bool { return stage.Rank(word) != stage.Unranked || stage.IsRegion(word) }

// completes reports whether a backend file supplies what a backend block lacks, and overrides nothing that names the state.
func completes(f *settingsFile, m *source.Module) bool {
	if !hasRemoteBackend(m) || namesItsState(m) {
		return false
	}
	given, helps := literalBackend(m), false
	for _, key := range f.Keys {
		if backend.Locates(m.Backend.Type, key) {
			if given[key] != "" && key == backend.KeySetting(m.Backend.Type) {
				return false
			}
			helps = true
		}
	}
	return helps
}

// borrowed finds the backend files that one root keeps for all its siblings, each of which has its own key.
func (s *Survey) borrowed(root *Root, unset map[string]bool) (offers []*offer) {
	if !hasRemoteBackend(root.Module) || literalBackend(root.Module)[backend.KeySetting(root.Module.Backend.Type)] == "" {
		return nil
	}
	lenders := s.lenders[path.Dir(root.Dir)]
	if len(lenders) != 1 || len(s.settings[path.Dir(root.Dir)]) == 0 {
		return nil
	}
	for _, f := range s.settings[lenders[0]] {
		if f.backend && completes(f, root.Module) {
			offers = append(offers, &offer{settingsFile: f, words: f.words, supplies: slices.ContainsFunc(f.Keys, func(key string) bool { return unset[key] })})
		}
	}
	return offers
}

// index notes what offers and Dormant ask about other roots.
func (s *Survey) index(roots []*Root) {
	layerNames := map[string]bool{} // "directory/name", for each layer beneath the directory
	s.lenders, s.deployed = map[string][]string{}, map[string]bool{}
	for _, root := range roots {
		for _, home := range tree.Upwards(root.Dir)[1:] {
			for _, name := range root.names() {
				layerNames[home+"/"+name] = !isPlace(name) && !generalWords.has(name)
			}
		}
		if slices.ContainsFunc(s.settings[root.Dir], func(f *settingsFile) bool { return f.backend }) {
			s.lenders[path.Dir(root.Dir)] = append(s.lenders[path.Dir(root.Dir)], root.Dir)
			s.deployed[cousins(root.Dir)] = true
		}
	}
	for home, files := range s.settings {
		for _, f := range files {
			_, f.layers = withoutNames(f.words, func(name string) bool { return layerNames[home+"/"+name] })
		}
	}
}

// cousins is the same for apps/a/database and apps/b/database.
func cousins(dir string) string { return path.Dir(path.Dir(dir)) + "/*/" + path.Base(dir) }

// PeersHaveBackendFiles reports whether roots like this one keep backend files of their own.
func (s *Survey) PeersHaveBackendFiles(root *Root) bool {
	return len(s.lenders[path.Dir(root.Dir)]) > 0 || s.deployed[cousins(root.Dir)]
}

// markEnvironments finds the words that tell environments apart: stages, regions, and any that two like files differ in.
func markEnvironments(offers []*offer) {
	marks := map[string]bool{}
	for _, o := range offers {
		for i, word := range o.words {
			if key := stage.Key(word); !marks[key] {
				marks[key] = isPlace(word) || o.differsAt(i, offers)
			}
		}
	}
	for _, o := range offers {
		o.marks = slices.DeleteFunc(slices.Clone(o.words), func(word string) bool { return !marks[stage.Key(word)] })
		o.tokens = tokensOf(o.marks...)
	}
}

// namesState reports whether a backend file sets more than the store that states are kept in.
func (o *offer) namesState() bool {
	return o.backend && slices.ContainsFunc([]string{"key", "prefix", "address", "path", "secret_suffix", "schema_name", "workspaces.name"}, o.Sets)
}

var groupFolders = append(words("projects clusters customers clients tenants sites instances"), environmentFolders...)

func (o *offer) differsAt(i int, offers []*offer) bool {
	if generalWords.has(o.words[i]) {
		// A backend file called shared is a state of its own if it names one.
		return o.namesState()
	}
	// Even a lone file is an environment in a folder such as customers.
	if i == len(o.words)-1 && o.own && groupFolders.has(path.Base(path.Dir(o.path))) && !slices.ContainsFunc(o.words, isPlace) {
		return true
	}
	if !o.own && !o.backend && slices.ContainsFunc(o.words, isPlace) {
		return false
	}
	return slices.ContainsFunc(offers, func(other *offer) bool {
		return other.backend == o.backend && len(other.words) > i && slices.Equal(other.words[:i], o.words[:i]) &&
			other.words[i] != o.words[i] && !generalWords.has(other.words[i]) && (o.backend || o.overlaps(other.settingsFile))
	})
}
