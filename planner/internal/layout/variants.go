package layout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/stage"
)

// A Variant is one way in which a root is run.
type Variant struct {
	Label        string
	Region       string
	Qualifier    string // tells apart the variants with one label; it includes the region
	Workspace    string
	BackendFiles []string
	VarFiles     []string
}

// A variantKey is an environment that some files, the code or terrace.yaml call for, before its files are chosen.
type variantKey struct {
	envWords      []string
	tokens        tokenSet
	backend, vars bool // which kinds of file call for it
	namesState    bool
	workspace     string
}

// A tokenSet is sorted, so that weu-prod and production/weu are equal.
type tokenSet []string

func tokensOf(envWords ...string) (set tokenSet) {
	for _, word := range envWords {
		set = append(set, stage.Tokens(stage.Key(word))...)
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func (t tokenSet) within(other tokenSet) bool {
	return !slices.ContainsFunc(t, func(token string) bool { return !slices.Contains(other, token) })
}

func (t tokenSet) key() string { return strings.Join(t, "-") }

// Variants lists the ways in which a root is run. If labels are declared, there is one for each.
func (s *Inventory) Variants(root *Root, declared []string) []Variant {
	candidates, keys := s.candidatesFor(root, s.unset(root)), declaredKeys(declared)
	if !root.Terragrunt {
		if len(keys) == 0 {
			keys = dropBases(keysOf(definingFiles(root, candidates), root))
		}
		keys = s.withWorkspaces(root, keys)
	}
	if len(keys) == 0 {
		keys = []*variantKey{{}}
	}
	exact := map[string]bool{}
	for _, key := range keys {
		exact[key.tokens.key()] = true
	}
	variants := make([]Variant, len(keys))
	for i, key := range keys {
		variants[i] = key.variant(root.Place, len(declared) > 0)
		variants[i].attach(key, root, candidates, exact)
	}
	return variants
}

func declaredKeys(labels []string) (keys []*variantKey) {
	for _, label := range labels {
		keys = append(keys, &variantKey{envWords: []string{label}, tokens: tokensOf(label)})
	}
	return keys
}

// definingFiles picks the files that say in which environments a root runs: its own, or else shared ones that it needs.
func definingFiles(root *Root, candidates []*candidate) []*candidate {
	marked := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return len(c.envWords) == 0 })
	own := slices.DeleteFunc(slices.Clone(marked), func(c *candidate) bool { return !c.own })
	if len(own) > 0 || root.Label != "" {
		return own
	}
	if slices.ContainsFunc(marked, func(c *candidate) bool { return c.backend }) {
		return slices.DeleteFunc(marked, func(c *candidate) bool { return !c.backend })
	}
	open := hasRemoteBackend(root.Module) && !namesItsState(root.Module) || root.Module.UsesWorkspace
	return slices.DeleteFunc(marked, func(c *candidate) bool { return !c.supplies && !open })
}

func keysOf(candidates []*candidate, root *Root) (keys []*variantKey) {
	byKey := map[string]*variantKey{}
	for _, c := range candidates {
		tokens := c.tokens
		// A file that repeats what the path says adds no variant.
		if root.Label != "" && tokens.within(tokensOf(root.Label, root.Region)) {
			continue
		}
		found := byKey[tokens.key()]
		if found == nil {
			found = &variantKey{envWords: c.envWords, tokens: tokens}
			byKey[tokens.key()], keys = found, append(keys, found)
		}
		found.backend, found.vars = found.backend || c.backend, found.vars || !c.backend
		found.namesState = found.namesState || c.namesState()
	}
	return keys
}

// dropBases removes keys whose files only serve narrower ones, such as prod beside prod.eu and prod.us.
func dropBases(keys []*variantKey) []*variantKey {
	return slices.DeleteFunc(slices.Clone(keys), func(base *variantKey) bool {
		return slices.ContainsFunc(keys, func(other *variantKey) bool {
			if len(other.tokens) <= len(base.tokens) || !base.tokens.within(other.tokens) {
				return false
			}
			narrower := len(other.envWords) > len(base.envWords)
			switch {
			case !base.backend:
				return narrower || other.backend
			case other.backend:
				return narrower && !base.namesState
			}
			return narrower || !base.vars
		})
	})
}

// variant gives a key its label and region.
// A stage in a file's name wins over the path's; any other word only qualifies it.
func (k *variantKey) variant(place Place, declared bool) Variant {
	v, envWords := Variant{Label: place.Label, Workspace: k.workspace}, slices.Clone(k.envWords)
	at := slices.IndexFunc(envWords, func(word string) bool { return stage.Rank(word) != stage.Unranked })
	if at < 0 && (place.Label == "" || declared) {
		at = slices.IndexFunc(envWords, func(word string) bool { return declared || !stage.IsRegion(word) })
	}
	if at >= 0 {
		v.Label = envWords[at]
		envWords = slices.Delete(envWords, at, at+1)
	}
	if place.Region != "" && !slices.Contains(envWords, place.Region) {
		envWords = append([]string{place.Region}, envWords...)
	}
	word, _ := stage.Find(v.Label)
	for _, name := range append(slices.Clip(envWords), word.Before, word.After) {
		if v.Region == "" && stage.IsRegion(name) {
			v.Region = name
		}
	}
	v.Region, v.Qualifier = cmp.Or(place.Region, v.Region), strings.Join(envWords, "-")
	return v
}

// attach adds the files that fit a variant: general before specific, shared before own.
func (v *Variant) attach(k *variantKey, root *Root, candidates []*candidate, exact map[string]bool) {
	whole := tokensOf(append(slices.Clip(k.envWords), v.Label, root.Region)...)
	fitting := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool {
		tokens := c.tokens
		if len(tokens) == 0 {
			return !c.appliesEverywhere(candidates)
		}
		return !slices.Equal(tokens, k.tokens) && (!tokens.within(whole) || exact[tokens.key()])
	})
	slices.SortStableFunc(fitting, func(a, b *candidate) int { return cmp.Compare(a.precedence(), b.precedence()) })
	for _, c := range fitting {
		if c.backend {
			v.BackendFiles = append(v.BackendFiles, c.path)
		}
		replacesIt := func(other *candidate) bool { return !other.backend && covers(other, c, root) }
		if !c.backend || c.supplies && !slices.ContainsFunc(fitting, replacesIt) {
			v.VarFiles = append(v.VarFiles, c.path)
		}
	}
	// A backend file that doubles as a var file only fills gaps.
	slices.SortStableFunc(v.VarFiles, func(a, b string) int {
		return slices.Index(v.BackendFiles, b) - slices.Index(v.BackendFiles, a)
	})
}

// covers reports whether a var file sets every required variable that a backend file could.
func covers(vars, backendFile *candidate, root *Root) bool {
	return !slices.ContainsFunc(backendFile.Keys, func(key string) bool {
		variable, declared := root.Module.Variables[key]
		return declared && variable.Default == nil && !vars.Sets(key)
	})
}

func (c *candidate) precedence() int {
	precedence := 2 * len(c.envWords)
	if c.own {
		precedence += 100
	}
	isGeneral := func(word string) bool { return generalWords.has(word) && !strings.HasPrefix(word, "secret") }
	if !slices.ContainsFunc(c.words, isGeneral) {
		precedence++
	}
	return precedence
}

// appliesEverywhere reports whether a file that names no environment belongs to all of them.
func (c *candidate) appliesEverywhere(candidates []*candidate) bool {
	if !slices.ContainsFunc(c.words, func(word string) bool { return !generalWords.has(word) }) {
		return true
	}
	staged := slices.ContainsFunc(candidates, func(other *candidate) bool { return len(other.envWords) > 0 })
	if c.backend {
		return !staged || !c.namesState()
	}
	return c.supplies || c.own && (!staged || len(c.words) == 1)
}
