package relay

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A scenario is code that must plan and apply alike with the relay and without.
type scenario struct {
	name     string
	before   string // code that is applied first, for its state
	code     string
	files    files
	mode     Mode     // that the plan is to be applied in
	plan     []string // parts of the plan's JSON
	problem  string   // part of the error, if the plan fails
	onlyTool string
}

var scenarios = []scenario{
	{
		name: "aliases, functions, ephemeral resources, imports and relative files",
		code: requireLab + `
			provider "lab" { value = "first" }
			provider "lab" {
			  alias = "second"
			  value = "second"
			}
			provider "lab" {
			  alias = "third"
			  value = ephemeral.lab_secret.s.value
			}
			ephemeral "lab_secret" "s" { value = "opened" }
			resource "lab_r0" "a" { value = provider::lab::echo("echoed") }
			resource "lab_r0" "b" {
			  provider = lab.second
			  value    = data.lab_d0.d.seen
			}
			data "lab_d0" "d" { value = "d" }
			module "child" {
			  source    = "./child"
			  providers = { lab = lab.third }
			}
			import {
			  to = lab_r2.imported
			  id = "found"
			}
			resource "lab_r2" "imported" { value = "found" }`,
		files: files{"note.txt": "here", "child/main.tf": requireLab + `resource "lab_r1" "c" { value = "c" }`},
		mode:  Trimmed,
		plan:  []string{"name=first variable=set note=here", "name=second", "name=opened", `"echoed"`, `"importing"`},
	},
	{
		name: "existing state, a data source that is gone, and a move between types",
		before: requireLab + `
			resource "lab_r0" "a" { value = "old" }
			resource "lab_r1" "from" { value = "moving" }
			data "lab_d1" "gone" { value = "d" }`,
		code: requireLab + `
			resource "lab_r0" "a" { value = "new" }
			resource "lab_r2" "to" { value = "moving" }
			moved {
			  from = lab_r1.from
			  to   = lab_r2.to
			}`,
		mode: Trimmed,
		plan: []string{`"update"`, `"previous_address": "lab_r1.from"`},
	},
	{
		name: "types that only the state holds",
		before: requireLab + `
			resource "lab_r1" "destroyed" { value = "x" }
			resource "lab_r2" "forgotten" { value = "y" }`,
		code: requireLab + `
			resource "lab_r0" "a" { value = "new" }
			removed {
			  from = lab_r2.forgotten
			  lifecycle { destroy = false }
			}`,
		mode: Full,
		plan: []string{`"delete"`, `"forget"`},
	},
	{
		name:   "protocol 5, and a provider that only the state needs",
		before: `resource "random_integer" "gone" {` + "\n min = 7\n max = 7\n}",
		code: `
			data "local_file" "note" { filename = "note.txt" }
			resource "local_file" "copy" {
			  filename = "copy.txt"
			  content  = data.local_file.note.content
			}`,
		files: files{"note.txt": "relative"},
		mode:  Trimmed,
		plan:  []string{`"delete"`, `"content": "relative"`},
	},
	{
		name:     "a schema that depends on the job's files",
		code:     requireLab + `resource "lab_extra" "a" { value = "a" }`,
		files:    files{"extra.txt": ""},
		mode:     Plain,
		plan:     []string{"lab_extra.a"},
		onlyTool: "terraform",
	},
	{
		name: "a provisioner, which must not inherit the relay",
		code: requireLab + `
			resource "lab_r0" "a" {
			  value = "a"
			  provisioner "local-exec" { command = "test -z \"$TF_REATTACH_PROVIDERS\"" }
			}`,
		mode: Plain,
		plan: []string{"local-exec"},
	},
	{
		name:    "invalid settings",
		code:    labWith("invalid"),
		problem: "the settings are invalid",
	},
	{
		name:    "a crash",
		code:    requireLab + `resource "lab_r0" "a" { value = "crash in plan" }`,
		problem: "(*GRPCProvider).PlanResourceChange",
	},
}

func labWith(setting string) string {
	return requireLab + `provider "lab" { value = "` + setting + `" }
		resource "lab_r0" "a" { value = "a" }`
}

func TestSameResultsWithAndWithoutTheRelay(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			w := labWorker(t, tool)
			for _, s := range scenarios {
				if s.onlyTool == "" || s.onlyTool == tool {
					t.Run(s.name, func(t *testing.T) { s.compare(t, w) })
				}
			}
		})
	}
}

func (s scenario) compare(t *testing.T, w *worker) {
	const variable = "LAB_VARIABLE=set"
	code := files{"main.tf": s.code}
	maps.Copy(code, s.files)
	if s.before != "" {
		earlier := w.open(t, files{"main.tf": s.before}, variable)
		_, mode, err := earlier.plan()
		must(t, err)
		must(t, earlier.apply(mode))
		code["terraform.tfstate"], code[lockFile] = earlier.read("terraform.tfstate"), earlier.read(lockFile)
	}
	relayed := w.open(t, code, variable)
	if s.problem != "" {
		s.compareFailure(t, relayed)
		return
	}
	plain := w.openPlain(t, code, variable)
	want, err := plain.planIn(Plain)
	must(t, err)
	got, mode, err := relayed.plan()
	must(t, err)
	if mode != s.mode {
		t.Errorf("planned in mode %q, want %q", mode, s.mode)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the plans differ (-plain +relayed):\n%s", diff)
	}
	mustContain(t, got, s.plan...)

	// The saved plan is applied in another directory, as on another worker.
	code["saved.plan"], code[lockFile] = relayed.read("saved.plan"), relayed.read(lockFile)
	elsewhere := w.open(t, code, variable)
	must(t, elsewhere.apply(mode))
	must(t, plain.apply(Plain))
	if diff := cmp.Diff(plain.state(), elsewhere.state()); diff != "" {
		t.Fatalf("the states differ (-plain +relayed):\n%s", diff)
	}
}

// compareFailure checks that the relay hides no failure, and that the last word is plain Terraform's.
func (s scenario) compareFailure(t *testing.T, u *unit) {
	_, mode, err := u.plan()
	if err == nil || mode != Plain || u.tries != 2 {
		t.Fatalf("got mode %q and error %v after %d tries, want plain Terraform's error at the second", mode, err, u.tries)
	}
	mustContain(t, err.Error(), s.problem)
}
