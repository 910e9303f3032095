package glob

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name  string
		asPath, asText bool
	}{
		{"*", "a/b", false, true},
		{"a?b", "a/b", false, true},
		{"a/**", "a", true, false},
		{"**.md", "docs/a.md", true, true},
		{"{a,b{c,d}}", "bd", true, true},
		{"{prod}", "dev", false, false},
		{"us-east-[12]", "us-east-2", true, true},
		{"[!a-c]", "b", false, false},
		{"apps/[id]", "apps/[id]", true, true},
		{"*[*]", "list[12]", true, true},
		{`*:\*`, "s3:*", true, true},
		{`*:\*`, "s3:Get", false, false},
		{"{a[", "{a[", true, true},
		{strings.Repeat("*a", 40) + "b", strings.Repeat("a", 200), false, false},
	} {
		asPath, asText := Match(c.pattern, c.name), MatchText(c.pattern, c.name)
		if asPath != c.asPath || asText != c.asText {
			t.Errorf("%s on %s gives %v as a path and %v as text", c.pattern, c.name, asPath, asText)
		}
	}
}

func TestCapture(t *testing.T) {
	for _, c := range []struct{ glob, name, want string }{
		{"envs/{environment}/**", "envs/prod", "map[environment:prod] true"},
		{"**/{layer}-{environment}", "a/b/shop-api-dev", "map[environment:dev layer:shop-api] true"},
		{"{x}/{x}", "a/b", "map[] false"},
		{"{a,b/c*}/?", "b/cd/e", "map[] true"},
		{"*", "a/b", "map[] false"},
	} {
		if captured, ok := Compile(c.glob).Capture(c.name); fmt.Sprint(captured, ok) != c.want {
			t.Errorf("%s on %s gives %v %v", c.glob, c.name, captured, ok)
		}
	}
}

func TestAQuotedNameMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOf(rapid.RuneFrom([]rune(`a/*?{}[],\.(é `))).Draw(t, "name")
		if !Compile(Quote(name)).Match(name) {
			t.Fatalf("%q does not match itself when quoted", name)
		}
	})
}

func TestWellFormedGlobsMeanWhatTheyDoToTerraform(t *testing.T) {
	segments := rapid.SampledFrom([]string{"a", "*", "**", "?", "a*", "*b", "{a,b}", "{a,{b,ab}}", "[ab]", "[!a]", `\a`})
	names := rapid.SampledFrom([]string{"a", "b", "ab", "c"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(segments, 1, 3).Draw(t, "pattern"), "/")
		name := strings.Join(rapid.SliceOfN(names, 3, 4).Draw(t, "name"), "/")
		if got := Match(pattern, name); got != doublestar.MatchUnvalidated(pattern, name) {
			t.Fatalf("%s on %s gives %v", pattern, name, got)
		}
	})
}
