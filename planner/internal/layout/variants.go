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

// A seed is a variant that some files, or the code, or terrace.yaml call for.
type seed struct {
	marks         []string
	tokens        tokenSet
	backend, vars bool // which kinds of file call for it
	namesState    bool
	workspace     string
}

// A tokenSet is sorted, so that weu-prod and production/weu are equal.
type tokenSet []string

func tokensOf(marks ...string) (set tokenSet) {
	for _, mark := range marks {
		set = append(set, stage.Tokens(stage.Key(mark))...)
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func (t tokenSet) within(other tokenSet) bool {
	return !slices.ContainsFunc(t, func(token string) bool { return !slices.Contains(other, token) })
}

func (t tokenSet) key() string { return strings.Join(t, "-") }

// Variants lists the ways in which a root is run. If labels are declared, there is one for each.
func (s *Survey) Variants(root *Root, declared []string) []Variant {
	offers, seeds := s.offers(root, s.unset(root)), declaredSeeds(declared)
	if !root.Terragrunt {
		if len(seeds) == 0 {
			seeds = dropBases(seedsOf(seeders(root, offers), root))
		}
		seeds = s.withWorkspaces(root, seeds)
	}
	if len(seeds) == 0 {
		seeds = []*seed{{}}
	}
	exact := map[string]bool{}
	for _, seed := range seeds {
		exact[seed.tokens.key()] = true
	}
	variants := make([]Variant, len(seeds))
	for i, seed := range seeds {
		variants[i] = seed.variant(root.Place, len(declared) > 0)
		variants[i].attach(seed, root, offers, exact)
	}
	return variants
}

func declaredSeeds(labels []string) (seeds []*seed) {
	for _, label := range labels {
		seeds = append(seeds, &seed{marks: []string{label}, tokens: tokensOf(label)})
	}
	return seeds
}

// seeders picks the files that say in which environments a root runs: its own, or failing those, shared ones that it needs.
func seeders(root *Root, offers []*offer) []*offer {
	marked := slices.DeleteFunc(slices.Clone(offers), func(o *offer) bool { return len(o.marks) == 0 })
	if own := slices.DeleteFunc(slices.Clone(marked), func(o *offer) bool { return !o.own }); len(own) > 0 || root.Label != "" {
		return own
	}
	if slices.ContainsFunc(marked, func(o *offer) bool { return o.backend }) {
		return slices.DeleteFunc(marked, func(o *offer) bool { return !o.backend })
	}
	open := hasRemoteBackend(root.Module) && !namesItsState(root.Module) || root.Module.UsesWorkspace
	return slices.DeleteFunc(marked, func(o *offer) bool { return !o.supplies && !open })
}

func seedsOf(offers []*offer, root *Root) (seeds []*seed) {
	byKey := map[string]*seed{}
	for _, o := range offers {
		tokens := o.tokens
		// A file that repeats what the path says adds no variant.
		if root.Label != "" && tokens.within(tokensOf(root.Label, root.Region)) {
			continue
		}
		found := byKey[tokens.key()]
		if found == nil {
			found = &seed{marks: o.marks, tokens: tokens}
			byKey[tokens.key()], seeds = found, append(seeds, found)
		}
		found.backend, found.vars = found.backend || o.backend, found.vars || !o.backend
		found.namesState = found.namesState || o.namesState()
	}
	return seeds
}

// dropBases removes seeds whose files only serve narrower ones, such as prod beside prod.eu and prod.us.
func dropBases(seeds []*seed) []*seed {
	return slices.DeleteFunc(slices.Clone(seeds), func(base *seed) bool {
		return slices.ContainsFunc(seeds, func(other *seed) bool {
			if len(other.tokens) <= len(base.tokens) || !base.tokens.within(other.tokens) {
				return false
			}
			narrower := len(other.marks) > len(base.marks)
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

// variant names a seed. A stage in a file's name wins over the path; any other word only qualifies the path's label.
func (s *seed) variant(place Place, declared bool) Variant {
	v, marks := Variant{Label: place.Label, Workspace: s.workspace}, slices.Clone(s.marks)
	at := slices.IndexFunc(marks, func(mark string) bool { return stage.Rank(mark) != stage.Unranked })
	if at < 0 && (place.Label == "" || declared) {
		at = slices.IndexFunc(marks, func(mark string) bool { return declared || !stage.IsRegion(mark) })
	}
	if at >= 0 {
		v.Label = marks[at]
		marks = slices.Delete(marks, at, at+1)
	}
	if place.Region != "" && !slices.Contains(marks, place.Region) {
		marks = append([]string{place.Region}, marks...)
	}
	word, _ := stage.Find(v.Label)
	for _, candidate := range append(slices.Clip(marks), word.Before, word.After) {
		if v.Region == "" && stage.IsRegion(candidate) {
			v.Region = candidate
		}
	}
	v.Region, v.Qualifier = cmp.Or(place.Region, v.Region), strings.Join(marks, "-")
	return v
}

// attach adds the files that fit a variant: general before specific, shared before own.
func (v *Variant) attach(s *seed, root *Root, offers []*offer, exact map[string]bool) {
	whole := tokensOf(append(slices.Clip(s.marks), v.Label, root.Region)...)
	fitting := slices.DeleteFunc(slices.Clone(offers), func(o *offer) bool {
		tokens := o.tokens
		if len(tokens) == 0 {
			return !o.appliesEverywhere(offers)
		}
		return !slices.Equal(tokens, s.tokens) && (!tokens.within(whole) || exact[tokens.key()])
	})
	slices.SortStableFunc(fitting, func(a, b *offer) int { return cmp.Compare(a.precedence(), b.precedence()) })
	for _, o := range fitting {
		if o.backend {
			v.BackendFiles = append(v.BackendFiles, o.path)
		}
		if !o.backend || o.supplies && !slices.ContainsFunc(fitting, func(other *offer) bool { return !other.backend && covers(other, o, root) }) {
			v.VarFiles = append(v.VarFiles, o.path)
		}
	}
	// A backend file that doubles as a var file only fills gaps.
	slices.SortStableFunc(v.VarFiles, func(a, b string) int {
		return slices.Index(v.BackendFiles, b) - slices.Index(v.BackendFiles, a)
	})
}

// covers reports whether a var file sets every required variable that a backend file could.
func covers(vars, backendFile *offer, root *Root) bool {
	return !slices.ContainsFunc(backendFile.Keys, func(key string) bool {
		variable, declared := root.Module.Variables[key]
		return declared && variable.Default == nil && !vars.Sets(key)
	})
}

func (o *offer) precedence() int {
	precedence := 2 * len(o.marks)
	if o.own {
		precedence += 100
	}
	if !slices.ContainsFunc(o.words, func(word string) bool { return generalWords.has(word) && !strings.HasPrefix(word, "secret") }) {
		precedence++
	}
	return precedence
}

// appliesEverywhere decides about a file that names no environment.
func (o *offer) appliesEverywhere(offers []*offer) bool {
	if !slices.ContainsFunc(o.words, func(word string) bool { return !generalWords.has(word) }) {
		return true
	}
	staged := slices.ContainsFunc(offers, func(other *offer) bool { return len(other.marks) > 0 })
	if o.backend {
		return !staged || !o.namesState()
	}
	return o.supplies || o.own && (!staged || len(o.words) == 1)
}
