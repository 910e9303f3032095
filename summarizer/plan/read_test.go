package plan_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

var change = plantest.Change

// read also takes the summary through JSON, as the store does.
func read(t testing.TB, planJSON []byte) *plan.Plan {
	t.Helper()
	p, err := plan.Read(planJSON, []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	var stored plan.Plan
	if err := json.Unmarshal([]byte(plantest.Encode(p)), &stored); err != nil {
		t.Fatal(err)
	}
	return &stored
}

func withOutput(action, before, after string) plantest.Object {
	return plantest.Object{"output_changes": plantest.Object{"url": plantest.Output(action, before, after)}}
}

func withInvocation(payload string) plantest.Object {
	return plantest.Object{"action_invocations": []plantest.Object{
		{
			"address": "action.a_run.x", "type": "a_run", "name": "x", "config_values": plantest.Object{"payload": payload},
			"config_sensitive": plantest.Object{},
		},
	}}
}

func TestCountsAndHasChanges(t *testing.T) {
	same := change("a_b.c", "no-op", `{}`, `{}`)
	for name, c := range map[string]struct {
		planJSON []byte
		counts   plan.Counts
		changes  bool
	}{
		"nothing": {plantest.Document(withOutput("no-op", `1`, `1`), same, nil), plan.Counts{}, false},
		"drift alone": {
			plantest.Document(plantest.Object{"resource_drift": []plantest.Resource{change("a_b.c", "delete", `{}`, "")}}),
			plan.Counts{},
			false,
		},
		"a read alone": {plantest.JSON(change("data.a_b.c", "read", "", `{}`)), plan.Counts{}, false},
		"both replacements": {
			plantest.JSON(change("a_b.c", "delete,create", `{}`, `{}`), change("a_b.d", "create,delete", `{}`, `{}`)),
			plan.Counts{Replace: 2},
			true,
		},
		"deposed": {
			plantest.JSON(same, change("a_b.c", "delete", `{}`, "").Set("deposed", "00a1")), plan.Counts{Delete: 1}, true,
		},
		"move":   {plantest.JSON(same.Set("previous_address", "a_b.old")), plan.Counts{Move: 1}, true},
		"import": {plantest.JSON(same.With("importing", `{}`)), plan.Counts{Import: 1}, true},
		"forget": {plantest.JSON(change("a_b.c", "forget", `{}`, "")), plan.Counts{Forget: 1}, true},
		"forget and create": {
			plantest.JSON(change("a_b.c", "forget,create", `{}`, `{}`)), plan.Counts{Create: 1, Forget: 1}, true,
		},
		"unknown action":  {plantest.JSON(change("a_b.c", "hibernate", `{}`, `{}`)), plan.Counts{}, true},
		"outputs":         {plantest.Document(withOutput("delete", `1`, "")), plan.Counts{}, true},
		"provider action": {plantest.Document(withInvocation("a")), plan.Counts{}, true},
		"deferred": {
			plantest.Document(plantest.Object{
				"deferred_changes": []plantest.Object{{"resource_change": change("a_b.c", "delete", `{}`, "")}},
			}),
			plan.Counts{},
			true,
		},
	} {
		if p := read(t, c.planJSON); p.Counts != c.counts || p.HasChanges() != c.changes {
			t.Errorf("%s: got %+v and changes %t", name, p.Counts, p.HasChanges())
		}
	}
}

func TestShapeIgnoresCountsAndValues(t *testing.T) {
	shape := func(changes ...plantest.Resource) string { return read(t, plantest.JSON(changes...)).Shape() }
	one := shape(change(`module.m["a]"].a_b.c[0]`, "update", `{"v": 1}`, `{"v": 2}`))
	if one != shape(change(`module.m["b"].a_b.c[0]`, "update", `{"v": 3}`, `{"v": 4}`),
		change(`module.m["b"].a_b.c[1]`, "update", `{}`, `{}`)) {
		t.Error("more instances changed the shape")
	}
	if one == shape(change(`module.m["a]"].a_b.c[0]`, "delete,create", `{"v": 1}`, `{"v": 2}`)) {
		t.Error("another action kept the shape")
	}
}

func TestWhatIsNotAPlanIsNamed(t *testing.T) {
	whole := string(plantest.JSON(change("a_b.c", "create", "", `{"password": "CANARY"}`)))
	for input, want := range map[string]string{
		" \r\n":                 "is empty",
		"PK\x03\x04tfplan":      "binary plan",
		"Terraform will create": "text of a plan",
		whole[:len(whole)/2]:    "cut off",
		whole + "}":             "broken at byte",
		`{"version": 4, "terraform_version": "1.9.0", "lineage": "a", "resources": []}`: "state file",
		`{"format_version": "1.0", "terraform_version": "1.9.0", "values": {}}`:         "state file",
		`{"format_version": "1.0"}`:                                       "empty state",
		`{"@level":"info","@message":"Terraform 1.9.0"}` + "\n{}":         "plan -json",
		`{"name": "package"}`:                                             "no format_version",
		`{"format_version": "2.0", "resource_changes": []}`:               "upgrade Terrace",
		`{"format_version": "1.2", "resource_changes": "CANARY"}`:         "wrong type",
		string(plantest.JSON(change("a_b.c", "create", "", nested(300)))): "levels deep",
	} {
		_, err := plan.Read([]byte(input), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%.60q: got %v, want %q", input, err, want)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestPlanSavedByPowerShell(t *testing.T) {
	clean := plantest.JSON(change(`a_b.c["é😀"]`, "update", `{"v": "é"}`, `{"v": "ü"}`))
	text := string(clean) + "\r\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{little, big, "\ufeff" + text} {
		if !reflect.DeepEqual(read(t, []byte(saved)), read(t, clean)) {
			t.Errorf("%.12q… reads differently", saved)
		}
	}
}

func TestRenames(t *testing.T) {
	queue := func(name string, delay int) string {
		return fmt.Sprintf(`{"name": %q, "delay": %d, "a": 1, "b": 2, "c": 3}`, name, delay)
	}
	p := read(t, plantest.JSON(
		change("a_queue.q[0]", "delete", queue("mail", 1), ""), change("a_queue.q[1]", "delete", queue("jobs", 1), ""),
		change("a_queue.q[2]", "delete", queue("gone", 1), ""),
		change("a_disk.old", "delete", `{"size": 1}`, ""),
		change(`a_queue.q["jobs"]`, "create", "", queue("jobs", 1)),
		change(`a_queue.q["mail"]`, "create", "", queue("mail", 9)),
		change(`a_queue.q["new"]`, "create", "", queue("new", 1)),
		change("a_disk.x", "create", "", `{"size": 1}`), change("a_disk.y", "create", "", `{"size": 1}`)))
	for i, want := range []string{`a_queue.q["mail"]`, `a_queue.q["jobs"]`, "", ""} {
		if got := p.Changes[i].RenamedTo; got != want {
			t.Errorf("%s: renamed to %q, want %q", p.Changes[i].Address, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(plantest.Document(withOutput("update", `[1]`, `{"a": "b"}`),
		change(`a_b.c["k"]`, "delete,create", `{"p": "a: 1\nb: 2", "s": ["x"]}`, `{"p": "{\"a\": 1}"}`).
			With("after_unknown", `{"s": [true]}`).With("before_sensitive", `{"s": true}`).With("replace_paths", `[["p", 0]]`)))
	f.Add(plantest.Document(withInvocation("a"), change("a_b.c", "delete", `{"name": "n"}`, ""),
		change("a_b.d", "create", "", `{"name": "n"}`)))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, planJSON []byte) {
		p, err := plan.Read(planJSON, []byte("key"))
		if err != nil {
			return
		}
		if again := read(t, planJSON); again.Digest != p.Digest || !p.Errored && !again.RemainderOf(p) {
			t.Error("a plan is not the same as itself")
		}
	})
}

// BenchmarkRead50MB has a target of 2 s and 600 MB.
// Its plan is all changes, which costs more than state or configuration.
func BenchmarkRead50MB(b *testing.B) {
	var changes []plantest.Resource
	for i := range 15800 {
		instance := func(ami string) string {
			attributes := plantest.Object{
				"ami":      ami,
				"password": fmt.Sprintf("secret-%x", i*7919),
				"tags":     plantest.Object{"Name": fmt.Sprint("node-", i), "team": "core"},
				"disk":     []plantest.Object{{"size": 20, "encrypted": true}, {"size": 100, "encrypted": true}},
			}
			for n := range 36 {
				attributes[fmt.Sprint("attribute_", n)] = fmt.Sprintf("value-%d-of-%012d", n, i)
			}
			return plantest.Encode(attributes)
		}
		changes = append(changes, change(fmt.Sprintf("aws_instance.node[%d]", i), "update", instance("ami-1"),
			instance("ami-2")).With("after_sensitive", `{"password": true}`))
	}
	planJSON := plantest.JSON(changes...)
	b.SetBytes(int64(len(planJSON)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := plan.Read(planJSON, []byte("key")); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(len(planJSON))/1e6, "MB/plan")
}
