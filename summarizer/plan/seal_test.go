package plan_test

import (
	"flag"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestDigestCoversWhatIsApplied(t *testing.T) {
	secret := func(before, after string) plantest.Resource {
		return change("a_b.c", "update", `{"v": `+before+`}`, `{"v": `+after+`}`).With("after_sensitive", `{"v": true}`)
	}
	base := secret("1", "2")
	seen := map[string]int{}
	for i, planJSON := range [][]byte{
		plantest.JSON(), plantest.JSON(base), plantest.JSON(secret("1", "3")), plantest.JSON(secret("0", "2")),
		plantest.JSON(secret("1", `"2"`)),
		plantest.JSON(base.With("actions", `["delete", "create"]`)),
		plantest.JSON(base.With("actions", `["create", "delete"]`)),
		plantest.JSON(base.With("importing", `{"id": "a"}`)), plantest.JSON(base.With("importing", `{"id": "b"}`)),
		plantest.JSON(base.With("after_unknown", `{"id": true}`)), plantest.JSON(base.With("after_sensitive", `{}`)),
		plantest.JSON(base.Set("previous_address", "a_b.old")), plantest.JSON(base.Set("address", "a_b.d")),
		plantest.JSON(base.Set("deposed", "1")),
		plantest.Document(withOutput("update", "1", "2"), base), plantest.Document(withOutput("update", "1", "3"), base),
		plantest.Document(withInvocation("a"), base), plantest.Document(withInvocation("b"), base),
		plantest.Document(plantest.Object{"errored": true}, base),
	} {
		digest := read(t, planJSON).Digest
		if other, ok := seen[digest]; ok {
			t.Errorf("plans %d and %d have one digest", other, i)
		}
		seen[digest] = i
	}

	other := change("a_b.z", "create", "", `{}`)
	noise := withOutput("no-op", "1", "1")
	noise["timestamp"], noise["resource_drift"] = "2030-01-01T00:00:00Z",
		[]plantest.Resource{change("a_b.e", "update", `{"n": 1}`, `{"n": 2}`)}
	want := read(t, plantest.JSON(base, other)).Digest
	if read(t, plantest.Document(noise, other, change("a_b.e", "no-op", `{"n": 2}`, `{"n": 2}`), base)).Digest != want {
		t.Error("time, drift, order or a no-op changed the digest")
	}
	if p, _ := plan.Read(plantest.JSON(base, other), []byte("another key")); p.Digest == want {
		t.Error("the digest does not depend on the key")
	}
}

func TestRemainderOf(t *testing.T) {
	const old = `{"id": "1", "size": 1, "zone": "a"}`
	create := change("a_b.c", "create", "", `{"size": 2, "net": [{"port": 80}]}`).
		With("after_unknown", `{"id": true, "net": [{"subnet": true}]}`)
	known := change("a_b.c", "create", "", `{"size": 2, "net": [{"port": 80, "subnet": "s-1"}]}`).
		With("after_unknown", `{"id": true}`)
	replace := known.With("actions", `["delete", "create"]`).With("before", old)
	createFirst := replace.With("actions", `["create", "delete"]`)
	update := change("a_b.c", "update", old, `{"id": "1", "size": 2, "zone": "b"}`)
	resize := change("a_b.c", "update", old, `{"id": "1", "size": 2, "zone": "a"}`)
	destroy := change("a_b.c", "delete", old, "")
	for name, c := range map[string]struct {
		approved, now plantest.Resource
		want          bool
	}{
		"an unknown is now known":      {create, known, true},
		"a tainted create is replaced": {create, replace.Set("action_reason", "replace_because_tainted"), true},
		"the destroy half is done":     {replace, known, true},
		"the create half is done":      {createFirst, destroy.Set("deposed", "0a"), true},
		"half an update is done":       {update, update.With("before", `{"id": "1", "size": 2, "zone": "a"}`), true},
		"the move is done":             {update.Set("previous_address", "a_b.old"), update, true},
		"the import is done":           {update.With("importing", `{"id": "1"}`), update, true},
		"a known value is now unknown": {known, create, false},
		"another value": {
			create, known.With("after", `{"size": 2, "net": [{"port": 22, "subnet": "s-1"}]}`), false,
		},
		"one more value": {
			create, known.With("after", `{"size": 2, "public": true, "net": [{"port": 80}]}`), false,
		},
		"one value less":                {create, known.With("after", `{"net": [{"port": 80}]}`), false},
		"a create became a replacement": {create, replace, false},
		"an update became a replacement": {
			update, update.With("actions", `["delete", "create"]`).Set("action_reason", "replace_because_tainted"), false,
		},
		"an update became a create":      {update, update.With("actions", `["create"]`).With("before", "null"), false},
		"a replacement became a destroy": {replace, destroy, false},
		"the other order":                {createFirst, replace, false},
		"another object is destroyed":    {destroy, destroy.With("before", `{"id": "2"}`), false},
		"another object is updated": {
			resize,
			change("a_b.c", "update", `{"id": "2", "size": 1, "zone": "a"}`, `{"id": "2", "size": 2, "zone": "a"}`),
			false,
		},
		"another deposed object":  {createFirst, destroy.With("before", `{"id": "0"}`).Set("deposed", "0a"), false},
		"it now undoes drift too": {resize, resize.With("before", `{"id": "1", "size": 1, "zone": "by hand"}`), false},
		"it now removes something": {
			resize, resize.With("before", `{"id": "1", "size": 1, "zone": "a", "tag": "by hand"}`), false,
		},
		"it starts from another value": {resize, resize.With("before", `{"id": "1", "size": 9, "zone": "a"}`), false},
		"a forget became a destroy":    {destroy.With("actions", `["forget"]`), destroy, false},
		"a new move":                   {update, update.Set("previous_address", "a_b.old"), false},
		"another import": {
			update.With("importing", `{"id": "1"}`), update.With("importing", `{"id": "2"}`), false,
		},
		"another address": {known, known.Set("address", "a_b.d"), false},
	} {
		approved := read(t, plantest.JSON(c.approved, change("a_b.done", "create", "", `{}`)))
		if got := read(t, plantest.JSON(c.now)).RemainderOf(approved); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	for _, c := range [][2]plantest.Object{
		{withOutput("update", "1", "2"), withOutput("update", "1", "3")}, {nil, withOutput("delete", "1", "")},
		{withInvocation("a"), withInvocation("b")}, {nil, withInvocation("a")}, {nil, {"errored": true}},
	} {
		if read(t, plantest.Document(c[1])).RemainderOf(read(t, plantest.Document(c[0]))) {
			t.Errorf("%v is taken for a remainder of %v", c[1], c[0])
		}
	}
}

// Whatever the values, a plan with no unknowns leaves room for no other outcome.
func TestRemainderHasTheApprovedOutcome(t *testing.T) {
	leaf := rapid.SampledFrom([]string{
		`1`, `2`, `"1"`, `[]`, `{}`, `[1]`, `[1,2]`, `[2,1]`, `{"0":1}`, `{"k":1}`, `{"k":[1]}`, `{"k":1,"l":2}`,
	})
	rapid.Check(t, func(rt *rapid.T) {
		object := func() string { return fmt.Sprintf(`{"id":"1","a":%s}`, leaf.Draw(rt, "a")) }
		action := rapid.SampledFrom([]string{"update", "delete,create"}).Draw(rt, "action")
		before, after := object(), object()
		approved := read(t, plantest.JSON(change("a_b.c", action, before, after)))
		for range 12 {
			from, to := object(), object()
			got := read(t, plantest.JSON(change("a_b.c", action, from, to))).RemainderOf(approved)
			if got && to != after || !got && from == before && to == after {
				rt.Fatalf("%s → %s against the approved %s → %s: %t", from, to, before, after, got)
			}
		}
	})
}
