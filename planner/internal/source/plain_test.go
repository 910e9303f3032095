package source

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/terrace/terrace/planner/internal/eval"
)

// show writes a value out. A number and its text look the same, as they do to evaluation.
func show(v eval.Value) string {
	c, ok := v.(*eval.Collection)
	if !ok {
		return fmt.Sprintf("%q", eval.Texts(v))
	}
	text := fmt.Sprintf("(%v %q", c.Map, c.Keys)
	for _, item := range c.Items {
		text += show(item)
	}
	return text + ")"
}

func randomValue(r *rand.Rand, depth int, isJSON bool) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	comma, equals, key := ",", ":", func() string { return pick(`"a"`, `"b c"`, `"é"`, `"1"`) }
	scalars := []string{`"x"`, `""`, `"a\"b\\"`, `"\u00e9\n"`, `"$${a}"`, `"#//"`,
		"0", "-12", "1.50", "1e3", "true", "null"}
	if !isJSON {
		comma, equals = pick(",", ",\n", ", # c\r\n", " /* c */ ,"), pick("=", " : ")
		key = func() string { return pick("a", "b-c", `"é"`, "1", "true") }
		scalars = append(scalars, "<<-E\n  a\n   b\n  E\n", "007")
	}
	kind := r.IntN(3)
	if depth == 0 || kind == 0 {
		return pick(scalars...)
	}
	items := make([]string, r.IntN(3))
	for i := range items {
		if items[i] = randomValue(r, depth-1, isJSON); kind == 1 {
			items[i] = key() + equals + items[i]
		}
	}
	return []string{"", "{", "["}[kind] + strings.Join(items, comma) + []string{"", "}", "]"}[kind]
}

func TestPlainValuesAreReadAsHCLReadsThem(t *testing.T) {
	r, read := rand.New(rand.NewPCG(1, 6)), 0
	const rounds = 3000
	for i := range rounds {
		isJSON := i%2 == 0
		text := fmt.Sprintf("a = %s\n// c\nb = %s", randomValue(r, 3, false), randomValue(r, 3, false))
		if isJSON {
			text = fmt.Sprintf("{\"a\":\n%s}\n", randomValue(r, 3, true))
		}
		if at := r.IntN(len(text)); i%3 == 0 {
			text = strings.ToValidUTF8(text[:at]+text[at+1:], "")
		}
		values, ok := readPlain(text, isJSON)
		want := ParseSettings([]byte(text), isJSON)
		if !ok || isJSON && !json.Valid([]byte(text)) {
			continue
		}
		if read++; want.Fault != nil || show(eval.Object(values)) != show(eval.Object(want.Values)) {
			t.Fatalf("%s\ngives %s\nwant  %s, %v", text, show(eval.Object(values)), show(eval.Object(want.Values)), want.Fault)
		}
	}
	if read < rounds/2 {
		t.Errorf("only %d of %d files were read", read, rounds)
	}
}
