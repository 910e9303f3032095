package deploy_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

// files are a tree, or edits of one in which empty content deletes.
type files map[string]string

func rootAt(state string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" { address = \"http://states.invalid/%s\" }\n}\n", state)
}

func reading(state string) string {
	return fmt.Sprintf(`data "terraform_remote_state" "up" {
  backend = "http"
  config  = { address = "http://states.invalid/%s" }
}
output "id" { value = data.terraform_remote_state.up.outputs.id }
`, state)
}

var estate = files{
	"envs/dev/net/main.tf":  rootAt("net-dev"),
	"envs/dev/app/main.tf":  rootAt("app-dev") + reading("net-dev"),
	"envs/prod/net/main.tf": rootAt("net-prod"),
}

// discover runs the real planner on the estate with a terrace.yaml, and on the same after some edits.
func discover(t *testing.T, yaml string, edits files) *deploy.ChangeSet {
	base := maps.Clone(estate)
	base[config.File] = yaml
	merged := maps.Clone(base)
	maps.Copy(merged, edits)
	rulesOf := func(tree files) deploy.Rules {
		cfg, err := config.Parse([]byte(tree[config.File]))
		ruleFiles := files{config.File: tree[config.File], "CODEOWNERS": tree["CODEOWNERS"]}
		return deploy.Rules{Config: cfg, Broken: err != nil, Files: ruleFiles}
	}
	before, after := rulesOf(base), rulesOf(merged)
	if after.Broken {
		t.Fatal("the edited terrace.yaml is not valid")
	}
	view := func(tree files, cfg config.Config) *planner.Repo {
		repo, err := planner.Discover(treeOf(tree), cfg, nil)
		if err != nil {
			t.Fatal(err)
		}
		return repo
	}
	found := deploy.Discoveries{
		Default: view(base, before.Config), Base: view(base, before.Config),
		Merged: view(merged, before.Config), Proposed: view(merged, after.Config),
		Owners: func(file string) []string { return []string{"@owner-of-" + file} },
		Blob:   func(file string) (string, bool) { return merged[file], merged[file] != "" },
	}
	set := &deploy.ChangeSet{Config: before.Config, Candidates: found.Candidates()}
	set.Environments = planner.Order([]string{"dev", "prod"}, before.Config)
	set.Warnings, set.RuleChange = found.Warnings(set.Candidates), found.RuleChange(set, before, after)
	return set
}

func treeOf(texts files) fs.FS {
	tree := fstest.MapFS{}
	for name, text := range texts {
		if text != "" {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return tree
}

func TestWhichUnitsAMergeChanges(t *testing.T) {
	const net, app, edit = "envs/dev/net/main.tf", "envs/dev/app/main.tf", "# edited\n"
	for name, c := range map[string]struct {
		edits   files
		changed string
		warning deploy.ReasonKind
	}{
		"docs":             {edits: files{"README.md": edit}},
		"an edit":          {edits: files{net: estate[net] + edit}, changed: "net@dev"},
		"broken code":      {edits: files{app: "terraform {"}, changed: "app@dev"},
		"a new address":    {edits: files{app: rootAt("other")}, changed: "-app@dev~ app@dev"},
		"both removed":     {edits: files{app: "", net: ""}, changed: "-app@dev -net@dev"},
		"upstream removed": {files{net: ""}, "-net@dev", deploy.RemovedButRead},
		"a cycle":          {files{net: estate[net] + reading("app-dev")}, "net@dev", deploy.ReadEachOther},
		"hidden by its own config": {
			edits: files{net: estate[net] + edit, config.File: "ignore: [envs/dev/net]"}, changed: "net@dev",
		},
		"settings beside code": {
			edits: files{config.File: "layers: [{dir: envs/prod/net, parallelism: 2, vars: {a: b}}]"}, changed: "net@prod",
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := discover(t, "", c.edits)
			var changed []string
			for _, candidate := range set.Candidates {
				label := map[bool]string{true: "-"}[candidate.Removed] + strings.SplitAfter(candidate.ID(), "~")[0]
				if candidate.Changed {
					changed = append(changed, label)
				}
				if candidate.Changed && (len(candidate.Owners) == 0 || len(candidate.Inputs()) == 0) {
					t.Errorf("%s has no owners or no inputs", label)
				}
			}
			if slices.Sort(changed); strings.Join(changed, " ") != c.changed {
				t.Errorf("changed %q, want %q", changed, c.changed)
			}
			if got := kinds(set.Warnings); c.warning != "" && !slices.Contains(got, c.warning) {
				t.Errorf("warned of %v, want %s", got, c.warning)
			}
		})
	}
}

func TestWhatLoosensTheGate(t *testing.T) {
	prod := func(rules string) string { return "environments: [{name: dev}, {name: prod, " + rules + "}]" }
	yaml := func(text string) files { return files{config.File: text} }
	ignoring := func(more string) string {
		return `layers: [{dir: "envs/*/net", ignore_inputs: ["*.json"], ` + more + "}]"
	}
	const policies = `policies: {dir: rules, owners: ["@a"]}`
	for _, c := range []struct {
		before string
		edits  files
		want   string // the settings, each with its environment if it has one
	}{
		{"", yaml(prod("approvals: 0")), "approvals@prod"},
		{prod("approvals: 2"), yaml(""), "approvals@prod"},
		{"", yaml("environments: [{name: shared, approvals: 0}]"), "approvals@shared"},
		{prod(`approvers: ["@a"]`), yaml(prod(`approvers: ["@a", "@b"]`)), "approvers@prod"},
		{prod(`approvers: ["@a"]`), yaml(prod("approvals: 3")), "approvers@prod"},
		{prod("checks: [a, b], soak: 1h"), yaml(prod("checks: [a], soak: 1m")), "checks@prod soak@prod"},
		{prod("waves: [[a], [b]]"), yaml(prod("waves: [[b], [a]]")), "waves@prod"},
		{"", yaml(prod("auto_apply: true, carry_approval: true")), "auto_apply@prod carry_approval@prod"},
		{"", yaml("environments: [{name: prod}, {name: dev}]"), "environments"},
		{"", yaml("branches: [a]\ntrusted_authors: [a]\nroutine_bots: [a]"), "branches trusted_authors routine_bots"},
		{"", yaml("emergency_team: \"@a/b\"\nplan_expiry: 2d\nauto_merge: merge"), "emergency_team plan_expiry auto_merge"},
		{policies, yaml(""), "policies"},
		{policies, yaml(`policies: {dir: rules, owners: ["@b"]}`), "policies.owners"},
		{"", yaml("ignore: [envs/prod/net]"), "ignore@prod"},
		{"", yaml("layers: [{dir: envs/prod/net, stage: dev}]"), "layers@prod"},
		{"", yaml(`layers: [{dir: envs/prod/net, ignore_inputs: ["*.tfvars"]}]`), "ignore_inputs"},
		{ignoring("only: [dev]"), yaml(ignoring("")), "ignore_inputs"},
		{ignoring("except: [envs/prod/net]"), yaml(ignoring("")), "ignore_inputs"},
		{"", files{"envs/prod/net/main.tf": "", "envs/dev/old/main.tf": rootAt("net-prod")}, "layers@prod"},
		{"", files{"CODEOWNERS": "* @a"}, "CODEOWNERS"},
		{"not: valid", yaml("plan_expiry: 1h"), "terrace.yaml"},

		{"", yaml(prod(`approvals: 2, approvers: ["@a"], checks: [a], soak: 1h, waves: [[a]]`)), ""},
		{prod(`approvers: ["@a", "@b"], auto_apply: true`), yaml(prod(`approvers: ["@a"]`)), ""},
		{ignoring("only: [dev]"), yaml(ignoring("only: [dev], parallelism: 2")), ""},
		{"branches: [a]\nauto_merge: merge", yaml("plan_expiry: 1h\nignore: [docs]\n" + policies), ""},
		{"", files{"envs/prod/net/main.tf": "", "envs/prod/network/main.tf": rootAt("net-prod")}, ""},
	} {
		change := discover(t, c.before, c.edits).RuleChange
		if change == nil {
			change = &deploy.RuleChange{}
		}
		var got []string
		for _, loosening := range change.Loosened {
			got = append(got, strings.TrimSuffix(loosening.Setting+"@"+loosening.Environment, "@"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q with %q loosens %q, want %q", c.before, c.edits, got, c.want)
		}
		touchesAll := c.want != "" && !strings.Contains(c.want, "@")
		if slices.Contains(change.Environments, "dev") != touchesAll {
			t.Errorf("%q with %q touches %v", c.before, c.edits, change.Environments)
		}
	}
}

func TestApprovalToMoveOneStateOutOfItsGateDoesNotCoverAnother(t *testing.T) {
	one := files{"envs/prod/net/main.tf": "", "envs/dev/old/main.tf": rootAt("net-prod")}
	other := files{"envs/dev/net/main.tf": "", "envs/qa/old/main.tf": rootAt("net-dev")}
	both := files{"envs/dev/app/main.tf": "", "envs/qa/older/main.tf": rootAt("app-dev")}
	maps.Copy(both, other)
	elsewhere := files{"envs/prod/net/main.tf": "", "envs/qa/old/main.tf": rootAt("net-prod")}
	contents := map[string]bool{}
	for _, edits := range []files{one, elsewhere, other, both} {
		contents[discover(t, "", edits).RuleChange.Content] = true
	}
	if len(contents) != 4 {
		t.Errorf("four different moves have %d contents", len(contents))
	}
}
