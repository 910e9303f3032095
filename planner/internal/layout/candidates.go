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

// A candidate is a settings file that may belong to a root.
type candidate struct {
	*settingsFile
	words    []string // the words of the file's path, without the root's name
	envWords []string // the words that tell environments apart
	tokens   tokenSet // the same, normalised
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
func (s *Inventory) unset(root *Root) map[string]bool {
	required := requiredVariables(root.Module)
	maps.DeleteFunc(required, func(variable string, _ bool) bool { return slices.Contains(root.Given, variable) })
	for _, name := range AutoVarFiles(s.loader.Tree, root.Dir) {
		maps.DeleteFunc(required, func(variable string, _ bool) bool { return s.loader.Settings(name).Sets(variable) })
	}
	return required
}

// candidatesFor lists the files that fit a root, from the most distant to its own.
func (s *Inventory) candidatesFor(root *Root, unset map[string]bool) (candidates []*candidate) {
	names := root.names()
	for _, scope := range slices.Backward(tree.Upwards(root.Dir)) {
		for _, f := range s.settings[scope] {
			isForAnother := func(name string) bool { return !slices.Contains(names, name) }
			if scope != root.Dir && slices.ContainsFunc(f.layers, isForAnother) {
				continue
			}
			c := &candidate{settingsFile: f, words: f.words, own: scope == root.Dir}
			c.supplies = slices.ContainsFunc(f.Keys, func(key string) bool { return unset[key] })
			if c.own && (!f.backend || root.Module.Backend != nil) || !c.own && s.fitsFromOutside(c, root, scope) {
				candidates = append(candidates, c)
			}
		}
	}
	if root.Terragrunt {
		// Terragrunt has its own ways to pass files, so only files that set a missing variable are kept.
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.backend || !c.supplies })
	} else if !slices.ContainsFunc(candidates, func(c *candidate) bool { return c.backend }) {
		candidates = append(s.fromSibling(root, unset), candidates...)
	}
	markEnvironments(candidates)
	return candidates
}

// names lists what a file may call the root: its directory, or its layer.
func (r *Root) names() []string {
	distinctive := Distinctive(r.Layer)
	if len(distinctive) == 0 {
		return nil
	}
	return []string{
		nameKey(distinctive[len(distinctive)-1]), nameKey(strings.Join(distinctive[max(len(distinctive)-2, 0):], "-")),
	}
}

// withoutNames splits a file's words into the names of layers, and the rest.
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

// fitsFromOutside guesses whether a file outside the root is meant for it, as a wrapper script would pass it.
func (s *Inventory) fitsFromOutside(c *candidate, root *Root, scope string) bool {
	var own []string
	names := root.names()
	c.words, own = withoutNames(c.words, func(name string) bool { return slices.Contains(names, name) })
	c.own = len(own) > 0
	ofAnotherRoot := s.roots[scope] != nil && !c.own
	if c.backend {
		return completes(c.settingsFile, root.Module) &&
			(!ofAnotherRoot || !c.Sets(backend.KeySetting(root.Module.Backend.Type)))
	}
	declared := len(slices.DeleteFunc(slices.Clone(c.Keys), func(key string) bool { return !s.declares(root.Dir, key) }))
	switch {
	case c.own:
		return declared > 0 || len(c.Keys) == 0
	case c.supplies:
		return true
	case c.Encrypted:
		return !ofAnotherRoot && len(requiredVariables(root.Module)) > 0
	case ofAnotherRoot || len(c.words) == 0 && tfconfig.IsAutoVars(path.Base(c.path)):
		return false
	}
	return declared > 0 && 2*declared >= len(c.Keys) && !slices.ContainsFunc(c.words, func(word string) bool {
		return !generalWords.has(word) && !isPlace(word) && len(c.words) > 1
	})
}

func isPlace(word string) bool { return stage.Rank(word) != stage.Unranked || stage.IsRegion(word) }

// completes reports whether a backend file supplies what a backend block lacks, without overriding the state's key.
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

// fromSibling finds the backend files that one root keeps for all its siblings, each of which has its own key.
func (s *Inventory) fromSibling(root *Root, unset map[string]bool) (candidates []*candidate) {
	if !hasRemoteBackend(root.Module) || literalBackend(root.Module)[backend.KeySetting(root.Module.Backend.Type)] == "" {
		return nil
	}
	siblings := s.withBackendFiles[path.Dir(root.Dir)]
	if len(siblings) != 1 || len(s.settings[path.Dir(root.Dir)]) == 0 {
		return nil
	}
	for _, f := range s.settings[siblings[0]] {
		if f.backend && completes(f, root.Module) {
			supplies := slices.ContainsFunc(f.Keys, func(key string) bool { return unset[key] })
			candidates = append(candidates, &candidate{settingsFile: f, words: f.words, supplies: supplies})
		}
	}
	return candidates
}

// index notes which roots have backend files, and which layers each settings file is named for.
func (s *Inventory) index(roots []*Root) {
	layerNames := map[string]bool{} // "directory/name", for each layer beneath the directory
	s.withBackendFiles, s.peersWithBackendFiles = map[string][]string{}, map[string]bool{}
	for _, root := range roots {
		for _, scope := range tree.Upwards(root.Dir)[1:] {
			for _, name := range root.names() {
				layerNames[scope+"/"+name] = !isPlace(name) && !generalWords.has(name)
			}
		}
		if slices.ContainsFunc(s.settings[root.Dir], func(f *settingsFile) bool { return f.backend }) {
			s.withBackendFiles[path.Dir(root.Dir)] = append(s.withBackendFiles[path.Dir(root.Dir)], root.Dir)
			s.peersWithBackendFiles[peerPattern(root.Dir)] = true
		}
	}
	for scope, files := range s.settings {
		for _, f := range files {
			_, f.layers = withoutNames(f.words, func(name string) bool { return layerNames[scope+"/"+name] })
		}
	}
}

// peerPattern is the same for apps/a/database and apps/b/database.
func peerPattern(dir string) string { return path.Dir(path.Dir(dir)) + "/*/" + path.Base(dir) }

// PeersHaveBackendFiles reports whether roots like this one keep backend files of their own.
func (s *Inventory) PeersHaveBackendFiles(root *Root) bool {
	return len(s.withBackendFiles[path.Dir(root.Dir)]) > 0 || s.peersWithBackendFiles[peerPattern(root.Dir)]
}

// markEnvironments finds the words that tell environments apart: stages, regions, and those in which two similar files
// differ.
func markEnvironments(candidates []*candidate) {
	envWords := map[string]bool{}
	for _, c := range candidates {
		for i, word := range c.words {
			if key := stage.Key(word); !envWords[key] {
				envWords[key] = isPlace(word) || c.differsAt(i, candidates)
			}
		}
	}
	for _, c := range candidates {
		c.envWords = slices.DeleteFunc(slices.Clone(c.words), func(word string) bool { return !envWords[stage.Key(word)] })
		c.tokens = tokensOf(c.envWords...)
	}
}

// namesState reports whether a backend file sets more than the store that states are kept in.
func (c *candidate) namesState() bool {
	stateKeys := []string{"key", "prefix", "address", "path", "secret_suffix", "schema_name", "workspaces.name"}
	return c.backend && slices.ContainsFunc(stateKeys, c.Sets)
}

var groupFolders = append(words("projects clusters customers clients tenants sites instances"), environmentFolders...)

func (c *candidate) differsAt(i int, candidates []*candidate) bool {
	if generalWords.has(c.words[i]) {
		// A backend file with a general name, such as shared, is an environment only if it names a state.
		return c.namesState()
	}
	// Even a lone file is an environment in a folder such as customers.
	inGroupFolder := i == len(c.words)-1 && c.own && groupFolders.has(path.Base(path.Dir(c.path)))
	if inGroupFolder && !slices.ContainsFunc(c.words, isPlace) {
		return true
	}
	if !c.own && !c.backend && slices.ContainsFunc(c.words, isPlace) {
		return false
	}
	return slices.ContainsFunc(candidates, func(other *candidate) bool {
		return other.backend == c.backend && len(other.words) > i && slices.Equal(other.words[:i], c.words[:i]) &&
			other.words[i] != c.words[i] && !generalWords.has(other.words[i]) && (c.backend || c.overlaps(other.settingsFile))
	})
}
