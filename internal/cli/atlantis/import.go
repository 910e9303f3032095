// Package atlantis turns an Atlantis configuration into the shortest terrace.yaml that means the same.
package atlantis

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

// A File is a YAML file, which may be empty.
type File struct {
	Name string
	Data []byte
}

// Input is what there is to import.
type Input struct {
	Tree         fs.FS
	Repo, Server File   // atlantis.yaml and repos.yaml
	RepoID       string // as repos.yaml names the repository
}

// Result is a terrace.yaml, and what it could not carry.
type Result struct {
	YAML  string
	Notes []string
}

// A place is where something stands in a file.
type place struct {
	file string
	line int
}

func (p place) at(node *yaml.Node) place { return place{p.file, node.Line} }

type importer struct {
	Input
	cfg       config.Config
	workflows map[string]workflow
	defaults  serverRepo
	notes     []string
	places    map[string][]place // of each note
}

// note records what was not carried over. The same note at many places is told once.
func (im *importer) note(at place, format string, args ...any) {
	text := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if im.places[text] == nil {
		im.notes = append(im.notes, text)
	}
	if !slices.Contains(im.places[text], at) {
		im.places[text] = append(im.places[text], at)
	}
}

func (im *importer) report() (notes []string) {
	for _, text := range im.notes {
		places := im.places[text]
		where := places[0].file
		if places[0].line > 0 {
			where += fmt.Sprint(":", places[0].line)
		}
		if len(places) > 1 {
			where += fmt.Sprintf(" and %d more", len(places)-1)
		}
		notes = append(notes, where+": "+text)
	}
	return notes
}

// Import reads the configuration, and leaves out all that discovery finds in the tree by itself.
func Import(in Input) (Result, error) {
	im := &importer{Input: in, workflows: map[string]workflow{}, places: map[string][]place{}}
	if err := im.readServer(); err != nil {
		return Result{}, err
	}
	projects, err := im.readRepo()
	if err != nil {
		return Result{}, err
	}
	if err := im.describe(projects); err != nil {
		return Result{}, err
	}
	text, err := render(im.cfg)
	if err != nil {
		return Result{}, err
	}
	if _, err := config.Parse([]byte(text)); err != nil {
		return Result{}, fmt.Errorf("%s holds a value that Terrace cannot use: %w\nin this draft:\n%s",
			in.Repo.Name, err, text)
	}
	if err := im.check(projects); err != nil {
		return Result{}, err
	}
	const header = "# Imported from Atlantis. Terrace finds the rest in the code; `terrace layers` shows it.\n"
	result := Result{YAML: header, Notes: im.report()}
	for _, note := range result.Notes {
		result.YAML += "# - " + note + "\n"
	}
	result.YAML += text
	return result, nil
}

// check discovers the tree under the new config, and notes where it differs from Atlantis's list.
func (im *importer) check(projects []*project) error {
	repo, err := planner.Discover(im.Tree, im.cfg, nil)
	if err != nil {
		return err
	}
	others, blocked := map[string]bool{}, 0
	for _, unit := range repo.Units {
		if others[unit.Dir] = true; unit.Problem != "" {
			blocked++
		}
	}
	for _, p := range projects {
		if _, found := others[p.Dir]; !found {
			im.note(p.place, "%s holds no Terraform files, so it is no layer", p.Dir)
		}
	}
	for _, p := range projects {
		delete(others, p.Dir)
	}
	if dirs := slices.Sorted(maps.Keys(others)); len(projects) > 0 && len(dirs) > 0 {
		im.note(place{file: im.Repo.Name}, "Terrace also plans directories that no project lists (%d, such as %s); "+
			"put any it should not under `ignore`", len(dirs), dirs[0])
	}
	if blocked > 0 {
		im.note(place{file: config.File}, "some units (%d) cannot be planned yet; `terrace layers` says why", blocked)
	}
	return nil
}

func render(cfg config.Config) (string, error) {
	var root yaml.Node
	if err := root.Encode(cfg); err != nil || len(root.Content) == 0 {
		return "", err
	}
	for pair := range slices.Chunk(root.Content, 2) {
		for i, entry := range pair[1].Content {
			if pair[0].Value == "layers" {
				keepEmpty(entry, "backend_files", cfg.Layers[i].BackendFiles)
				keepEmpty(entry, "var_files", cfg.Layers[i].VarFiles)
			}
		}
	}
	compact(&root)
	data, err := yaml.Dump(&root, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return string(data), err
}

// keepEmpty writes an empty list, which overrides discovery where a missing key would not.
func keepEmpty(entry *yaml.Node, key string, list []string) {
	if list != nil && len(list) == 0 {
		name := &yaml.Node{Kind: yaml.ScalarNode, Value: key}
		entry.Content = append(entry.Content, name, &yaml.Node{Kind: yaml.SequenceNode})
	}
}

// compact puts short lists of strings on one line.
func compact(node *yaml.Node) {
	width := 0
	for _, child := range node.Content {
		compact(child)
		if width += len(child.Value); child.Kind != yaml.ScalarNode {
			width += 100
		}
	}
	if node.Kind == yaml.SequenceNode && width < 80 {
		node.Style = yaml.FlowStyle
	}
}
