package github

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// MaxCheckText is the room in a check's Summary, and in its Text, in bytes. More is cut off.
	MaxCheckText = maxText
	// MaxAnnotations is how many annotations a check shows. Later ones are dropped.
	MaxAnnotations = 50

	maxTitle   = 255
	maxMessage = 8 << 10
)

// The conclusions that Terrace gives. Note that GitHub also lets "neutral" and "skipped" pass.
const (
	InProgress = ""
	Success    = "success"
	Failure    = "failure"
)

// Passes reports whether a conclusion satisfies a required check.
func Passes(conclusion string) bool {
	return conclusion == Success || conclusion == "neutral" || conclusion == "skipped"
}

// Check is the result that a check run should show.
type Check struct {
	ID                   int64 // 0 creates a run
	Name, Commit         string
	Conclusion           string
	Title, Summary, Text string
	URL                  string
	ExternalID           string // the pull request's number here comes back as Event.Pull on a re-run
	Annotations          []Annotation
}

// Annotation is a remark on a line of the pull request's diff.
type Annotation struct {
	Path           string
	Line           int
	Level          string // notice, warning (the default) or failure
	Title, Message string
}

type annotationJSON struct {
	Path    string `json:"path"`
	Start   int    `json:"start_line"`
	End     int    `json:"end_line"`
	Level   string `json:"annotation_level"`
	Title   string `json:"title,omitempty"`
	Message string `json:"message"`
}

type checkRequest struct {
	Name       string `json:"name"`
	Commit     string `json:"head_sha,omitempty"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion,omitempty"`
	URL        string `json:"details_url,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	Output     struct {
		Title       string           `json:"title"`
		Summary     string           `json:"summary"`
		Text        string           `json:"text"`
		Annotations []annotationJSON `json:"annotations,omitempty"`
	} `json:"output"`
}

type runJSON struct {
	ID                       int64
	Name, Status, Conclusion string
	App                      struct{ ID int64 }
	Suite                    struct{ ID int64 } `json:"check_suite"`
	Output                   struct {
		Annotations int `json:"annotations_count"`
	}
}

func (c Check) request() checkRequest {
	req := checkRequest{
		Name: c.Name, Commit: c.Commit, Status: "completed", Conclusion: c.Conclusion, URL: c.URL, ExternalID: c.ExternalID,
	}
	if c.Conclusion == InProgress {
		req.Status = "in_progress"
	}
	req.Output.Title = clip(cmp.Or(c.Title, c.Name), maxTitle)
	req.Output.Summary = clip(cmp.Or(c.Summary, req.Output.Title), maxText)
	req.Output.Text = clip(c.Text, maxText)
	for _, a := range c.Annotations {
		line := max(a.Line, 1)
		title, message := clip(a.Title, maxTitle), clip(cmp.Or(a.Message, a.Title), maxMessage)
		note := annotationJSON{a.Path, line, line, cmp.Or(a.Level, "warning"), title, message}
		isComplete := note.Path != "" && note.Message != ""
		if notes := req.Output.Annotations; isComplete && len(notes) < MaxAnnotations && !slices.Contains(notes, note) {
			req.Output.Annotations = append(notes, note)
		}
	}
	return req
}

func clip(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "?"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

// PutCheck makes check the newest result of its name on its commit, and returns the run's ID.
// That ID is new where GitHub allows no edit: a completed run cannot reopen, nor lose an annotation.
func (r *Repo) PutCheck(ctx context.Context, check Check) (int64, error) {
	var run runJSON
	err := retry(ctx, func(unsure bool) error {
		request := check.request()
		if check.ID != 0 || unsure {
			id, missing, err := r.editableRun(ctx, request)
			if err != nil {
				return err
			}
			if id != 0 {
				request.Commit, request.Output.Annotations = "", missing
				return r.api.send(ctx, http.MethodPatch, r.path("/check-runs/%d", id), request, &run)
			}
		}
		return r.api.send(ctx, http.MethodPost, r.path("/check-runs"), request, &run)
	})
	return run.ID, err
}

// editableRun returns the App's newest run if an edit can turn it into want, and the annotations that it lacks.
func (r *Repo) editableRun(ctx context.Context, want checkRequest) (id int64, missing []annotationJSON, err error) {
	runs, err := list[runJSON](ctx, r.api, r.path("/commits/%s/check-runs?app_id=%d&check_name=%s",
		url.PathEscape(want.Commit), r.app.id, url.QueryEscape(want.Name)), "check_runs")
	if err != nil || len(runs) == 0 {
		return 0, nil, err
	}
	run := slices.MaxFunc(runs, byID)
	if run.Status == "completed" && want.Conclusion == InProgress {
		return 0, nil, nil
	}
	missing = slices.Clone(want.Output.Annotations)
	if run.Output.Annotations == 0 {
		return run.ID, missing, nil
	}
	for shown, err := range items[annotationJSON](ctx, r.api, r.path("/check-runs/%d/annotations", run.ID), "") {
		i := slices.Index(missing, shown)
		switch {
		case err != nil:
			return 0, nil, err
		case i >= 0:
			missing = slices.Delete(missing, i, i+1)
		case run.Status == "completed": // an unfinished run is finished all the same, or it would spin for ever
			return 0, nil, nil
		}
	}
	return run.ID, missing, nil
}

func byID(a, b runJSON) int { return cmp.Compare(a.ID, b.ID) }

// Checks maps the name of every check run and commit status on commit to its conclusion, InProgress while it has none.
// Where several apps or workflows, or a run and a status, share a name, one that does not pass wins.
func (r *Repo) Checks(ctx context.Context, commit string) (map[string]string, error) {
	commit = url.PathEscape(commit)
	runs, err := list[runJSON](ctx, r.api, r.path("/commits/%s/check-runs?filter=all", commit), "check_runs")
	if err != nil {
		return nil, err
	}
	statuses, err := list[struct{ Context, State string }](ctx, r.api, r.path("/commits/%s/status", commit), "statuses")
	if err != nil {
		return nil, err
	}
	results := map[string]string{}
	record := func(name, conclusion string) {
		if earlier, ok := results[name]; !ok || Passes(earlier) {
			results[name] = conclusion
		}
	}
	slices.SortFunc(runs, byID)
	for i, run := range slices.Backward(runs) {
		if !slices.ContainsFunc(runs[i+1:], run.supersededBy) {
			record(run.Name, run.Conclusion)
		}
	}
	for _, status := range statuses {
		record(status.Context, map[string]string{"success": Success, "failure": Failure, "error": Failure}[status.State])
	}
	return results, nil
}

// supersededBy says whether a later run stands in for this one. A re-run in the same suite does. A run in another
// suite may be another workflow's, so it stands in only for one that gave no verdict. A skipped run checked nothing,
// and stands in for none.
func (run runJSON) supersededBy(later runJSON) bool {
	if later.Name != run.Name || later.App != run.App || later.Conclusion == "skipped" {
		return false
	}
	gaveNoVerdict := run.Conclusion == "cancelled" || run.Conclusion == "stale"
	return later.Suite == run.Suite || gaveNoVerdict
}
