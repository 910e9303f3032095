package github_test

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

func (w *world) check(id int64, conclusion string, lines ...int) int64 {
	w.Helper()
	check := github.Check{ID: id, Name: "terrace/plan", Commit: w.pull.Head(), Conclusion: conclusion}
	for _, line := range lines {
		check.Annotations = append(check.Annotations, github.Annotation{Path: "main.tf", Line: line, Message: "destroyed"})
	}
	return ok(w.client.PutCheck(w.Context(), check))(w.T)
}

func (w *world) annotated() (lines []int) {
	check, _ := w.pull.Check("terrace/plan")
	for _, a := range check.Annotations {
		lines = append(lines, a.Line)
	}
	return lines
}

func TestACompletedCheckStartsAgainAsANewRun(t *testing.T) {
	w := newWorld(t)
	id := w.check(0, github.InProgress)
	equal(t, w.check(id, github.Success), id)
	w.check(id, github.InProgress)
	equal(t, w.pull.Conclusion("terrace/plan"), fakegithub.Running)
	w.check(id, github.Failure) // an old ID still changes what is shown
	equal(t, w.pull.Conclusion("terrace/plan"), github.Failure)
	equal(t, len(w.repo.Checks(w.pull.Head())), 2)
}

func TestAnnotationsAreNeitherRepeatedNorLeftBehind(t *testing.T) {
	w := newWorld(t)
	for _, method := range []string{http.MethodPost, http.MethodPatch} {
		times := map[string]int{"PATCH": 3}[method]
		w.hub.Inject(fakegithub.Fault{
			Method: method, Path: "/check-runs", Status: http.StatusBadGateway, Lost: true, Times: times,
		})
	}
	id := w.check(0, github.InProgress, 1, 1)
	id = w.check(id, github.Success, 1, 2)
	id = w.check(id, github.Success, 1, 2)
	equal(t, w.annotated(), []int{1, 2})
	equal(t, len(w.repo.Checks(w.pull.Head())), 1)
	w.check(id, github.Success, 2)
	equal(t, w.annotated(), []int{2})
}

func TestACheckIsCutToGitHubsLimits(t *testing.T) {
	w := newWorld(t)
	long := strings.Repeat("é", 70_000)
	check := github.Check{Name: "terrace/plan", Commit: w.pull.Head(), Title: long, Summary: long, Text: long}
	for line := range 60 {
		check.Annotations = append(check.Annotations, github.Annotation{
			Path: "main.tf", Line: line, Title: long, Message: long,
		})
	}
	ok(w.client.PutCheck(t.Context(), check))(t)
	got, _ := w.pull.Check("terrace/plan")
	equal(t, len(got.Annotations), github.MaxAnnotations)
	if strings.ContainsRune(got.Summary, utf8.RuneError) || !strings.HasSuffix(got.Summary, "é…") {
		t.Error("the summary was not cut between characters")
	}
}

func TestChecksJoinRunsAndStatuses(t *testing.T) {
	w := newWorld(t)
	head := w.pull.Head()
	w.repo.PostCheck(head, "lint", github.Failure)
	w.repo.PostCheck(head, "lint", github.Success)
	w.repo.PostCheck(head, "slow", "")
	w.repo.PostCheck(head, "both", github.Success)
	w.repo.PostStatus(head, "both", "pending")
	w.repo.PostStatus(head, "legacy", "error")
	w.check(0, github.Failure)
	w.repo.PostCheck(head, "terrace/plan", github.Success)
	equal(t, ok(w.client.Checks(t.Context(), head))(t), map[string]string{
		"lint": github.Success, "slow": github.InProgress, "both": github.InProgress, "legacy": github.Failure,
		"terrace/plan": github.Failure,
	})
}

func TestWhichOfTwoRunsWithOneNameDecides(t *testing.T) {
	w := newWorld(t)
	want := map[string]string{}
	for name, c := range map[string]struct {
		first, second string
		sameSuite     bool
		want          string
	}{
		"a re-run":                    {github.Failure, github.Success, true, github.Success},
		"a skipped re-run":            {github.Failure, "skipped", true, github.Failure},
		"skipped in another workflow": {github.Failure, "skipped", false, github.Failure},
		"passed in another workflow":  {github.Failure, github.Success, false, github.Failure},
		"running in another workflow": {github.InProgress, "skipped", false, github.InProgress},
		"cancelled for a newer run":   {"cancelled", github.Success, false, github.Success},
		"cancelled, then skipped":     {"cancelled", "skipped", false, "cancelled"},
	} {
		w.repo.PostCheckIn(1, w.pull.Head(), name, c.first)
		w.repo.PostCheckIn(map[bool]int64{true: 1, false: 2}[c.sameSuite], w.pull.Head(), name, c.second)
		want[name] = c.want
	}
	equal(t, ok(w.client.Checks(t.Context(), w.pull.Head()))(t), want)
}
