package fakegithub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	maxCheckText = 65535
	otherApp     = 15368

	// Running is what Conclusion says of a check that has none yet.
	Running = "running"
)

// Check is a check run.
type Check struct {
	ID, App, Suite       int64
	Name, Commit         string
	Conclusion           string // "" until it completes
	Title, Summary, Text string
	URL, ExternalID      string
	Annotations          []Annotation
}

// Annotation is a check's remark on a line.
type Annotation struct {
	Path    string `json:"path"`
	Line    int    `json:"start_line"`
	EndLine int    `json:"end_line"`
	Level   string `json:"annotation_level"`
	Title   string `json:"title"`
	Message string `json:"message"`
}

type commitStatus struct{ commit, context, state string }

// Checks lists every run on a commit, oldest first.
func (r *Repo) Checks(commit string) []Check {
	return view(r.hub, func() []Check {
		return each(filter(r.checks, func(c *Check) bool { return c.Commit == commit }), copyOf)
	})
}

// Check is the newest run of that name on a commit.
func (r *Repo) Check(commit, name string) (check Check, found bool) {
	r.hub.locked(func() { check, found = r.newestCheck(commit, name) })
	return check, found
}

// Conclusion is that of the newest run of that name on a commit: Running if it has none, "" if there is no run.
func (r *Repo) Conclusion(commit, name string) string {
	if check, found := r.Check(commit, name); found {
		return cmp.Or(check.Conclusion, Running)
	}
	return ""
}

// Check is the newest run of that name on the head.
func (p *Pull) Check(name string) (Check, bool) { return p.repo.Check(p.Head(), name) }

// Conclusion is Repo.Conclusion for the head.
func (p *Pull) Conclusion(name string) string { return p.repo.Conclusion(p.Head(), name) }

func (r *Repo) newestCheck(commit, name string) (Check, bool) {
	for _, check := range slices.Backward(r.checks) {
		if check.Commit == commit && check.Name == name {
			return *check, true
		}
	}
	return Check{}, false
}

// PostCheck has another app report on a commit. A conclusion of "" leaves it running.
func (r *Repo) PostCheck(commit, name, conclusion string) { r.PostCheckIn(1, commit, name, conclusion) }

// PostCheckIn is PostCheck in one of that app's suites. GitHub Actions has a suite for each run of a workflow.
func (r *Repo) PostCheckIn(suite int64, commit, name, conclusion string) {
	r.hub.act(func() error {
		check := &Check{ID: r.hub.nextID(), App: otherApp, Suite: suite, Name: name, Commit: commit, Conclusion: conclusion}
		r.checks = append(r.checks, check)
		if conclusion != "" {
			r.raise("check_run", "completed", "ci[bot]", object{"check_run": r.checkJSON(check)})
		}
		return nil
	})
}

// PostStatus has another service set a commit status: pending, success, failure or error.
func (r *Repo) PostStatus(commit, context, state string) {
	r.hub.act(func() error {
		r.statuses = filter(r.statuses, func(s commitStatus) bool { return s.commit != commit || s.context != context })
		r.statuses = append(r.statuses, commitStatus{commit, context, state})
		r.raise("status", "", "ci[bot]", object{"sha": commit, "context": context, "state": state})
		return nil
	})
}

// Rerun presses "Re-run" on one of the App's checks. The run stays as it was.
func (p *Pull) Rerun(by, name string) {
	r := p.repo
	r.hub.act(func() error {
		check, found := r.newestCheck(p.head(), name)
		if !found || check.App != r.hub.app.ID {
			return fmt.Errorf("the App has no check %s on the head", name)
		}
		r.raise("check_run", "rerequested", by, object{"check_run": r.checkJSON(&check)})
		return nil
	})
}

// RerunAll presses "Re-run all checks".
func (p *Pull) RerunAll(by string) {
	r := p.repo
	r.hub.act(func() error {
		suite := object{"head_sha": p.head(), "app": object{"id": r.hub.app.ID}, "pull_requests": r.pullsAtJSON(p.head())}
		r.raise("check_suite", "rerequested", by, object{"check_suite": suite})
		return nil
	})
}

type checkRequest struct {
	Name, Status, Conclusion string
	Commit                   string `json:"head_sha"`
	URL                      string `json:"details_url"`
	ExternalID               string `json:"external_id"`
	Output                   *struct {
		Title, Summary string
		Text           *string
		Annotations    []Annotation
	}
}

var conclusions = []string{"", "success", "neutral", "skipped", "failure", "cancelled", "timed_out", "action_required"}

func (r checkRequest) problem() string {
	switch out := r.Output; {
	case !slices.Contains(conclusions, r.Conclusion) || r.Status == "completed" && r.Conclusion == "":
		return "conclusion is missing or not one of the list"
	case r.URL != "" && !strings.HasPrefix(r.URL, "http"):
		return "details_url must use the http or https scheme"
	case out == nil:
		return ""
	case out.Title == "" || out.Summary == "":
		return "output needs a title and a summary"
	case len(out.Summary) > maxCheckText || out.Text != nil && len(*out.Text) > maxCheckText:
		return "summary exceeds a maximum bytesize of 65535"
	case len(out.Annotations) > 50:
		return "No more than 50 annotations are allowed"
	case slices.ContainsFunc(out.Annotations, Annotation.isInvalid):
		return "an annotation is incomplete or too long"
	}
	return ""
}

func (a Annotation) isInvalid() bool {
	return a.Path == "" || a.Line < 1 || a.EndLine < a.Line || a.Message == "" || len(a.Message) > 64<<10 ||
		len(a.Title) > 255 ||
		!slices.Contains([]string{"notice", "warning", "failure"}, a.Level)
}

func (c *call) createCheck() reply { return c.writeCheck(nil) }

func (c *call) editCheck() reply {
	if check := c.findCheck(); check != nil && check.App == c.app.ID {
		return c.writeCheck(check)
	}
	return notFound
}

func (c *call) findCheck() *Check {
	return find(c.repo.checks, func(check *Check) bool { return check.ID == c.number("id") })
}

func (c *call) writeCheck(check *Check) reply {
	var request checkRequest
	status := http.StatusOK
	switch {
	case !c.decode(&request):
		return badJSON
	case request.problem() != "":
		return invalid(request.problem())
	case check == nil && (request.Name == "" || !c.repo.commits[request.Commit]):
		return invalid("No name, or no commit found for SHA: " + request.Commit)
	case check == nil:
		check, status = &Check{ID: c.nextID(), App: c.app.ID, Commit: request.Commit}, http.StatusCreated
		c.repo.checks = append(c.repo.checks, check)
	}
	// A completed run keeps its conclusion when asked to reopen, without an error.
	check.Name, check.Conclusion = cmp.Or(request.Name, check.Name), cmp.Or(request.Conclusion, check.Conclusion)
	check.URL, check.ExternalID = cmp.Or(request.URL, check.URL), cmp.Or(request.ExternalID, check.ExternalID)
	if out := request.Output; out != nil {
		check.Title, check.Summary, check.Text = out.Title, out.Summary, *cmp.Or(out.Text, &check.Text)
		check.Annotations = append(check.Annotations, out.Annotations...)
		c.published = append(c.published, check.Title, check.Summary, check.Text)
		for _, a := range out.Annotations {
			c.published = append(c.published, a.Title, a.Message)
		}
	}
	if request.Conclusion != "" {
		c.repo.raise("check_run", "completed", c.app.Bot(), object{"check_run": c.repo.checkJSON(check)})
	}
	return reply{status, c.repo.checkJSON(check)}
}

func (c *call) listChecks() reply {
	var found []*Check
	for _, check := range slices.Backward(c.repo.checks) {
		wanted := c.wants("check_name", check.Name) && c.wants("app_id", strconv.FormatInt(check.App, 10))
		if check.Commit != c.request.PathValue("commit") || !wanted {
			continue
		}
		supersedes := func(newer *Check) bool {
			return newer.Name == check.Name && newer.App == check.App && newer.Suite == check.Suite
		}
		if c.query("filter") == "all" || find(found, supersedes) == nil {
			found = append(found, check)
		}
	}
	return paged(c, "check_runs", found, c.repo.checkJSON)
}

func (c *call) listAnnotations() reply {
	check := c.findCheck()
	if check == nil {
		return notFound
	}
	return paged(c, "", check.Annotations, func(a Annotation) object {
		return object{
			"path": a.Path, "start_line": a.Line, "end_line": a.EndLine, "annotation_level": a.Level, "title": orNull(a.Title),
			"message": a.Message,
		}
	})
}

func (c *call) listStatuses() reply {
	found := filter(c.repo.statuses, func(s commitStatus) bool { return s.commit == c.request.PathValue("commit") })
	return paged(c, "statuses", found, func(s commitStatus) object {
		return object{"context": s.context, "state": s.state}
	})
}
