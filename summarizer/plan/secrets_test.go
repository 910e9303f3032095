package plan_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

func TestSecretsKnownOnlyElsewhereAreHidden(t *testing.T) {
	const secret = "CANARY<1>"
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	copies := change(`a_b.c["`+secret+`"]`, "update", `{"url": "old"}`,
		plantest.Encode(plantest.Object{
			"url": "db://" + secret, "b64": encoded, "map": plantest.Object{secret: 1}, "plain": "shown",
		})).
		With("replace_paths", plantest.Encode([][]string{{"map", secret}})).With("importing", `{"id": "CANARY-import"}`)
	for name, fields := range map[string]plantest.Object{
		"variable": {"variables": plantest.Object{"p": plantest.Object{"value": secret}},
			"configuration": plantest.Object{
				"root_module": plantest.Object{"variables": plantest.Object{"p": plantest.Object{"sensitive": true}}},
			}},
		"data source": {
			"prior_state": plantest.Object{
				"values": plantest.Object{"root_module": plantest.Object{"child_modules": []plantest.Object{{
					"resources": []plantest.Object{
						{"mode": "data", "values": plantest.Object{"s": secret}, "sensitive_values": plantest.Object{"s": true}},
					}}}}},
			},
		},
		"old output": {
			"prior_state": plantest.Object{
				"values": plantest.Object{"outputs": plantest.Object{"o": plantest.Object{"sensitive": true, "value": secret}}},
			},
		},
		"drift": {
			"resource_drift": []plantest.Resource{
				change("a_b.d", "delete", plantest.Encode(plantest.Object{"s": secret}), "").With("before_sensitive", "true"),
			},
		},
	} {
		fields["checks"] = []plantest.Object{
			{
				"status":    "fail",
				"instances": []plantest.Object{{"status": "fail", "problems": []plantest.Object{{"message": "bad " + secret}}}},
			},
		}
		planJSON := plantest.Document(fields, copies)
		kept := plantest.Encode(read(t, planJSON))
		if strings.Contains(kept, "CANARY") || strings.Contains(kept, encoded) || !strings.Contains(kept, "shown") {
			t.Errorf("%s: %s", name, kept)
		}
		if !slices.Contains(plan.Secrets(planJSON), secret) {
			t.Errorf("%s: Secrets lacks it", name)
		}
	}
}

func TestSecretIsHiddenAsTerraformWritesAnInstanceKey(t *testing.T) {
	const address = `a_b.c["CANARY\"$${1%%{2"]`
	planJSON := plantest.JSON(
		change(address, "create", "", `{"s": "CANARY\"${1%{2"}`).With("after_sensitive", `{"s": true}`))
	if got := read(t, planJSON).Changes[0].Address; got != "a_b.c[(sensitive)]" {
		t.Errorf("the address is %s", got)
	}
	if got := plan.Scrub(address+": Creating...", plan.Secrets(planJSON)); got != `a_b.c["(sensitive)"]: Creating...` {
		t.Errorf("the log is %s", got)
	}
}

func TestNoMasksNoValues(t *testing.T) {
	p := read(t, plantest.JSON(change("a_b.c", "update", `{"tags": {"CANARY": "a"}}`, `{"tags": {"CANARY": "CANARY"}}`).
		With("before_sensitive", "null").With("after_sensitive", "null")))
	if kept := plantest.Encode(p); strings.Contains(kept, "CANARY") || !strings.Contains(kept, "tags") || !p.Unmasked {
		t.Error(kept)
	}
}

func TestScrub(t *testing.T) {
	secrets := []string{"abcd", "cdef", "x", "", `p"w<d`, "-----BEGIN-----\nMIIEvQIBADANBg\n}", "correct horse battery"}
	for text, want := range map[string]string{
		"nothing } here, next":               "nothing } here, next",
		"1 abcdef 2 abcd":                    "1 (sensitive) 2 (sensitive)",
		`pin = "x"`:                          "pin = (sensitive)",
		`"p\"w<d" "p\"w\u003cd" p%22w%3Cd`:   `"(sensitive)" "(sensitive)" (sensitive)`,
		"  3:   MIIEvQIBADANBg":              "  3:   (sensitive)",
		"│ got correct horse\n│ battery too": "│ got (sensitive) too",
	} {
		if got := plan.Scrub(text, secrets); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
