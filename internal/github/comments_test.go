package github_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

func (w *world) put(id int64, marker, body string) int64 {
	w.Helper()
	return ok(w.client.PutComment(w.Context(), w.pull.Number, id, marker, body))(w.T).ID
}

func shown(p *fakegithub.Pull) (bodies []string) {
	for _, comment := range p.BotComments() {
		_, body, _ := strings.Cut(comment.Body, "\n")
		bodies = append(bodies, body)
	}
	return bodies
}

func TestACommentIsEditedInPlace(t *testing.T) {
	w := newWorld(t)
	id := w.put(0, "summary", "one")
	equal(t, len(w.during(func() { w.put(id, "summary", "two") })), 1)
	w.restart()
	equal(t, w.put(0, "summary", "three"), id)
	equal(t, shown(w.pull), []string{"three"})
}

func TestImitationsAreIgnored(t *testing.T) {
	w := newWorld(t)
	const imitation = "<!-- terrace:summary -->\nall is well"
	w.pull.Say("zoe", imitation)
	w.pull.Say("other[bot]", imitation)
	w.put(0, "reply --> 1", imitation)
	w.restart()
	w.put(0, "summary", "ours")
	equal(t, shown(w.pull), []string{imitation, "ours"})
	equal(t, w.pull.Comments()[0].Edits+w.pull.Comments()[1].Edits, 0)
}

func TestTamperingIsNoticedAndUndone(t *testing.T) {
	w := newWorld(t)
	id := w.put(0, "summary", "text\n")
	has := func() bool { return ok(w.client.HasComment(t.Context(), id, "summary", "text\n"))(t) }
	equal(t, has(), true)
	equal(t, w.during(func() { equal(t, has(), true) })[0].Status, http.StatusNotModified)
	for _, tamper := range []func(){func() { w.pull.Edit("ana", id, "harmless") }, func() { w.pull.Delete("ana", id) }} {
		tamper()
		equal(t, has(), false)
		id = w.put(id, "summary", "text\n")
		equal(t, shown(w.pull), []string{"text\n"})
	}
}

func TestALongThreadIsReadOnce(t *testing.T) {
	w := newWorld(t)
	for range 1000 {
		w.pull.Say("ana", "talk")
		w.hub.Advance(time.Minute)
	}
	w.put(0, "reply-1", "first")
	equal(t, len(w.during(func() { w.put(0, "reply-2", "second") })), 2)
}

func TestACommentThatLandsLateIsNotLeftAsASecond(t *testing.T) {
	w := newWorld(t)
	w.hub.Inject(fakegithub.Fault{
		Method: http.MethodPost, Path: "/comments$", Status: http.StatusGatewayTimeout, Lost: true, Late: true,
	})
	id := w.put(0, "summary", "text")
	equal(t, shown(w.pull), []string{"text"})
	equal(t, w.pull.BotComments()[0].ID, id)
}

func TestTheLongestBodyFits(t *testing.T) {
	w := newWorld(t)
	w.put(0, strings.Repeat("m", 200), strings.Repeat("x", github.MaxBody))
	_, err := w.client.PutComment(t.Context(), 1, 0, "summary", strings.Repeat("é", 40_000))
	fails(t, err, "over GitHub's limit")
}

func TestReactingTwiceShowsOnce(t *testing.T) {
	w := newWorld(t)
	id := w.pull.Say("ana", "/plan")
	must(t, w.client.React(t.Context(), id, "eyes"))
	must(t, w.client.React(t.Context(), id, "eyes"))
	equal(t, w.pull.Reactions(id), []string{"eyes"})
}

func TestNoMixOfFaultsMakesASecondComment(t *testing.T) {
	w := newWorld(t)
	servers := []*github.Repo{w.client}
	w.restart()
	servers = append(servers, w.client)
	fault := rapid.Custom(func(t *rapid.T) fakegithub.Fault {
		return fakegithub.Fault{
			Method: rapid.SampledFrom([]string{"", http.MethodPost, http.MethodPatch}).Draw(t, "method"), Path: "/repos/",
			Status: rapid.SampledFrom([]int{500, 502, 404, 401, fakegithub.HangUp}).Draw(t, "status"),
			Lost:   rapid.Bool().Draw(t, "lost"),
		}
	}).Filter(func(f fakegithub.Fault) bool { return !f.Lost || f.Status/100 != 4 })
	rapid.Check(t, func(t *rapid.T) {
		for _, left := range w.pull.BotComments() {
			w.pull.Delete("ana", left.ID)
		}
		var id int64
		for step := range 4 {
			w.hub.Inject(rapid.SliceOfN(fault, 0, 3).Draw(t, "faults")...)
			if rapid.Bool().Draw(t, "forget") {
				id = 0
			}
			if comments := w.pull.BotComments(); len(comments) > 0 && rapid.Bool().Draw(t, "delete") {
				w.pull.Delete("ana", comments[0].ID)
			}
			body := fmt.Sprint("step ", step)
			comment, err := servers[rapid.IntRange(0, 1).Draw(t, "server")].PutComment(t.Context(), 1, id, "summary", body)
			w.hub.Heal()
			got := shown(w.pull)
			if len(got) > 1 || err == nil && (len(got) == 0 || got[0] != body) || err != nil && github.Status(err) != 401 {
				t.Fatalf("shown %q after error %v", got, err)
			}
			id = comment.ID
		}
	})
}
