package atlantis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
)

// rest holds the keys that have no field.
type rest map[string]yaml.Node

type repoFile struct {
	Version      int
	Automerge    bool
	Autodiscover struct {
		IgnorePaths []string `yaml:"ignore_paths"`
	}
	Projects  []yaml.Node
	Workflows map[string]workflow
	Rest      rest `yaml:",inline"`
}

type project struct {
	Name, Dir, Workspace, Workflow string
	Version                        string `yaml:"terraform_version"`
	Distribution                   string `yaml:"terraform_distribution"`
	Autoplan                       struct {
		WhenModified []string `yaml:"when_modified"`
		Enabled      *bool
	}
	Requirements []string `yaml:"apply_requirements"`
	DependsOn    []string `yaml:"depends_on"`
	Group        int      `yaml:"execution_order_group"`
	Rest         rest     `yaml:",inline"`

	place  place
	label  string
	opaque bool         // its workflow may pass files in ways that cannot be read here
	layer  config.Layer // all that the project means
}

type serverFile struct {
	Repos     []yaml.Node
	Workflows map[string]workflow
	Policies  struct {
		Owners     owners
		PolicySets []struct {
			Path   string
			Owners owners
		} `yaml:"policy_sets"`
	}
	Rest rest `yaml:",inline"`
}

type owners struct{ Users, Teams []string }

type serverRepo struct {
	ID, Workflow string
	Requirements []string    `yaml:"apply_requirements"`
	Before       []yaml.Node `yaml:"pre_workflow_hooks"`
	After        []yaml.Node `yaml:"post_workflow_hooks"`
	Rest         rest        `yaml:",inline"`
}

// ignoredKeys keys ask for what Terrace always does, or govern what it does not have.
var ignoredKeys = strings.Fields(`parallel_plan parallel_apply abort_on_execution_order_fail allowed_regexp_prefixes
	allowed_overrides allowed_workflows allow_custom_workflows import_requirements silence_pr_comments repo_config_file
	metrics`)

var advice = map[string]string{
	"branch": "only pull requests into the default branch may apply; " +
		"list other base branches under `branches`",
	"delete_source_branch_on_merge": "switch on \"Automatically delete head branches\" in the repository's settings",
	"plan_requirements":             "Terrace plans a writer's pull request at once, and any other after a writer's /plan",
	"repo_locks":                    "Terrace always locks a unit when it is applied, and never when it is planned",
	"repo_locking":                  "Terrace always locks a unit when it is applied, and never when it is planned",
	"policy_check": "policies apply to every unit; give the server's file with --repos-yaml to carry " +
		"them over",
	"custom_policy_check": "only Conftest policies can block an apply; run other tools as a check, " +
		"and name it under `checks`",
	"team_authz": "name the teams that must approve under `approvers`",
}

func (im *importer) noteRest(file string, keys rest) {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if node := keys[key]; !slices.Contains(ignoredKeys, key) && node.Anchor == "" && node.Value != "false" {
			why := cmp.Or(advice[key], "Terrace has nothing like it")
			im.note(place{file, node.Line}, "`%s` is not carried over: %s", key, why)
		}
	}
}

func decode(file string, node *yaml.Node, into any) error {
	err := node.Decode(into)
	var load *yaml.LoadError
	if errors.As(err, &load) {
		message, _, _ := strings.Cut(load.Message, " into ")
		message += " here; check it against Atlantis's reference"
		return &config.Error{File: file, Line: load.Mark.Line, Column: load.Mark.Column, Message: message}
	} else if err != nil {
		return fmt.Errorf("%s:%d: %w", file, node.Line, err)
	}
	return nil
}

func decodeFile(file File, into any) error {
	node, err := config.ReadYAML(file.Name, file.Data)
	if err != nil || node == nil {
		return err
	}
	return decode(file.Name, node, into)
}

func (im *importer) addWorkflows(file string, workflows map[string]workflow) {
	for name, w := range workflows {
		w.file = file
		im.workflows[name] = w
	}
}

func (im *importer) readServer() error {
	var file serverFile
	if err := decodeFile(im.Server, &file); err != nil {
		return err
	}
	im.addWorkflows(im.Server.Name, file.Workflows)
	im.noteRest(im.Server.Name, file.Rest)
	for _, node := range file.Repos {
		var repo serverRepo
		if err := decode(im.Server.Name, &node, &repo); err != nil {
			return err
		}
		at := place{im.Server.Name, node.Line}
		if !matchesID(repo.ID, im.RepoID) {
			if im.RepoID == "" {
				im.note(at, "the entry for %s was passed over; name this repository with --repo", repo.ID)
			}
			continue
		}
		im.defaults.Workflow = cmp.Or(repo.Workflow, im.defaults.Workflow)
		im.noteRequirements(at, repo.Requirements)
		im.noteRest(im.Server.Name, repo.Rest)
		for _, hook := range slices.Concat(repo.Before, repo.After) {
			im.noteRun(at.at(&hook), readStep(&hook).command)
		}
	}
	im.carryPolicies(file)
	return nil
}

func matchesID(pattern, id string) bool {
	if len(pattern) < 2 || pattern[0] != '/' || pattern[len(pattern)-1] != '/' {
		return pattern == id
	}
	matched, _ := regexp.MatchString(pattern[1:len(pattern)-1], id)
	return matched
}

// carryPolicies switches policies on even though their files have yet to be copied, so that the gate is never weaker.
func (im *importer) carryPolicies(file serverFile) {
	at, parts := place{file: im.Server.Name}, strings.Split(im.RepoID, "/")
	for _, set := range file.Policies.PolicySets {
		im.cfg.Policies.Dir = "policies"
		im.note(at, "copy the policies in %s to policies/ on the default branch", set.Path)
		if len(set.Owners.Users)+len(set.Owners.Teams) > 0 {
			im.note(at, "the owners of a single policy set are not carried over, since `policies.owners` may waive any policy")
		}
	}
	if im.cfg.Policies.Dir == "" {
		return
	}
	for _, user := range file.Policies.Owners.Users {
		im.cfg.Policies.Owners = append(im.cfg.Policies.Owners, "@"+user)
	}
	for _, team := range file.Policies.Owners.Teams {
		if len(parts) == 3 && config.IsEnvironmentName(team) {
			im.cfg.Policies.Owners = append(im.cfg.Policies.Owners, "@"+parts[1]+"/"+team)
		} else {
			im.note(at, "add the team %s to `policies.owners` as \"@org/team\"", team)
		}
	}
}

func (im *importer) noteRequirements(at place, requirements []string) {
	if requirements != nil && !slices.Contains(requirements, "approved") {
		im.note(at,
			"Atlantis applied without approval, and Terrace asks for one; `approvals: 0` waives it for an environment")
	}
	if slices.Contains(requirements, "mergeable") {
		im.note(at, "`mergeable` also waited for the branch's required checks and number of reviews; "+
			"give them as `checks` and `approvals` for each environment")
	}
}

func (im *importer) readRepo() (projects []*project, err error) {
	var file repoFile
	if err := decodeFile(im.Repo, &file); err != nil {
		return nil, err
	}
	if _, isServers := file.Rest["repos"]; isServers {
		return nil, fmt.Errorf("%s is a server's file; give it with --repos-yaml", im.Repo.Name)
	}
	im.addWorkflows(im.Repo.Name, file.Workflows)
	im.noteRest(im.Repo.Name, file.Rest)
	if file.Automerge {
		im.cfg.AutoMerge = "merge"
	}
	for _, node := range file.Projects {
		p := &project{place: place{im.Repo.Name, node.Line}}
		if err := decode(im.Repo.Name, &node, p); err != nil {
			return nil, err
		}
		if p.Dir == "" || slices.Contains(strings.Split(p.Dir, "/"), "..") {
			message := "a project needs a `dir` inside the repository"
			return nil, &config.Error{File: im.Repo.Name, Line: node.Line, Column: node.Column, Message: message}
		}
		projects = append(projects, im.expandGlob(p)...)
	}
	for _, p := range projects {
		im.interpret(p)
	}
	for _, pattern := range file.Autodiscover.IgnorePaths {
		ignored := glob.Compile(config.CleanDir(pattern) + "/**")
		if !slices.ContainsFunc(projects, func(p *project) bool { return ignored.Match(p.Dir) }) {
			im.cfg.Ignore = append(im.cfg.Ignore, pattern)
		}
	}
	im.noteIdleWorkflows(projects)
	return projects, nil
}

// expandGlob turns a project whose dir is a glob into one for each directory.
func (im *importer) expandGlob(p *project) (projects []*project) {
	if p.Dir = config.CleanDir(p.Dir); !strings.ContainsAny(p.Dir, "*?[") {
		return []*project{p}
	}
	files, _ := doublestar.Glob(im.Tree, p.Dir+"/*.{tf,tofu,hcl}")
	for _, file := range files {
		if dir := path.Dir(file); !slices.ContainsFunc(projects, func(other *project) bool { return other.Dir == dir }) {
			one := *p
			one.Dir, projects = dir, append(projects, &one)
		}
	}
	return projects
}

func (im *importer) interpret(p *project) {
	im.noteRest(p.place.file, p.Rest)
	im.noteRequirements(p.place, p.Requirements)
	if p.Autoplan.Enabled != nil && !*p.Autoplan.Enabled {
		im.note(p.place,
			"`autoplan.enabled: false` is not carried over: Terrace plans every unit that a pull request affects")
	}
	p.Workspace = cmp.Or(p.Workspace, defaultWorkspace)
	p.layer = config.Layer{Workspace: p.Workspace, BackendFiles: []string{}, VarFiles: []string{}}
	p.layer.Tool = strings.TrimPrefix(p.Distribution, "open")
	if version := strings.TrimPrefix(p.Version, "v"); config.IsVersion(version) {
		p.layer.Version = version
	} else if version != "" {
		im.note(p.place, "%s is no exact version; put the range in required_version", p.Version)
	}
	im.followWorkflow(p)
	p.Workspace = p.layer.Workspace
	if len(p.layer.Vars) == 0 {
		p.layer.Vars = nil
	}
	if len(p.layer.BackendConfig) == 0 {
		p.layer.BackendConfig = nil
	}
}

const defaultWorkspace = "default"
