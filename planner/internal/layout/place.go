package layout

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/stage"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Place is what a root's path says about it.
type Place struct {
	Label      string
	Region     string
	Production bool     // its path names no stage, but a sibling is its staging copy
	Layer      []string // the path without its environment and region
}

var (
	environmentFolders = words("env envs environment environments stage stages workspaces accounts")
	// plainFolders say nothing about what they hold.
	plainFolders = append(words(`terraform tf tofu opentofu terragrunt infra infrastructure iac src resources layers
		stacks stack live deploy deployment deployments components projects roots regions namespaces _global
		.terragrunt-stack`),
		environmentFolders...)
)

// Distinctive drops the parts of a layer's path that say nothing about it.
func Distinctive(layer []string) []string {
	return slices.DeleteFunc(slices.Clone(layer), plainFolders.has)
}

// A siblingGroup counts the directories of one parent that have roots beneath them.
type siblingGroup struct {
	size     int
	staged   int                 // how many have an unambiguous stage in their name
	whole    int                 // how many are a stage and nothing else
	regions  int                 // how many are regions
	variants map[string][]string // stages, by the rest of the name
	beneath  map[string]bool     // the paths of roots beneath the staged ones
}

func restOf(word stage.Word) string { return word.Before + "|" + word.After }

type placer struct {
	*Inventory
	groups  map[string]*siblingGroup
	mirrors map[string]bool // directories that hold the same layers as a sibling named for a stage
}

func (s *Inventory) place(roots []*Root) {
	p := placer{s, map[string]*siblingGroup{}, map[string]bool{}}
	for dir := range s.above {
		if dir != "." {
			p.count(dir)
		}
	}
	eachAncestor(roots, func(dir, rest string) {
		if word, ok := stage.Find(path.Base(dir)); ok && word.Unambiguous && len(Distinctive(tree.Segments(rest))) > 0 {
			p.groups[path.Dir(dir)].beneath[rest] = true
		}
	})
	eachAncestor(roots, func(dir, rest string) {
		p.mirrors[dir] = p.mirrors[dir] || p.groups[path.Dir(dir)].beneath[rest]
	})
	for _, root := range roots {
		root.Place = p.placeOf(root.Dir)
	}
}

// eachAncestor visits every directory on the way to every root, with the rest of the way.
func eachAncestor(roots []*Root, visit func(dir, rest string)) {
	for _, root := range roots {
		for dir := root.Dir; dir != "."; dir = path.Dir(dir) {
			visit(dir, tree.Rel(dir, root.Dir))
		}
	}
}

func (p placer) count(dir string) {
	f := p.groups[path.Dir(dir)]
	if f == nil {
		f = &siblingGroup{variants: map[string][]string{}, beneath: map[string]bool{}}
		p.groups[path.Dir(dir)] = f
	}
	f.size++
	if stage.IsRegion(path.Base(dir)) {
		f.regions++
	}
	if word, ok := stage.Find(path.Base(dir)); ok {
		f.variants[restOf(word)] = append(f.variants[restOf(word)], word.Text)
		if word.Unambiguous {
			f.staged++
		}
		if word.Whole() {
			f.whole++
		}
	}
}

func (p placer) placeOf(dir string) Place {
	segments := tree.Segments(dir)
	place := Place{Layer: slices.Clone(segments)}
	at := p.findStage(segments, &place)
	if at < 0 {
		place.Production = p.isUnsuffixedProduction(dir)
		at = p.findOtherEnvironment(segments, &place)
	}
	for i, segment := range segments {
		group := p.groups[path.Join(".", path.Join(segments[:i]...))]
		namesRegion := stage.IsRegion(segment) && (segment != "ca" || group.regions > 1)
		isRegion := namesRegion || segment == "global" && group.regions > 0
		if isRegion && i != at && place.Region == "" {
			place.Region, place.Layer[i] = segment, ""
		}
		if word, ok := stage.Find(segment); ok && word.Unambiguous && word.Whole() {
			place.Layer[i] = "" // an account above the environment, as in non-prod/qa
		}
	}
	place.Layer = slices.DeleteFunc(place.Layer, func(segment string) bool {
		return segment == "" || segment == tree.StackDir
	})
	return place
}

// findStage looks for the stage nearest to the root, and returns the segment that holds it.
func (p placer) findStage(segments []string, place *Place) int {
	for i, segment := range slices.Backward(segments) {
		word, ok := stage.Find(segment)
		if !ok || !p.isEnvironment(path.Join(segments[:i+1]...), word) {
			continue
		}
		place.Label, place.Layer[i] = segment, ""
		// In the layer's own directory only the stage is the label. Above it, the whole directory name is.
		below := slices.DeleteFunc(Distinctive(segments[i+1:]), stage.IsRegion)
		rest := strings.Trim(word.Before+"-"+word.After, "-")
		switch {
		case word.Whole() || len(below) > 0:
		case stage.IsRegion(rest):
		case word.Before != "" && (stage.IsRegion(word.After) || word.After == "" || isNumber(word.After)):
			place.Label, place.Layer[i] = strings.TrimLeft(segment[len(word.Before):], "-_. "), word.Before
		default:
			place.Label, place.Layer[i] = word.Text, rest
		}
		return i
	}
	return -1
}

func isUnambiguousStage(name string) bool {
	word, ok := stage.Find(name)
	return ok && word.Unambiguous
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// isEnvironment judges a stage word by the directory's siblings: load-test and dev-tools are layers.
func (p placer) isEnvironment(dir string, word stage.Word) bool {
	f := p.groups[path.Dir(dir)]
	ends := word.After == "" || stage.IsRegion(word.After) || isNumber(word.After)
	inFolder := environmentFolders.has(path.Base(path.Dir(dir))) && p.roots[path.Dir(dir)] == nil
	switch {
	case len(f.variants[restOf(word)]) > 1 && (ends || slices.ContainsFunc(f.variants[restOf(word)], isUnambiguousStage)):
		return true
	case word.Unambiguous:
		return ends || word.Production() || inFolder && f.staged*2 > f.size
	case word.Whole():
		return f.whole > 1 || inFolder || !word.Production() && words("test stage").has(word.Text) && !p.isTestDir(dir)
	}
	return ends && f.staged*3 > f.size
}

// findOtherEnvironment looks for an environment that is no stage, such as shared or a customer.
func (p placer) findOtherEnvironment(segments []string, place *Place) int {
	for i, segment := range slices.Backward(segments) {
		dir := path.Join(segments[:i+1]...)
		f, parent := p.groups[path.Dir(dir)], path.Dir(dir)
		inFolder := environmentFolders.has(path.Base(parent)) && p.roots[parent] == nil
		amongStages := inFolder && (f.whole > 0 || f.staged*2 >= f.size && dir != path.Join(segments...))
		isShared := (f.whole > 0 || inFolder) && sharedFolders.has(segment)
		if p.mirrors[dir] || amongStages || isShared {
			place.Label, place.Layer[i] = segment, ""
			return i
		}
	}
	return -1
}

var sharedFolders = words("shared common global management mgmt")

// isUnsuffixedProduction reports whether a directory is production because a sibling is its copy, as acme-staging is of
// acme.
func (p placer) isUnsuffixedProduction(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		copies := p.groups[path.Dir(dir)].variants[path.Base(dir)+"|"]
		if slices.ContainsFunc(copies, isUnambiguousStage) {
			return !slices.ContainsFunc(copies, func(name string) bool { return stage.Rank(name) == stage.Rank("prod") })
		}
	}
	return false
}

// HoldsEnvironments reports whether a directory's name says that environments lie within it.
func HoldsEnvironments(name string) bool { return environmentFolders.has(name) }
