package summarizer_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
)

func TestAnEmptyStateUnderOldCodeIsSaidFirst(t *testing.T) {
	create := plantest.Change("terraform_data.a", "create", "null", "{}")
	old, fresh, grown := planned(t, "old@prod", create), planned(t, "fresh@prod", create), planned(t, "grown@prod", create)
	old.Existing, grown.Existing = true, true
	old.Plan.NewState, fresh.Plan.NewState, grown.Plan.NewState = true, true, false
	blocks := strings.Split(comment(summarizer.Input{Units: []summarizer.Unit{fresh, grown, old}}), "\n\n")
	says(t, blocks[0], "1 empty state")
	says(t, blocks[1], "Would create everything** · `old@prod`: ")
}

func TestEachCauseOfAProblemIsShownOnce(t *testing.T) {
	const backend, variable = "no backend for {app,db}", "no variable"
	var in summarizer.Input
	for id, problems := range map[string][]string{"app@dev": {backend}, "db@dev": {backend, variable}} {
		u := unit(id, summarizer.Failed, nil)
		u.Problems, u.Error = problems, strings.Join(problems, "\n\n")
		in.Units = append(in.Units, u)
	}
	text := comment(in)
	says(t, text, "2 plans failed")
	if strings.Count(text, backend) != 1 || strings.Count(text, variable) != 1 {
		t.Error(text)
	}
}
