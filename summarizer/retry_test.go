package summarizer_test

import (
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
)

func TestARetryIsCountedTogetherWithItsFirstAttempt(t *testing.T) {
	const old, now = `{"size": 1}`, `{"size": 2}`
	type changes = []plantest.Resource
	create, update := plantest.Change("a.b", "create", "null", now), plantest.Change("a.c", "update", old, now)
	tainted := plantest.Change("a.b", "delete,create", now, now).Set("action_reason", "replace_because_tainted")
	replace := plantest.Change("a.b", "delete,create", old, now)
	createFirst := plantest.Change("a.b", "create,delete", old, now)
	deposed := plantest.Change("a.b", "delete", old, "null").Set("deposed", "0a1b")
	for name, c := range map[string]struct {
		first, retry changes
		want         summarizer.Counts
	}{
		"what was not begun":         {changes{create, update}, changes{update}, summarizer.Counts{Create: 1, Update: 1}},
		"a tainted object":           {changes{create}, changes{tainted}, summarizer.Counts{Create: 1}},
		"half of a replacement":      {changes{replace}, changes{create}, summarizer.Counts{Replace: 1}},
		"a replacement's old object": {changes{createFirst}, changes{deposed}, summarizer.Counts{Replace: 1}},
		"something new":              {changes{create}, changes{update}, summarizer.Counts{Create: 1, Update: 1}},
	} {
		first, err := summarizer.Read(plantest.JSON(c.first...), nil)
		testenv.Must(t, err)
		retry, err := summarizer.Read(plantest.JSON(c.retry...), nil)
		testenv.Must(t, err)
		if got := summarizer.WithRetry(first, retry).Counts; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWhatAFailedApplyLeftIsNotCalledDrift(t *testing.T) {
	const half, found = `{"size": null}`, `{"size": 2}`
	drift := plantest.Object{
		"resource_drift":      []plantest.Resource{plantest.Change("a.b", "update", half, found)},
		"relevant_attributes": []plantest.Object{{"resource": "a.b", "attribute": []string{"size"}}},
	}
	for name, c := range map[string]struct {
		why      string
		failedAt []string
		want     string
	}{
		"tainted":   {"replace_because_tainted", nil, "not: outside Terraform"},
		"failed at": {"", []string{"a.b"}, "not: outside Terraform"},
		"neither":   {"", []string{"a.c"}, "outside Terraform"},
	} {
		t.Run(name, func(t *testing.T) {
			change := plantest.Change("a.b", "delete,create", found, half).Set("action_reason", c.why)
			plan, err := summarizer.Read(plantest.Document(drift, change), nil)
			testenv.Must(t, err)
			says(t, comment(summarizer.Input{Units: []summarizer.Unit{{ID: "a", Plan: plan, FailedAt: c.failedAt}}}), c.want)
		})
	}
}
