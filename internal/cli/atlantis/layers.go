package atlantis

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner"
)

// describe writes the layers entries for whatever the projects set and discovery does not find.
func (im *importer) describe(projects []*project) error {
	bare, err := planner.Discover(im.Tree, config.Config{}, nil)
	if err != nil {
		return err
	}
	found, byDir := map[string][]planner.Unit{}, map[string][]*project{}
	for _, unit := range bare.Units {
		found[unit.Dir] = append(found[unit.Dir], unit)
	}
	for _, p := range projects {
		byDir[p.Dir] = append(byDir[p.Dir], p)
	}
	for dir, siblings := range byDir {
		label(siblings, found[dir])
	}
	im.liftToolchain(projects)
	for _, p := range projects {
		im.carryTriggers(p, bare, found[p.Dir])
		im.carryOrder(p, projects, byDir)
	}
	var entries []config.Layer
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		entries = append(entries, entriesFor(byDir[dir], found[dir])...)
	}
	im.cfg.Layers = append(im.cfg.Layers, joinDirs(entries, found)...)
	return nil
}

func (p *project) fromRoot(files []string) (joined []string) {
	for _, file := range files {
		joined = append(joined, path.Join(p.Dir, file))
	}
	return joined
}

func (p *project) hasFilesOf(unit planner.Unit) bool {
	return slices.Equal(p.fromRoot(p.layer.VarFiles), unit.VarFiles) &&
		slices.Equal(p.fromRoot(p.layer.BackendFiles), unit.BackendFiles)
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// label names the environment of each project in one directory. It prefers the name that discovery has for it.
func label(projects []*project, found []planner.Unit) {
	taken := map[string]bool{}
	for i, p := range projects {
		files := p.fromRoot(slices.Concat(p.layer.BackendFiles, p.layer.VarFiles))
		uses := slices.DeleteFunc(slices.Clone(found), func(unit planner.Unit) bool {
			return !slices.ContainsFunc(files, func(file string) bool { return isOnlyOf(unit, file, found) })
		})
		var options []string
		if len(uses) == 1 {
			options = append(options, uses[0].Label)
		}
		if p.Workspace != defaultWorkspace {
			options = append(options, p.Workspace)
		}
		if len(projects) == 1 && len(found) == 1 {
			options = append(options, cmp.Or(found[0].Label, planner.Shared))
		}
		if len(projects) > 1 {
			options = append(options, strings.Trim(notInLabel.ReplaceAllString(p.Name, "-"), "-_."))
		}
		options = append(options, planner.Shared, fmt.Sprint("project-", i+1))
		isFree := func(name string) bool { return config.IsEnvironmentName(name) && !taken[name] }
		p.label = options[slices.IndexFunc(options, isFree)]
		taken[p.label] = true
	}
}

// isOnlyOf reports whether a file is a unit's and no other's.
func isOnlyOf(unit planner.Unit, file string, all []planner.Unit) bool {
	return !slices.ContainsFunc(all, func(other planner.Unit) bool {
		return slices.Contains(slices.Concat(other.BackendFiles, other.VarFiles), file) != (other.ID == unit.ID)
	})
}

// liftToolchain moves the tool settings to the top level if all projects have the same.
func (im *importer) liftToolchain(projects []*project) {
	differs := func(p *project) bool { return p.layer.Toolchain != projects[0].layer.Toolchain }
	if len(projects) > 1 && !slices.ContainsFunc(projects, differs) {
		im.cfg.Toolchain = projects[0].layer.Toolchain
		for _, p := range projects {
			p.layer.Toolchain = config.Toolchain{}
		}
	}
}

// traced matches the kinds of file whose readers discovery finds by itself.
var traced = regexp.MustCompile(`\.(tf|tofu|tfvars|hcl)(\.json)?$|\.tfbackend$|(^|/)atlantis\.ya?ml$`)

// carryTriggers keeps the when_modified patterns that reach files which the code does not show it reads.
func (im *importer) carryTriggers(p *project, bare *planner.Repo, found []planner.Unit) {
	read := map[string]bool{}
	for _, unit := range found {
		for _, file := range bare.Inputs(unit.ID) {
			read[file] = true
		}
	}
	isUntraced := func(file string) bool { return !read[file] && !traced.MatchString(file) }
	matching := func(pattern string) []string {
		rooted := path.Join(glob.Quote(p.Dir), strings.TrimPrefix(pattern, "!"))
		files, _ := doublestar.Glob(im.Tree, rooted, doublestar.WithFilesOnly())
		within, _ := doublestar.Glob(im.Tree, rooted+"/**", doublestar.WithFilesOnly())
		return slices.DeleteFunc(append(files, within...), func(file string) bool { return strings.HasPrefix(file, ".git/") })
	}
	for i, pattern := range p.Autoplan.WhenModified {
		files := matching(pattern)
		glob, negated := strings.CutPrefix(pattern, "!")
		glob = strings.TrimLeft(glob, "/")
		isWanted := func(file string) bool {
			return read[file] || slices.ContainsFunc(p.Autoplan.WhenModified[i+1:], func(later string) bool {
				return !strings.HasPrefix(later, "!") && slices.Contains(matching(later), file)
			})
		}
		switch {
		case !fs.ValidPath(path.Join(p.Dir, glob)):
		case negated && slices.ContainsFunc(files, isWanted):
			im.note(p.place, "`%s` is not carried over: it would hide changes to files that the layer reads", pattern)
		case negated && len(p.layer.Inputs) > 0:
			p.layer.IgnoreInputs = append(p.layer.IgnoreInputs, glob)
		case negated, traced.MatchString(strings.TrimRight(glob, "*")):
		case len(files) == 0 || slices.ContainsFunc(files, isUntraced):
			p.layer.Inputs = append(p.layer.Inputs, glob)
		}
	}
}

// carryOrder makes a project depend on those it names, and on the order group before its own.
func (im *importer) carryOrder(p *project, projects []*project, byDir map[string][]*project) {
	previous := p.Group
	for _, other := range projects {
		if other.Group < p.Group && (previous == p.Group || other.Group > previous) {
			previous = other.Group
		}
	}
	for _, other := range projects {
		if slices.Contains(p.DependsOn, other.Name) || other.Group == previous && previous != p.Group {
			upstream := "/" + glob.Quote(other.Dir)
			if len(byDir[other.Dir]) > 1 {
				upstream += "@" + other.label
			}
			p.layer.DependsOn = append(p.layer.DependsOn, upstream)
		}
	}
	for _, name := range p.DependsOn {
		if !slices.ContainsFunc(projects, func(other *project) bool { return other.Name == name }) {
			im.note(p.place, "`depends_on` names %s, which is no project", name)
		}
	}
}

// entriesFor returns the entries for the projects of one directory: none, one with placeholders, or one each.
func entriesFor(projects []*project, found []planner.Unit) (entries []config.Layer) {
	sameUnits := len(found) == len(projects)
	for _, p := range projects {
		i := slices.IndexFunc(found, func(unit planner.Unit) bool { return cmp.Or(unit.Label, planner.Shared) == p.label })
		if sameUnits = sameUnits && i >= 0; i >= 0 && p.hasFilesOf(found[i]) || len(found) == 1 && p.hasFilesOf(found[0]) {
			p.layer.BackendFiles, p.layer.VarFiles = nil, nil
		}
		if p.Workspace == defaultWorkspace && !slices.ContainsFunc(found, func(unit planner.Unit) bool {
			return unit.Workspace != "" || unit.Lacks.Workspace
		}) {
			p.layer.Workspace = ""
		}
		// An empty list overrules discovery, so it is only written where that is both needed and certain.
		hasBackendFiles := slices.ContainsFunc(found, func(unit planner.Unit) bool { return len(unit.BackendFiles) > 0 })
		if len(p.layer.BackendFiles) == 0 && (p.opaque || !hasBackendFiles) {
			p.layer.BackendFiles = nil
		}
		hasVarFiles := slices.ContainsFunc(found, func(unit planner.Unit) bool { return len(unit.VarFiles) > 0 })
		if len(p.layer.VarFiles) == 0 && (p.opaque || !hasVarFiles) {
			p.layer.VarFiles = nil
		}
		p.layer.Dir = glob.Quote(p.Dir)
	}
	general := generalise(projects[0], len(projects) > 1)
	differs := func(p *project) bool { return !reflect.DeepEqual(generalise(p, true), general) }
	if slices.ContainsFunc(projects[1:], differs) {
		for _, p := range projects {
			p.layer.Environments = []string{p.label}
			entries = append(entries, p.layer)
		}
		return entries
	}
	for _, p := range projects {
		if !sameUnits && (len(found) > 0 || p.label != planner.Shared) {
			general.Environments = append(general.Environments, p.label)
		}
	}
	if sameUnits && reflect.DeepEqual(general, config.Layer{Dir: general.Dir}) {
		return nil
	}
	return []config.Layer{general}
}

// generalise writes {environment} wherever a project's settings hold its label.
func generalise(p *project, needed bool) config.Layer {
	layer := p.layer
	if !needed {
		return layer
	}
	word := regexp.MustCompile(`(^|[^A-Za-z0-9])` + regexp.QuoteMeta(p.label) + `($|[^A-Za-z0-9])`)
	replace := func(text string) string {
		return word.ReplaceAllString(text, "${1}{"+config.PlaceholderEnvironment+"}${2}")
	}
	layer.Workspace = replace(layer.Workspace)
	lists := []*[]string{&layer.BackendFiles, &layer.VarFiles, &layer.Inputs, &layer.IgnoreInputs, &layer.DependsOn}
	for _, list := range lists {
		*list = slices.Clone(*list)
		for i, text := range *list {
			(*list)[i] = replace(text)
		}
	}
	for _, values := range []*map[string]string{&layer.BackendConfig, &layer.Vars} {
		*values = maps.Clone(*values)
		for name, text := range *values {
			(*values)[name] = replace(text)
		}
	}
	return layer
}

// joinDirs merges entries that differ only in their directory. A directory that discovery missed keeps its own.
func joinDirs(entries []config.Layer, found map[string][]planner.Unit) (joined []config.Layer) {
	var dirs [][]string
	mergeable := func(dir string) bool { return len(found[dir]) > 0 && !strings.Contains(dir, ",") }
	for _, entry := range entries {
		dir := entry.Dir
		entry.Dir = ""
		i := slices.IndexFunc(joined, func(other config.Layer) bool { return reflect.DeepEqual(other, entry) })
		if i >= 0 && mergeable(dir) && mergeable(dirs[i][0]) {
			dirs[i] = append(dirs[i], dir)
		} else {
			joined, dirs = append(joined, entry), append(dirs, []string{dir})
		}
	}
	for i := range joined {
		joined[i].Dir = braces(dirs[i])
	}
	return joined
}

// braces writes directories as one glob, such as apps/{a,b}.
func braces(dirs []string) string {
	if len(dirs) == 1 {
		return dirs[0]
	}
	parent := path.Dir(dirs[0]) + "/"
	for parent != "./" && slices.ContainsFunc(dirs, func(dir string) bool { return !strings.HasPrefix(dir, parent) }) {
		parent = path.Dir(path.Clean(parent)) + "/"
	}
	parent = strings.TrimPrefix(parent, "./")
	names := make([]string, len(dirs))
	for i, dir := range dirs {
		names[i] = strings.TrimPrefix(dir, parent)
	}
	return parent + "{" + strings.Join(names, ",") + "}"
}
