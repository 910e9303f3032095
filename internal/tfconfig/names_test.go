package tfconfig_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/tfconfig"
)

func TestEachToolLoadsItsOwnFiles(t *testing.T) {
	names := strings.Fields(".hidden.tf a_override.tf b.tf b.tf.json b.tofu c.tofu.json d.tfvars e.json override.tofu")
	for tofu, want := range map[bool]string{
		false: "b.tf b.tf.json | a_override.tf",
		true:  "b.tf.json b.tofu c.tofu.json | a_override.tf override.tofu",
	} {
		primary, overrides := tfconfig.Choose(names, tofu)
		if got := strings.Join(primary, " ") + " | " + strings.Join(overrides, " "); got != want {
			t.Errorf("tofu %v: got %s, want %s", tofu, got, want)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, nesting := range []int{500, 5000, tfconfig.MaxNesting} {
		for _, piece := range []string{"(", "[", "{a=", "!", "-", "b ? c :", "b[*]", `"${`, "(]", "! /* c */"} {
			if tfconfig.Check([]byte("a = "+strings.Repeat(piece, nesting+1)), false, nesting) == nil {
				t.Errorf("%q is let past %d", piece, nesting)
			}
			if err := tfconfig.Check([]byte("a = "+strings.Repeat(piece, nesting/4)), false, nesting); err != nil {
				t.Errorf("%q is refused below %d: %v", piece, nesting, err)
			}
		}
	}
}

func TestOnlyDepthCounts(t *testing.T) {
	many := func(piece string) string { return strings.Repeat(piece, tfconfig.MaxNesting+1) }
	for name, c := range map[string]struct {
		text, want string
		json       bool
	}{
		"a long sum":                {text: "a = " + many("1+") + "1", want: "nested"},
		"a loop over lines":         {text: "a = {for b in c : b => " + many("!\n") + "d}", want: "nested"},
		"directives":                {text: `a = "` + many("%{if b}") + `"`, want: "nested"},
		"a long list":               {text: "a = [" + many("-1,") + "]"},
		"lines with comments":       {text: many("a = b.c # why\n")},
		"long JSON":                 {text: "\ufeff[" + many("{},") + "1]", json: true},
		"JSON after a broken quote": {text: "[\n\"a\n, " + many("["), json: true, want: "nested"},
		"long, broken JSON":         {text: "[" + many("{},") + "\n\n}", json: true, want: "line 3"},
	} {
		err := tfconfig.Check([]byte(c.text), c.json, 500)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
