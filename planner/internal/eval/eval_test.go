package eval

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func parse(code string) hclsyntax.Expression {
	expr, diagnostics := hclsyntax.ParseExpression([]byte(code), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		panic(diagnostics)
	}
	return expr
}

func TestWhatIsKnownOfAString(t *testing.T) {
	for code, want := range map[string]string{
		`"a/${x}/${x}${x}.json"`:                       "a/*/*.json",
		`x ? "a" : "b"`:                                "a b",
		`"${x}" == "a" || true ? "a" : "b"`:            "a",
		`{ a = "1", b = "2" }[x]`:                      "1 2",
		`lookup({ a = x }, "b", "c")`:                  "c",
		`try({}.a, "b")`:                               "b",
		`coalesce(null, "", x, "b", "c")`:              "* b",
		`format("%s/%03d/%s%%", "a", 1, "b")`:          "a/*/b%",
		`[for v in ["a", "b"] : upper(v) if x][0]`:     "A B",
		`merge([for k in ["a"] : { (k) = "1" }]...).a`: "1",
		`basename("a/${x}b")`:                          "*b",
		`dirname("./a/b")`:                             "./a",
		`element(sort(distinct(["b", "a", "b"])), 1)`:  "b",
		`[{ p = "a" }][*].p[0]`:                        "",
		`jsondecode("{\"a\": [\"b${x}\"]}").a[0]`:      "b*",
		`"%{for v in ["a", "b"]}${v}%{endfor}"`:        "ab",
		`"${1e99999999}x"`:                             "*x",
		`timestamp()`:                                  "*",
	} {
		if got := strings.ReplaceAll(strings.Join(Texts(Literal(parse(code))), " "), Hole, "*"); got != want {
			t.Errorf("%s gives %q, want %q", code, got, want)
		}
	}
}

// text draws an expression that gives a string, and may use the variable x.
func text(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{`x`, `"a"`, `"B/c"`, `""`}).Draw(t, "leaf")
	}
	form := rapid.SampledFrom([]string{
		`"${%s}-${%s}${%s}"`, `(%s == %s ? %s : "z")`, `lower(format("%%s/%%s%%s", %s, %s, %s))`, `join(%s, [%s, %s])`,
		`lookup({ a = %s }, %s, %s)`, `merge({ a = %s }, { (%s) = %s }).a`, `[for v in [%s, %s, "z"] : v if v != %s][0]`,
		`concat(compact([%s, %s]), [%s])[0]`, `flatten([[%s], distinct([%s, %s])])[1]`, `values({ (%s) = %s, k = %s })[0]`,
		`trimprefix(trimsuffix(%s, %s), %s)`, `replace("${%s}${%s}", "a-", %s)`,
	}).Draw(t, "form")
	return fmt.Sprintf(form, text(t, depth-1), text(t, depth-1), text(t, depth-1))
}

// What is known without x must allow for what HCL computes with it: otherwise a file could be missed.
func TestPartialValuesCoverTheRealOnes(t *testing.T) {
	functions := map[string]function.Function{
		"lower": stdlib.LowerFunc, "format": stdlib.FormatFunc, "join": stdlib.JoinFunc,
		"lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc, "concat": stdlib.ConcatFunc, "compact": stdlib.CompactFunc,
		"flatten": stdlib.FlattenFunc, "distinct": stdlib.DistinctFunc, "values": stdlib.ValuesFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc, "replace": stdlib.ReplaceFunc,
	}
	rapid.Check(t, func(t *rapid.T) {
		code, x := text(t, 2), rapid.SampledFrom([]string{"a", "", "k", "B/c"}).Draw(t, "x")
		real, diagnostics := parse(code).Value(&hcl.EvalContext{
			Functions: functions, Variables: map[string]cty.Value{"x": cty.StringVal(x)},
		})
		if diagnostics.HasErrors() {
			return
		}
		for _, known := range []Value{Unknown, Text(x)} {
			patterns := Texts(NewScope(nil, &Budget{}).With("x", known).Eval(parse(code)))
			if !slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, real.AsString()) }) {
				t.Fatalf("%s is %q, but with x = %q it gives %q", code, real.AsString(), known, patterns)
			}
		}
	})
}
