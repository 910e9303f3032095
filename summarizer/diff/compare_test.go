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
		values, _ := line.Values(100)
		if line.Blank {
			values += " (blank)"
		}
		all = append(all, fmt.Sprintf("%c %s: %s", line.Sign(), line.Path, values))
	}
	return all
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"numbers above 2^53": {
			`{"n": 9007199254740992}`, `{"n": 9007199254740993}`, []string{"~ n: 9007199254740992 → 9007199254740993"},
		},
		"an attribute goes from null to empty": {
			`{"a": null, "b": "", "tags": null}`, `{"a": {}, "b": null, "tags": {}}`,
			[]string{"+ a: {}", `- b: "" (blank)`, "+ tags: {} (blank)"},
		},
		"empty values in a map": {
			`{"m": {"a": null, "b": []}}`, `{"m": {"a": "", "c": {}}}`, []string{`~ m.a: null → ""`, "- m.b: []", "+ m.c: {}"},
		},
		"empty values in a document": {
			holding(`{"Block": {}}`), holding(`{"Allow": {}}`), []string{"+ v.Allow: {}", "- v.Block: {}"},
		},
		"an empty selector": {
			`{"from": [{"pod": 1}]}`, `{"from": [{"pod": 1, "namespaceSelector": {}}]}`,
			[]string{"+ from.namespaceSelector: {}"},
		},
		"a first tag": {`{"tags": null}`, `{"tags": {"a.b": "1"}}`, []string{`+ tags["a.b"]: "1"`}},
		"a rule comes first": {
			`{"r": [{"p": 443}]}`, `{"r": [{"a": "", "n": null, "p": 22}, {"p": 443}]}`, []string{`+ r[0]: {p: 22, a: ""}`},
		},
		"a rule moves and changes": {
			`{"r": [{"name": "b"}, {"name": "c"}, {"name": "a", "p": 1}]}`,
			`{"r": [{"name": "a", "p": 2}, {"name": "b"}, {"name": "c"}]}`,
			[]string{`~ r[0]: (order changes: "a" moves here from [2])`, `~ r["a"].p: 1 → 2`},
		},
		"a like rule changes": {
			`{"r": [{"k": 1, "p": 1}, {"k": 2}]}`, `{"r": [{"k": 1, "p": 2}, {"k": 2}]}`, []string{"~ r[0].p: 1 → 2"},
		},
		"a single block":   {`{"b": [{"on": true}]}`, `{"b": [{"on": false}]}`, []string{"~ b.on: true → false"}},
		"one action more":  {holding(`{"Action": "a"}`), holding(`{"Action": ["a", "b"]}`), []string{`+ v.Action[end]: "b"`}},
		"JSON reformatted": {holding(`{"a":1}`), holding(`{ "a": 1 }`), []string{"~ v: (only formatting changes)"}},
		"YAML":             {holding("a:\n  b: 1\nc: x\n"), holding("a:\n  b: 2\nc: x\n"), []string{"~ v.a.b: 1 → 2"}},
		"a YAML comment beside an edit": {
			holding("#cloud-config\na: 1\n"), holding("a: 2\n"),
			[]string{`- v[line 1]: "#cloud-config"`, `- v[line 2]: "a: 1"`, `+ v[line 1]: "a: 2"`},
		},
		"YAML keys swapped beside an edit": {
			holding("deny: all\nallow: all\nn: 1"), holding("allow: all\ndeny: all\nn: 2"),
			[]string{`~ v[line 1]: (order changes: "allow: all" moves here from [line 2])`, `~ v[line 3]: "n: 1" → "n: 2"`},
		},
		"YAML 1.1's no": {holding("a: 'no'\nb: 1"), holding("a: no\nb: 2"), []string{`~ v.a: "no" → no`, "~ v.b: 1 → 2"}},
		"YAML with aliases": {
			holding("a: &x [1]\nb: *x\n"), holding("a: &x [2]\nb: *x\n"), []string{`~ v[line 1]: "a: &x [1]" → "a: &x [2]"`},
		},
		"a script": {holding("set -e\nrun\n"), holding("set -e\ncheck\nrun\n"), []string{`+ v[line 2]: "check"`}},
		"an escaped secret": {
			holding(`{"p": "s3cr\u003ct", "n": 1}`),
			holding(`{"p": "s3cr\u003ct", "n": 2}`),
			[]string{"~ v: (sensitive) → (sensitive)"},
		},
		"controls": {holding("a"), holding("\x1b[2J\u202e"), []string{`~ v: "a" → "\x1b[2J\u202e"`}},
	} {
		if got := lines(value(t, c.before), value(t, c.after)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestUnknownAttributeIsNotRemoved(t *testing.T) {
	after := value(t, `{"l": [null]}`)
	after.MarkUnknown(value(t, `{"id": true, "l": [true], "other": false}`))
	want := []string{`~ id: "1" → (known after apply)`, `~ l[0]: "a" → (known after apply)`}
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

func TestALongValueKeepsEveryDifference(t *testing.T) {
	for _, filler := range []string{strings.Repeat("x", 900), strings.Repeat("some words, ", 20_000)} {
		line := Edit{
			Before: text(filler + " one " + filler + " two " + filler),
			After:  text(filler + " uno " + filler + " dos " + filler),
		}.Line()
		values, whole := line.Values(100)
		for _, word := range []string{"one", "two", "uno", "dos"} {
			if !whole || !strings.Contains(values, word) || len(line.After) > longValue {
				t.Errorf("%q is lost, or too much is kept: %.600s", word, values)
			}
		}
	}
}

func TestValuesThatDifferOnlyPastTheLimitStayApart(t *testing.T) {
	line := func(end string) Line {
		return Edit{Before: absent, After: text(strings.Repeat("x", maxValue) + end)}.Line()
	}
	if a := line("a"); a == line("b") || !strings.Contains(a.After, "cut from") {
		t.Error(a.After[maxValue:])
	}
}

func BenchmarkLongText(b *testing.B) {
	for _, size := range []int{2_000, 20_000, 200_000} {
		var before, after strings.Builder
		for i := range size / 2 {
			fmt.Fprintf(&before, "rule %d {\n}\n", i)
			fmt.Fprintf(&after, "rule %d {\n}\n", i+size*(i%10/9))
		}
		b.Run(fmt.Sprint(size, " lines"), func(b *testing.B) {
			for b.Loop() {
				NewComparer(func(string) bool { return false }).Compare(text(before.String()), text(after.String()))
			}
		})
	}
}
