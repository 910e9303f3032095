package summarizer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

func comment(in summarizer.Input) string { return summarizer.Build(in).Markdown(summarizer.MaxComment) }

// says checks for each phrase, or for its absence if it starts with "not: ".
func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if phrase, absent := strings.CutPrefix(phrase, "not: "); strings.Contains(text, phrase) == absent {
			t.Errorf("%q (absent: %t) in:\n%s", phrase, absent, text)
		}
	}
}

// estate plans some layers in each environment.
func estate(t testing.TB, layers int, changes func(layer, environment string) []plantest.Resource) summarizer.Input {
	var in summarizer.Input
	for i := range layers {
		for _, environment := range environments {
			layer := fmt.Sprintf("svc-%03d", i)
			in.Units = append(in.Units, planned(t, layer+"@"+environment, changes(layer, environment)...))
		}
	}
	return in
}

func TestUnknownValuesDoNotSplitAGroup(t *testing.T) {
	in := estate(t, 2, func(_, environment string) []plantest.Resource {
		c := change("a_vm.x", "update", `{"image": "v1", "ip": "1"}`, `{"image": "v2", "ip": "1"}`)
		unknown := map[string]string{"dev": `{}`, "staging": `{"ip": true}`, "prod": `{"image": true}`}[environment]
		return []plantest.Resource{c.With("after_unknown", unknown)}
	})
	if groups := summarizer.Build(in).Changes; len(groups) != 1 || groups[0].Count != 6 {
		t.Errorf("got %+v", groups)
	}
	says(t, comment(in), `"v1" → "v2"  # in dev, staging`, `"v1" → (known after apply)  # in prod`,
		"known after apply: ip", "not: Environments differ")
}

func TestOneAddressWithOtherAttributesIsAnotherChange(t *testing.T) {
	in := estate(t, 1, func(_, environment string) []plantest.Resource {
		size := map[bool]int{true: 2, false: 1}[environment == "prod"]
		return []plantest.Resource{
			change("a_vm.x", "update", `{"image": "v1", "size": 1}`, fmt.Sprintf(`{"image": "v2", "size": %d}`, size)),
		}
	})
	if groups := summarizer.Build(in).Changes; len(groups) != 2 {
		t.Errorf("got %+v", groups)
	}
	says(t, comment(in), "`a_vm.x` changes `size` in **prod**, but not in dev and staging")
}

func TestValuesThatDifferByUnit(t *testing.T) {
	in := estate(t, 20, func(layer, environment string) []plantest.Resource {
		image := map[bool]string{true: "odd", false: "v2"}[layer == "svc-007" && environment == "prod"]
		var changes []plantest.Resource
		for i := range 4 {
			changes = append(changes,
				change(fmt.Sprintf("a_vm.x[%d]", i), "update", fmt.Sprintf(`{"image": "v1", "size": "%x"}`, layer),
					fmt.Sprintf(`{"image": %q, "size": "big", "host": "%s-%s-%d"}`, image, layer, environment, i)))
		}
		return changes
	})
	says(t, comment(in), `host: "{layer}-{environment}-{key}"`, `"v1" → "odd"  # in svc-007@prod`,
		`size: (20 different values) → "big"`)
}

func TestPlansThatMayLackChangesAreNotCompared(t *testing.T) {
	prod := planned(t, "app@prod", change("a_b.c", "delete", `{}`, ""))
	says(t, comment(summarizer.Input{Units: []summarizer.Unit{planned(t, "app@staging"), prod}}),
		"Staging does **not** do this")
	for _, staging := range []summarizer.Unit{
		unit("app@staging", summarizer.Failed, nil), unit("app@staging", summarizer.Planning, nil),
		unit("app@staging", summarizer.Applied, read(t, plantest.JSON())),
		planned(t, "app@shared"), planned(t, "other@staging"),
	} {
		says(t, comment(summarizer.Input{Units: []summarizer.Unit{staging, prod}}), "not: do this")
	}
}

func TestDriftIsToldApartFromCode(t *testing.T) {
	drift := plantest.Object{
		"resource_drift": []plantest.Resource{
			change("a_vm.x", "update", `{"size": 1}`, `{"size": 8}`), change("a_vm.gone", "delete", `{}`, ""),
		},
	}
	p := read(t, plantest.Document(drift,
		change("a_vm.x", "update", `{"image": "v1", "size": 8}`, `{"image": "v2", "size": 1}`),
		change("a_vm.gone", "create", "", `{}`)))
	asked, undone, _ := strings.Cut(
		comment(summarizer.Input{Units: []summarizer.Unit{unit("app", summarizer.Planned, p)}}), "Not from this pull request")
	says(t, asked, "image", "not: size", "not: gone")
	says(t, undone, "size: 8 → 1", "a_vm.gone  (created; deleted outside Terraform)", "not: image")
}

func TestNoiseIsFoldedButNeverADanger(t *testing.T) {
	replaced := func(address, attribute string) plantest.Resource {
		return change(address, "delete,create", `{"`+attribute+`": 1}`, `{"`+attribute+`": 2}`)
	}
	in := summarizer.Input{
		Noise: []config.Noise{{Resources: []string{"*"}, Attributes: []string{"stamp"}, Layers: []string{"app"}}},
		Units: []summarizer.Unit{
			planned(t, "app@dev", replaced("a_hook.noisy", "stamp"), replaced("a_hook.real", "script"),
				replaced("aws_db_instance.db", "stamp"),
				change("a_vm.x", "update", `{"stamp": 1, "size": 1}`, `{"stamp": 2, "size": 2}`)),
			planned(t, "other@dev", replaced("a_hook.elsewhere", "stamp")),
			planned(t, "again@dev", change("a_vm.again", "update", `{"v": 1}`, `{"v": 2}`)),
		},
	}
	in.Units[2].Recurring = true
	shown, folded, _ := strings.Cut(comment(in), "<details><summary>Recurring")
	says(t, shown, "4 replacements", "a_hook.real", "aws_db_instance.db", "a_hook.elsewhere", "size: 1 → 2",
		"not: a_hook.noisy", "not: a_vm.again")
	says(t, folded, "a_hook.noisy", "came back after its last apply", "not: size")
	for _, n := range []config.Noise{{}, {Resources: []string{"*"}}, {Resources: []string{"a"}, Layers: []string{""}}} {
		if n.Validate() == nil {
			t.Errorf("%+v is accepted", n)
		}
	}
}

func TestARepositoryExtendsTheRiskTable(t *testing.T) {
	in := summarizer.Input{
		Risks: []config.Risk{
			{Kind: "data", Types: []string{"acme_ledger*"}, Reason: "it holds invoices"},
			{
				Kind: "access", Types: []string{"acme_gate"}, Attributes: []string{"rule.who"}, To: []string{"every*"},
				Reason: "lets everyone in",
			},
			{Kind: "protection", Types: []string{"acme_gate"}, Attributes: []string{"mfa"}, To: []string{"false"}},
		},
		Units: []summarizer.Unit{planned(t, "app@prod",
			change(`module.m["k"].acme_ledger.x[0]`, "delete", `{}`, ""),
			change(`module.m["k"].acme_ledger.x[1]`, "delete", `{}`, ""),
			change("acme_gate.open", "update", `{"rule": [{"who": "us"}]}`,
				`{"rule": [{"who": "us"}, {"port": 1, "who": "everyone"}]}`),
			change("acme_gate.weak", "update", `{"mfa": true}`, `{"mfa": false}`),
			change("acme_gate.strong", "update", `{"mfa": false}`, `{"mfa": true}`))},
	}
	says(t, comment(in), "2 data stores destroyed in prod", "it holds invoices", "`acme_gate.open` **lets everyone in**",
		"`acme_gate.weak` **switches a protection off**")
	var got []string
	for _, d := range summarizer.Build(in).Dangers() {
		got = append(got, fmt.Sprint(d.Unit, " ", d.Module, " ", d.Type, " ", d.Name))
	}
	want := []string{`app@prod module.m["k"] acme_ledger x`, "app@prod  acme_gate open", "app@prod  acme_gate weak"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEveryKindOfRiskStaysInSight(t *testing.T) {
	changes := []plantest.Resource{
		change("aws_db_instance.x", "update", `{"publicly_accessible": false}`, `{"publicly_accessible": true}`),
	}
	for i := range 300 {
		changes = append(changes,
			change(fmt.Sprintf("a_t%d.x", i), "delete,create", `{"v": 0}`, fmt.Sprintf(`{"v": %d}`, i+1)))
	}
	text := comment(summarizer.Input{Units: []summarizer.Unit{planned(t, "app@prod", changes...)}, Commit: "1234567"})
	top, _, _ := strings.Cut(text, "<details>")
	says(t, top, "gets a public address", "300 replacements")
	says(t, text, "Cut to fit", "`terrace/plan` check")
	if len(text) > 6000 {
		t.Errorf("%d bytes", len(text))
	}
}

func TestManyDifferentFailuresAreAllNamed(t *testing.T) {
	var in summarizer.Input
	for i := range 2000 {
		u := unit(fmt.Sprintf("svc-%04d@prod", i), summarizer.Failed, nil)
		u.Error = strings.Repeat("Initializing…\n", 200) + fmt.Sprintf("Error: code %d", i)
		in.Units = append(in.Units, u)
	}
	text := comment(in)
	says(t, text, "2,000 plans failed", "Error: code 0")
	for _, u := range in.Units {
		if !strings.Contains(text, u.Layer) {
			t.Fatalf("%s is not named", u.ID)
		}
	}
}

func TestMajorVersions(t *testing.T) {
	for versions, want := range map[[2]string]string{
		{"5.9.0", "5.10.0"}: "", {"~> 5.0", "~> 6.0"}: "major", {"vpc/v1.4.2", "vpc/v2.0.0"}: "major", {"v1", "v2"}: "major",
		{"5.10.0", "5.9.0"}: "downgrade", {"1a2b3c4", "2f00d1e"}: "", {"main", "v2.0.0"}: "", {"", "1.0.0"}: "",
	} {
		u := summarizer.Unit{ID: "a", Versions: []summarizer.Version{{From: versions[0], To: versions[1]}}}
		b := summarizer.Build(summarizer.Input{Units: []summarizer.Unit{u}}).Versions[0]
		if b.Major != (want == "major") || b.Downgrade != (want == "downgrade") {
			t.Errorf("%q: got %+v", versions, b)
		}
	}
}

// BenchmarkComment has a target of 200 ms for 2,000 summaries, of ten changes each here.
func BenchmarkComment(b *testing.B) {
	for _, units := range []int{2001, 20001} {
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			in := estate(b, units/3, func(layer, environment string) []plantest.Resource {
				return append(nodes(layer, environment, 7),
					change("aws_ecs_task_definition.app", "delete,create", `{"image": "`+layer+`:1"}`, `{"image": "`+layer+`:2"}`).
						With("replace_paths", `[["image"]]`),
					change("aws_sqs_queue.work", "create", "", `{"name": "`+layer+"-"+environment+`", "delay": 5}`),
					change("a_b."+strings.ReplaceAll(layer, "-", "_"), "update", `{"`+layer+`": 1}`, `{"`+layer+`": 2}`))
			})
			for b.Loop() {
				comment(in)
			}
		})
	}
}

func TestChangesToTheStateAloneAreNamedOnce(t *testing.T) {
	in := estate(t, 1, func(_, _ string) []plantest.Resource { return nil })
	for _, unit := range in.Units {
		unit.Plan.StateEdits = []plan.StateEdit{
			{Address: "a_vm.x", Kind: plan.OtherProvider}, {Address: "a_vm.y", Kind: plan.OtherProvider},
		}
	}
	says(t, comment(in), "### State-only changes", "all 3 environments", "`a_vm.x`: Like 1 other resource", "not: a_vm.y")
}
