package operator_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/runner/operator"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) operator.File {
	t.Helper()
	file, err := operator.Load(write(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestRulesGiveEachUnitItsOwn(t *testing.T) {
	text := `
pass: [ACME_*, "*_KEY"]
rules:
  - variables: {AWS_REGION: eu-west-1, RETRIES: 3}
  - repositories: [Acme/*]
    environments: [prod]
    plan: {secrets: {AWS_SECRET_ACCESS_KEY: {env: AWS_PROD_READER}}}
    apply: {secrets: {AWS_SECRET_ACCESS_KEY: {file: ` + write(t, "writer\r\n") + `}}}
  - layers: [db-*]
    variables: {AWS_REGION: us-east-1}
    files: {CREDENTIALS: /etc/db.json}
`
	server := map[string]string{
		"AWS_PROD_READER":   "reader",
		"ACME_TEAM":         "a",
		"https_proxy":       "http://u:pw@proxy",
		"TERRACE_STORE_KEY": "k",
		"TF_LOG":            "trace",
		"OTHER":             "o",
	}
	for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		file := load(t, text)
		for _, c := range []struct {
			repository, environment, layer string
			phase                          operator.Phase
			variables                      map[string]string
			secret, readable               string
		}{
			{"acme/infra", "dev", "app", operator.Plan, map[string]string{}, "pw", ""},
			{"other/infra", "prod", "app", operator.Apply, map[string]string{}, "pw", ""},
			{"acme/infra", "prod", "app", operator.Plan, map[string]string{"AWS_SECRET_ACCESS_KEY": "reader"}, "reader", ""},
			{"acme/infra", "prod", "app", operator.Apply, map[string]string{"AWS_SECRET_ACCESS_KEY": "writer"}, "writer", ""},
			{"acme/infra", "dev", "db-main", operator.Plan,
				map[string]string{"AWS_REGION": "us-east-1", "CREDENTIALS": "/etc/db.json"}, "pw", "/etc/db.json"},
		} {
			want := map[string]string{
				"AWS_REGION":  "eu-west-1",
				"RETRIES":     "3",
				"ACME_TEAM":   "a",
				"https_proxy": "http://u:pw@proxy",
			}
			maps.Copy(want, c.variables)
			grant, err := file.Grant(
				server,
				operator.Target{Repository: c.repository, Environment: c.environment, Layer: c.layer},
				c.phase,
			)
			if diff := cmp.Diff(
				want,
				grant.Variables,
			); diff != "" || !slices.Contains(grant.Secrets, c.secret) ||
				strings.Join(grant.Readable, " ") != c.readable {
				t.Errorf("%+v: got %+v, %v\n%s", c, grant, err, diff)
			}
		}
		_, err := file.Grant(nil, operator.Target{Repository: "acme/infra", Environment: "prod"}, operator.Plan)
		if err == nil || !strings.Contains(err.Error(), "AWS_PROD_READER is not set") {
			t.Errorf("a missing secret gave %v", err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"rules:\n  - stages: [prod]":                        "stages",
		"rules:\n  - environments:\n    files: {A: /a}":     "line 2: environments has no value",
		"allow:\n  providers:":                              "line 2: providers has no value",
		"rules: [{repositories: [infra]}]":                  "OWNER/infra",
		"rules: [{layers: ['[']}]":                          "not a valid pattern",
		"rules: [{}, {plan: {files: {A: a.json}}}]":         `rule 2: path "a.json" must be absolute`,
		"rules: [{variables: {TF_CLI_ARGS_plan: x}}]":       "Terrace controls it",
		"rules: [{variables: {'A=B': x}}]":                  "not the name of a variable",
		"rules: [{secrets: {A: {env: TERRACE_STORE_KEY}}}]": "Terrace's own settings",
		"rules: [{secrets: {A: {}}}]":                       "either env or file",
		"rules: [{before_init: [{name: a}]}]":               "a name and a command",
		"pass: [A]\n---\npass: [B]":                         "more than one YAML document",
		strings.Repeat("#", 2<<20):                          "larger than 1 MB",
	} {
		if _, err := operator.Load(write(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func TestAllowListsSeeThroughSpellings(t *testing.T) {
	allow := load(t, "allow: {providers: [hashicorp/*], modules: [github.com/acme/*, terraform-aws-modules/**]}").Allow
	for source, want := range map[string]bool{
		"github.com/acme/modules//vpc?ref=v1":                    true,
		"git::https://github.com/Acme/modules.git//vpc":          true,
		"git@github.com:acme/modules.git":                        true,
		"git::ssh://git@github.com/acme/modules.git?ref=a/b":     true,
		"registry.terraform.io/terraform-aws-modules/vpc/aws":    true,
		"terraform-aws-modules/iam/aws//modules/role":            true,
		"github.com/acme-evil/modules":                           false,
		"git::https://github.com/acme/..":                        false,
		"git::https://github.com/acme/%2e%2e%2fother%2fmodules":  false,
		"git::https://github.com@example.com/acme/modules":       false,
		"git::https://example.com#@github.com/acme/modules":      false,
		"git::https://example.com/x?a=@github.com/acme/modules":  false,
		"git::https://github.com/acme/modules//../../other/repo": false,
	} {
		if err := allow.Module(source); (err == nil) != want {
			t.Errorf("%s: %v", source, err)
		}
	}
	for source, want := range map[string]bool{
		"registry.opentofu.org/hashicorp/aws": true,
		"example.com/hashicorp/aws":           false,
		"registry.terraform.io/other/aws":     false,
	} {
		if err := allow.Provider(source); (err == nil) != want {
			t.Errorf("%s: %v", source, err)
		}
	}
	if load(t, "allow: {modules: []}").Allow.Module("a/b/c") == nil || load(t, "").Allow.Module("a/b/c") != nil {
		t.Error("an empty list must allow nothing, and a missing one everything")
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/operator-file.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		load(t, string(example[1]))
	}
}

func TestASecretSavedAsUTF16IsNamed(t *testing.T) {
	file := load(t, "rules: [{secrets: {KEY: {file: "+write(t, "\xff\xfek\x00")+"}}}]")
	if _, err := file.Grant(
		nil,
		operator.Target{},
		operator.Plan,
	); err == nil ||
		!strings.Contains(err.Error(), "save it as UTF-8") {
		t.Errorf("got %v", err)
	}
}
