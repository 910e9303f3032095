package diff

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func value(t rapid.TB, text string) Value {
	t.Helper()
	var v Value
	if err := jsonv2.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func holding(text string) string {
	literal, _ := json.Marshal(text)
	return `{"v": ` + string(literal) + `}`
}

func lines(before, after Value) []string {
	var all []string
	holdsSecret := func(text string) bool { return strings.Contains(text, "s3cr<t") }
	for _, e := range NewComparer(holdsSecret).Compare(before, after) {
		line := e.Line()
		all = append(all, fmt.Sprintf("%c %s: %s", line.Sign(), line.Path, line.Values(60)))
	}
	return all
}

func TestCompare(t *testing.T) {
	long := strings.Repeat("x", 900)
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"numbers above 2^53": {
			`{"n": 9007199254740992}`, `{"n": 9007199254740993}`, []string{"~ n: 9007199254740992 → 9007199254740993"},
		},
		"empty is like null": {`{"a": null, "b": "", "c": []}`, `{"a": {}, "b": null}`, nil},
		"a first tag":        {`{"tags": null}`, `{"tags": {"a.b": "1"}}`, []string{`+ tags["a.b"]: "1"`}},
		"a rule joins a set": {`{"r": [{"p": 443}]}`, `{"r": [{"p": 22, "x": ""}, {"p": 443}]}`, []string{"+ r: {p: 22}"}},
		"a named rule changes": {
			`{"r": [{"name": "a", "p": 1}, {"name": "b"}]}`,
			`{"r": [{"name": "b"}, {"name": "a", "p": 2}]}`,
			[]string{`~ r["a"].p: 1 → 2`},
		},
		"a like rule changes": {
			`{"r": [{"k": 1, "p": 1}, {"k": 2}]}`, `{"r": [{"k": 1, "p": 2}, {"k": 2}]}`, []string{"~ r[0].p: 1 → 2"},
		},
		"a single block":   {`{"b": [{"on": true}]}`, `{"b": [{"on": false}]}`, []string{"~ b.on: true → false"}},
		"order":            {`{"l": [1, 2]}`, `{"l": [2, 1]}`, []string{"~ l: (order changes)"}},
		"order and more":   {`{"l": [1, 2]}`, `{"l": [2, 1, 3]}`, []string{"+ l: 3", "~ l: (order changes)"}},
		"one action more":  {holding(`{"Action": "a"}`), holding(`{"Action": ["a", "b"]}`), []string{`+ v.Action: "b"`}},
		"JSON reformatted": {holding(`{"a":1}`), holding(`{ "a": 1 }`), []string{"~ v: (only formatting changes)"}},
		"YAML":             {holding("a:\n  b: 1\nc: x\n"), holding("a:\n  b: 2\nc: x\n"), []string{"~ v.a.b: 1 → 2"}},
		"a YAML comment":   {holding("# one\na: 1\n"), holding("# two\na: 1\n"), []string{`~ v: "# one" → "# two"`}},
		"YAML with aliases": {
			holding("a: &x [1]\nb: *x\n"), holding("a: &x [2]\nb: *x\n"), []string{`~ v: "a: &x [1]" → "a: &x [2]"`},
		},
		"a script": {holding("set -e\nrun\n"), holding("set -e\ncheck\nrun\n"), []string{`+ v: "check"`}},
		"an escaped secret": {
			holding(`{"p": "s3cr\u003ct", "n": 1}`),
			holding(`{"p": "s3cr\u003ct", "n": 2}`),
			[]string{"~ v: (sensitive) → (sensitive)"},
		},
		"controls": {holding("a"), holding("\x1b[2J\u202e"), []string{`~ v: "a" → "\x1b[2J\u202e"`}},
		"a late difference": {
			holding(long + "1"), holding(long + "2"), []string{`~ v: …` + long[:20] + `1" → …` + long[:20] + `2"`},
		},
	} {
		if got := lines(value(t, c.before), value(t, c.after)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUnknownAttributeIsNotRemoved(t *testing.T) {
	after := value(t, `{"l": [null]}`)
	after.MarkUnknown(value(t, `{"id": true, "l": [true], "other": false}`))
	want := []string{`~ id: "1" → (known after apply)`, `~ l: "a" → (known after apply)`}
	if got := lines(value(t, `{"id": "1", "l": ["a"]}`), after); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNestingIsBounded(t *testing.T) {
	var v Value
	tooDeep := strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)
	if err := jsonv2.Unmarshal([]byte(tooDeep), &v); !errors.Is(err, ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

// filled draws JSON with nothing empty in it, since Compare takes all empty values to be alike.
func filled(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, min(depth, 2)).Draw(t, "kind")
	if kind == 0 {
		scalars := []string{`1`, `2`, `"a"`, `"b"`, `true`, `"a\nb"`, `"b\na"`, `"{\"a\":1}"`}
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	var items []string
	keys := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"name", "x", "y"}), 1, 3, rapid.ID)
	for _, key := range keys.Draw(t, "keys") {
		items = append(items, []string{1: "", 2: `"` + key + `": `}[kind]+filled(t, depth-1))
	}
	return []string{1: "[", 2: "{"}[kind] + strings.Join(items, ",") + []string{1: "]", 2: "}"}[kind]
}

func TestValuesDifferExactlyWhenALineSaysSo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := value(t, filled(t, 3)), value(t, filled(t, 3))
		if got := lines(before, after); before.Equal(after) != (len(got) == 0) {
			t.Fatalf("%s against %s: %q", before.show(), after.show(), got)
		}
	})
}
