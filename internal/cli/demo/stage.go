package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/server/web/view"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

//go:embed stage.html
var stageTemplate string

var stagePage = view.NewPage[scene](stageTemplate)

const maxForm = 16 << 10

// Stage is a page that plays GitHub's part: it shows the pull request, and lets a visitor act on it.
type Stage struct {
	world *World

	mu     sync.Mutex
	pull   *fakegithub.Pull
	events []post // approvals, pushes and merges
	block  int    // of the subnet on the pull request
}

// scene is what the page shows.
type scene struct {
	Number            int
	Head, Title       string
	Merged, Green     bool
	Posts             []post
	Checks            []fakegithub.Check
	Pages, Repository string
	Suggested         []string
}

// post is a comment, or an event such as an approval.
type post struct {
	Author, Comment, Deed string
	Bot                   bool
	at                    time.Time
}

// NewStage opens the pull request in a world that has been built.
func NewStage(world *World) *Stage {
	return &Stage{world: world, pull: world.Open(), block: firstBlock}
}

// Serve answers on a loopback listener until the context ends or the server stops.
func (s *Stage) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler(listener.Addr().String()), ReadTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
		return nil
	case <-s.world.served:
		if ctx.Err() != nil {
			return nil
		}
		return errors.Join(errors.New("the server stopped"), s.world.failure)
	case err := <-failed:
		return err
	}
}

func (s *Stage) handler(address string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		frame := view.Frame{
			Title: "Demo", Home: "/", Crumbs: []view.Link{{Label: "demo", Href: "/"}}, Refresh: 700 * time.Millisecond,
		}
		if err := stagePage.Serve(w, http.StatusOK, frame, s.scene()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseForm()
		if err == nil {
			err = s.act(r.PostForm.Get("do"), strings.TrimSpace(r.PostForm.Get("comment")))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		http.Redirect(w, r, "/#latest", http.StatusSeeOther)
	})
	_, port, _ := net.SplitHostPort(address)
	return view.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Another site's name can be made to resolve to this machine, and its requests would then count as our own.
		if r.Host != address && r.Host != "localhost:"+port {
			http.Error(w, "the demo is at http://"+address, http.StatusMisdirectedRequest)
			return
		}
		http.MaxBytesHandler(mux, maxForm).ServeHTTP(w, r)
	}))
}

func (s *Stage) act(action, comment string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	did := func(who, what string) {
		s.events = append(s.events, post{Author: who, Deed: what, at: s.world.GitHub.Now()})
	}
	switch {
	case action == "" && comment == "":
	case action == "":
		s.pull.Say(Author, comment)
	case action == "again" && s.pull.Merged():
		s.block++
		s.pull, s.events = s.world.openMove(s.block), nil
	case s.pull.Merged():
		return errors.New("the pull request is merged; go back and open another")
	case action == "approve":
		did(Reviewer, "approved these changes")
		s.pull.Approve(Reviewer)
	case action == "push":
		s.block++
		did(Author, "pushed a commit with the range "+subnetRange(s.block))
		s.pull.Push(Author, s.world.move(s.block))
	case action == "merge" && green(s.pull):
		did(Author, "merged this pull request")
		s.pull.Merge(Author)
	default:
		return fmt.Errorf("%q cannot be done now; go back and reload", action)
	}
	return s.world.GitHub.Err()
}

func (s *Stage) scene() scene {
	s.mu.Lock()
	defer s.mu.Unlock()
	repository := s.world.URL + "/r/" + s.world.Repo.ID().String()
	now := scene{
		Number: s.pull.Number, Head: s.pull.Head(), Title: moveTitle(s.block), Merged: s.pull.Merged(),
		Green: green(s.pull),
		Posts: slices.Clone(s.events), Repository: repository, Pages: fmt.Sprintf("%s/pull/%d", repository, s.pull.Number),
		Suggested: []string{"/apply dev", "/apply staging", "/apply prod", "/help"},
	}
	for _, comment := range s.pull.Comments() {
		now.Posts = append(now.Posts, post{
			Author: comment.Author, Comment: comment.Body, Bot: comment.Author != Author, at: comment.Created,
		})
	}
	slices.SortStableFunc(now.Posts, func(a, b post) int { return a.at.Compare(b.at) })
	for _, name := range []string{deploy.PlanCheck, deploy.ApplyCheck} {
		if check, ok := s.pull.Check(name); ok {
			now.Checks = append(now.Checks, check)
		}
	}
	return now
}
