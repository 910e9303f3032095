package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/summarizer/plan"
)

func TestWhatChangesInTheStateAlone(t *testing.T) {
	const stored = `{"resources": [
		{"module": "module.app[\"secret\"]", "mode": "managed", "type": "a", "name": "one",
		 "provider": "provider[\"registry.terraform.io/x/a\"].east", "instances": [{"dependencies": ["a.old"]}]},
		{"mode": "managed", "type": "a", "name": "two", "provider": "p", "instances": [{}]},
		{"mode": "data", "type": "a", "name": "read", "provider": "reader", "instances": [{}]}]}`
	read := func(text string) plan.State {
		state, err := plan.ReadState([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return state
	}
	for _, c := range []struct{ old, new, alone, besideChanges string }{
		{"", "", "[]", "[]"},
		{".east", ".west", "[{module.app.a.one provider}]", "[]"},
		{"terraform.io", "opentofu.org", "[{module.app.a.one tool}]", "[{module.app.a.one tool}]"},
		{`"a.old"`, `"a.old", "a.two"`, "[{module.app.a.one order}]", "[]"},
		{`"a.old"`, `"data.a.read"`, "[]", "[]"},
		{`"p", "instances": [{}]`, `"p", "instances": [{"create_before_destroy": true}]`, "[{a.two order}]", "[]"},
		{`"p", "instances": [{}]`, `"p", "instances": []`, "[{a.two gone}]", "[]"},
		{`"reader"`, `"another"`, "[]", "[]"},
	} {
		planned := read(strings.Replace(stored, c.old, c.new, 1))
		alone, beside := &plan.Plan{}, &plan.Plan{Changes: []plan.Change{{Action: plan.Update}}}
		alone.CompareStates(read(stored), planned)
		beside.CompareStates(read(stored), planned)
		if fmt.Sprint(alone.StateEdits) != c.alone || fmt.Sprint(beside.StateEdits) != c.besideChanges {
			t.Errorf("%s to %s gives %v, and beside changes %v", c.old, c.new, alone.StateEdits, beside.StateEdits)
		}
		if edited := c.alone != "[]"; alone.HasChanges() != edited || (alone.Digest != "") != edited {
			t.Errorf("%s to %s gives the plan %+v", c.old, c.new, alone)
		}
	}
}
