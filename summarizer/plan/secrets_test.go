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

func TestSecretsInsideAMarkedDocumentAreHidden(t *testing.T) {
	const values = "auth:\n  password: CANARY\nenv:\n- {name: DB_TOKEN, value: 98765}\nurl: x7CANARY9q\n" +
		"word: canary\nport: 80\ntls: true\npull: IfNotPresent\nzone: us-east-1\nruntime: python3.12\n"
	helm := change("helm_release.a", "update",
		plantest.Encode(plantest.Object{"values": []string{values}, "metadata": `{"word": "canary"}`}),
		plantest.Encode(plantest.Object{"values": []string{values}, "manifest": "kind: Pod\nargs: [canary]\n"})).
		With("before_sensitive", `{"values": [true]}`)
	other := change("a_b.c", "create", "", plantest.Encode(plantest.Object{
		"a": "db://CANARY@host", "b": "x7CANARY9q", "c": 98765, "copy": `{"word": "canary"}`,
		"d":    base64.StdEncoding.EncodeToString([]byte("CANARY")),
		"port": 80, "tls": true, "pull": "IfNotPresent", "region": "us-east-1", "runtime": "python3.12",
	}))
	p := read(t, plantest.JSON(helm, other))
	var shown []string
	for _, line := range slices.Concat(p.Changes[0].Lines, p.Changes[1].Lines) {
		if value := line.Before + line.After; strings.ReplaceAll(value, "(sensitive)", "") != "" {
			shown = append(shown, value)
		}
	}
	want := []string{"80", `"IfNotPresent"`, `"us-east-1"`, `"python3.12"`, "true"}
	if !slices.Equal(shown, want) {
		t.Errorf("shows %q", shown)
	}
}

// copied is what is kept of a plan in which a resource has a marked document and a text, and another has that text too.
func copied(t *testing.T, document, text string) string {
	before := plantest.Encode(plantest.Object{"values": document, "copy": text})
	return plantest.Encode(read(t, plantest.JSON(
		change("helm_release.a", "update", before, `{}`).With("before_sensitive", `{"values": true}`),
		change("a_b.c", "create", "", plantest.Encode(plantest.Object{"copy": text})))))
}

func TestCopiesOfAMarkedDocumentAreHidden(t *testing.T) {
	const secret = "CANARY-h7Qp2xLw"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range [][2]string{
		{"users: {" + secret + ": true}", "for " + secret},
		{"users: {canary: true}", `{"users": {"canary": true}}`},
		{"password: " + secret + "\n---\nhello\n", secret},
		{"password: " + secret + "\n---\n{{ broken", secret},
		{"- " + secret, secret},
		{"data: {pw: " + encode(secret) + "}", secret},
		{encode("password: canary"), "canary"},
		{"login: canary", encode(`{"login": "canary"}`)},
		{"login: canary", "Sign in with canary."},
		{"webhook_path: /T0/" + secret, "https://example.com/T0/" + secret},
		{"password: " + secret, encode(secret + "!!")},
		{"password: " + secret, encode(":" + secret + "!!")},
		{"password: " + secret, encode("a:" + secret + "!!")},
	} {
		if kept := copied(t, c[0], c[1]); strings.Contains(strings.ToLower(kept), "canary") || strings.Contains(kept, c[1]) {
			t.Errorf("%q shows through %q: %s", c[0], c[1], kept)
		}
	}
}

func TestWhatOnlyRefersToACredentialIsShown(t *testing.T) {
	const document = "auth: {existingSecret: prod}\nenv: [{valueFrom: {secretKeyRef: {name: db, key: password}}}]\n" +
		"secrets: {namespace: default, type: Opaque}\nprivateNetwork: {cidr: 0.0.0.0/0}\nsslPassthrough: enabled\n" +
		"token: {expirationSeconds: 3600}\ntls: {secretName: shop}\ntag: 3fa9c1d07be2\nimagePullPolicy: Always\n"
	for _, text := range strings.Fields("prod password default Opaque 0.0.0.0/0 enabled 3600 shop 3fa9c1d07be2 " +
		"imagePullPolicy") {
		if kept := copied(t, document, text); strings.Count(kept, text) != 2 {
			t.Errorf("%s is hidden: %s", text, kept)
		}
	}
}
