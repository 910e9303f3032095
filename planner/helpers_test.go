package planner_test

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// files is a repository. Content that starts with "-> " makes a symbolic link.
type files map[string]string

func (f files) fs() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return tree
}

func (f files) with(more files) files {
	merged := maps.Clone(f)
	maps.Copy(merged, more)
	return merged
}

func (f files) without(prefix string) files {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
	return rest
}

func (f files) moved(from, to string) files {
	result := files{}
	for name, content := range f {
		result[strings.Replace(name, from, to, 1)] = content
	}
	return result
}

func discover(t tester, f files) *planner.Repo {
	t.Helper()
	tree := f.fs()
	cfg, err := config.Load(tree)
	if err != nil {
		t.Fatalf("%v", err)
	}
	repo, err := planner.Discover(tree, cfg, nil)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return repo
}

func unitOf(t tester, repo *planner.Repo, id string) planner.Unit {
	t.Helper()
	unit, ok := repo.Unit(id)
	if !ok {
		t.Fatalf("no unit %s among %q", id, describe(repo))
	}
	return unit
}

// describe gives each unit as its ID, with whatever is not plain about it.
func describe(repo *planner.Repo) (lines []string) {
	for _, u := range repo.Units {
		words := []string{u.ID}
		if !strings.HasSuffix(u.ID, "@"+u.Environment) {
			words = append(words, "in:"+u.Environment)
		}
		for _, file := range slices.Concat(u.BackendFiles, u.VarFiles) {
			words = append(words, strings.TrimPrefix(file, path.Clean(u.Dir)+"/"))
		}
		for _, name := range slices.Sorted(maps.Keys(u.Vars)) {
			words = append(words, name+"="+u.Vars[name])
		}
		for _, flag := range []struct {
			set  bool
			word string
		}{
			{u.Workspace != "", "workspace:" + u.Workspace}, {u.LocalState, "local"},
			{u.Dormant, "dormant"}, {u.Problem != "", "PROBLEM"},
		} {
			if flag.set {
				words = append(words, flag.word)
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func ids(changes []planner.Change) (list []string) {
	for _, change := range changes {
		switch {
		case change.Added:
			list = append(list, "+"+change.Unit.ID)
		case change.Removed:
			list = append(list, "-"+change.Unit.ID)
		default:
			list = append(list, change.Unit.ID)
		}
	}
	return list
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t tester, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func backendBlock(typ, settings string) string {
	return fmt.Sprintf("terraform {\n  backend %q {\n%s\n  }\n}\n", typ, settings)
}

func state(key string) string { return fmt.Sprintf("bucket = \"states\"\nkey = %q\n", key) }

// root is a root module with a state of its own.
func root(key string) string { return backendBlock("s3", state(key)) }

var partial = backendBlock("s3", "")

const (
	resource = "resource \"terraform_data\" \"x\" {}\n"
	needsN   = "variable \"n\" {}\n"
)

func call(name, source, arguments string) string {
	return fmt.Sprintf("module %q {\n  source = %q\n%s\n}\n", name, source, arguments)
}

func remoteState(name, settings string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend = \"s3\"\n  config = {\n%s\n}\n}\n", name,
		settings)
}

// estate is a network and some services, each in three environments.
func estate(services int) files {
	f := files{
		"README.md":                 "# Estate",
		"modules/service/README.md": "# Service",
		"modules/service/main.tf": "variable \"name\" {}\nresource \"terraform_data\" \"node\" {\n" +
			"  input = file(\"${path.module}/boot.sh\")\n}\n",
		"modules/service/boot.sh": "true",
	}
	for i := range services + 1 {
		layer, code := "network", partial+needsN+"variable \"environment\" {}\n"
		if i > 0 {
			layer = fmt.Sprintf("svc-%03d", i)
			code += remoteState("network", "bucket = \"states\"\nkey = \"network/${var.environment}\"") +
				call("service", "../../modules/service",
					fmt.Sprintf("name = \"%s-${data.terraform_remote_state.network.outputs.cidr}\"", layer))
		}
		f["layers/"+layer+"/main.tf"] = code
		for _, environment := range []string{"dev", "staging", "prod"} {
			f["layers/"+layer+"/"+environment+".tfvars"] = fmt.Sprintf("environment = %q\nn = 1\n", environment)
			f["layers/"+layer+"/"+environment+".s3.tfbackend"] = state(layer + "/" + environment)
		}
	}
	return f
}
