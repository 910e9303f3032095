package setup

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/github"
)

// flowTimeout is how long GitHub lets the flow take.
const flowTimeout = time.Hour

//go:embed page.html
var pageHTML string

var page = template.Must(template.New("").Parse(pageHTML))

// flow serves the operator's browser: one page that leads to GitHub, and the way back.
type flow struct {
	plan   Plan
	state  string // known only to whoever can read the terminal
	report func(error)
	done   chan struct{}

	mu          sync.Mutex
	credentials *github.Credentials
	saved       *Saved
}

// Register serves on listener until the App is registered and saved. It calls ready with the address
// to open in a browser, and report with each failure that reloading the page may get past.
func (p Plan) Register(
	ctx context.Context, listener net.Listener, ready func(url string), report func(error),
) (Saved, error) {
	f := &flow{plan: p, state: rand.Text(), report: report, done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", f.start)
	mux.HandleFunc("GET /done", f.finish)
	server := &http.Server{Handler: f.guard(mux), ReadHeaderTimeout: time.Minute}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	ready(fmt.Sprintf("http://%s/?state=%s", listener.Addr(), f.state))

	var err error
	select {
	case <-f.done:
	case err = <-stopped:
	case <-ctx.Done():
		err = errors.New("stopped before an App was saved")
	case <-time.After(flowTimeout):
		err = errors.New("no App was saved within GitHub's hour; run setup again")
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // lets the last redirect out
	f.mu.Lock()                // a save that is under way finishes
	defer f.mu.Unlock()
	if f.saved != nil {
		return *f.saved, nil
	}
	return Saved{}, err
}

func (f *flow) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("state")), []byte(f.state)) != 1 {
			http.Error(w, `Open the whole address that "terrace setup" printed.`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (f *flow) start(w http.ResponseWriter, r *http.Request) {
	plan := f.plan
	plan.Manifest.RedirectURL = "http://" + r.Host + "/done" // as the browser sees it, through a forwarded port too
	manifest, _ := json.Marshal(plan.Manifest)               // only strings
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = page.Execute(w, struct {
		Plan
		State, JSON string
	}{plan, f.state, string(manifest)})
}

func (f *flow) finish(w http.ResponseWriter, r *http.Request) {
	// The code works once, so a closed tab must not cut the exchange short.
	saved, err := f.convertAndSave(context.WithoutCancel(r.Context()), r.URL.Query().Get("code"))
	if err != nil {
		f.report(err)
		http.Error(w, err.Error()+"\n\nPut that right, then reload this page.", http.StatusBadGateway)
		return
	}
	http.Redirect(w, r, saved.InstallURL(), http.StatusSeeOther)
}

func (f *flow) convertAndSave(ctx context.Context, code string) (Saved, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.saved != nil {
		return *f.saved, nil
	}
	if f.credentials == nil {
		credentials, err := github.ConvertManifest(ctx, f.plan.APIURL, code)
		if errors.Is(err, github.ErrNotFound) {
			return Saved{}, errors.New("GitHub no longer knows this registration; delete the App there if it exists, " +
				"and start again from the printed address")
		} else if err != nil {
			return Saved{}, fmt.Errorf("fetching the App's key: %w", err)
		}
		f.credentials = &credentials
	}
	saved, err := f.plan.save(*f.credentials)
	if err != nil {
		return Saved{}, fmt.Errorf("saving the App's key and settings: %w", err)
	}
	f.saved = &saved
	close(f.done)
	return saved, nil
}
