package config

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"github.com/terrace/terrace/internal/glob"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const sample = `
x-base: &base
  tool: tofu
  vars: {size: 1.10, on: true}
environments:
  - name: dev
    approvals: 0
    auto_apply: yes
  - name: prod
    approvers: ["@acme/platform"]
    soak: 1h30m
    waves: [[us-*], [eu-*, billing]]
trusted_authors: ["@renovate[bot]"]
plan_expiry: 7d
policies: {dir: ./policies/}
layers:
  - <<: *base
    dir: envs/{environment}/*
    tool: terraform
    var_files: []
`

func TestParse(t *testing.T) {
	want := Config{
		Gates: Gates{
			Environments: []Environment{{Name: "dev", Approvals: new(0), AutoApply: true},
				{
					Name:      "prod",
					Approvers: []string{"@acme/platform"},
					Soak:      90 * time.Minute,
					Waves:     [][]string{{"us-*"}, {"eu-*", "billing"}},
				}},
			TrustedAuthors: []string{"renovate[bot]"}, PlanExpiry: 7 * 24 * time.Hour, Policies: Policies{Dir: "policies"},
		},
		Layers: []Layer{
			{
				Dir:       "envs/{environment}/*",
				VarFiles:  []string{},
				Vars:      map[string]string{"size": "1.10", "on": "true"},
				Toolchain: Toolchain{Tool: "terraform"},
			},
		},
	}
	for _, text := range []string{sample, "\uFEFF---" + strings.ReplaceAll(sample, "\n", "\r\n\r\n") + "---\n"} {
		got, err := Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestMistakesGiveTheirPlaceAndRemedy(t *testing.T) {
	bomb := "x-0: &a0 {dir: a}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"envronmets: []": `1:1: unknown key "envronmets"; did you mean "environments"?`,
		"environments:\n- name: a\n  Approvals: 1": `3:3: unknown key "Approvals"; ` +
			`did you mean "approvals"?`,
		"environments: [dev]": "1:16: `environments` needs `key: value` lines here, " +
			"such as `name: dev`",
		"environments:\n- soak: 1m":                 "2:3: `environments` needs `name` here",
		"environments:\n- name: a\n  soak: 30":      "3:9: `soak`: \"30\" is not a duration",
		"environments:\n- name: a\n  approvals: -1": "3:14: `approvals`: \"-1\" is not a whole number",
		"environments:\n- name: a\n  approvals:":    "`approvals` has no value",
		"environments:\n- name: a\n  approvers: [bob]": `3:15: ` + "`approvers`" +
			`: "bob" is not "@user" or "@org/team"`,
		"environments:\n- name: a\n  approvers: [@bo]":               "put quotes around",
		"environments: [{name: a}, {name: A}]":                       "twice",
		"environments: [{name: a, checks: [terrace/apply]}]":         "cannot wait for itself",
		"environments: [{name: a, approvals: 0, approvers: ['@b']}]": "would never be asked",
		"tool: tofu\ntool: tofu":                                     "2:1: \"tool\" is already set on line 1",
		"auto_merge: true":                                           "is not merge, squash or rebase",
		"version: 1.10":                                              `"1.10" is not an exact version`,
		"drift: {every: 1s}":                                         "at least 1m",
		"policies: {dir: ../x}":                                      "inside the repository",
		"ignore: a":                                                  "needs a list",
		`ignore: [old\stuff]`:                                        "is not a glob",
		"layers:\n- dir: a\n  workspace: {environment}": "3:14: `workspace` needs a single value here; " +
			"put quotes",
		"layers:\n- dir: a\n  workspace: -x":            "is not a workspace name",
		"layers:\n- dir: a\n  vars: {a: '{envronmet}'}": `did you mean "environment"?`,
		"layers:\n\t- dir: a":                           "indent with spaces",
		"layers: [&a {<<: *a}]":                         "merge themselves",
		"tool: tofu\n---\ntool: tofu":                   "a second YAML document",
		"risks: [{kind: fun, types: [a]}]":              "1:9: a risk's `kind`",
		bomb + "layers: [*a30]":                         "anchors expand to more than",
	} {
		var located *Error
		if _, err := Parse([]byte(text)); !errors.As(err, &located) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v, want %s", text, err, want)
		}
	}
}

func TestLoad(t *testing.T) {
	for _, tree := range []fstest.MapFS{{}, {File: {Data: []byte("# nothing yet\n")}}} {
		if cfg, err := Load(tree); err != nil || !reflect.DeepEqual(cfg, Config{}) {
			t.Errorf("got %+v, %v", cfg, err)
		}
	}
	_, err := Load(fstest.MapFS{"terrace.yml": {}})
	if err == nil || !strings.Contains(err.Error(), "named terrace.yaml") {
		t.Errorf("a misnamed file gives %v", err)
	}
}

func TestInvalidRisksNameTheirFault(t *testing.T) {
	types := []string{"acme_*"}
	for want, rule := range map[string]Risk{
		"`kind`":       {Kind: "high", Types: types},
		"`types`":      {Kind: "data"},
		"empty name":   {Kind: "data", Types: []string{""}},
		"`to` needs":   {Kind: "access", Types: types, To: []string{"true"}},
		"whole resour": {Kind: "data", Types: types, Attributes: []string{"size"}},
	} {
		if err := rule.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", rule, err, want)
		}
	}
	if err := (Risk{Kind: "data", Types: types}).Validate(); err != nil {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("layers: [{dir: '{a,{b}}/[', only: [x]}]\nnoise: [{resources: ['*'], attributes: [a]}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cfg, err := Parse(data)
		var located *Error
		if err != nil {
			if !errors.As(err, &located) || located.Line < 1 {
				t.Fatalf("no place in %v", err)
			}
			return
		}
		for _, layer := range cfg.Layers {
			glob.Compile(layer.Dir)
		}
		written, err := yaml.Marshal(cfg)
		if err == nil {
			_, err = Parse(written)
		}
		if err != nil {
			t.Fatalf("%v, in what was accepted and written again:\n%s", err, written)
		}
	})
}
