package github

import (
	"context"
	"net/http"
	"net/url"
)

type issueJSON struct {
	postJSON
	Number       int
	Title, State string
	Pull         *struct{} `json:"pull_request"`
}

// PutIssue keeps the App's one issue with this marker: it creates, edits, closes or reopens it.
// It writes nothing if the issue is as wanted, and creates none just to close it.
func (r *Repo) PutIssue(ctx context.Context, marker, title, body string, open bool) error {
	text, err := marked(marker, body)
	if err != nil {
		return err
	}
	app, err := r.app.Registration(ctx)
	if err != nil {
		return err
	}
	title, state := clip(title, maxTitle), "closed"
	if open {
		state = "open"
	}
	return retry(ctx, func(bool) error {
		issue, err := r.findIssue(ctx, app.Slug+"[bot]", marker)
		switch {
		case err != nil:
			return err
		case issue == nil && open:
			return r.api.send(ctx, http.MethodPost, r.path("/issues"), map[string]string{"title": title, "body": text}, nil)
		case issue == nil, issue.State == state && issue.Title == title && sameText(issue.Body, text):
			return nil
		}
		edit := map[string]string{"title": title, "body": text, "state": state}
		return r.api.send(ctx, http.MethodPatch, r.path("/issues/%d", issue.Number), edit, nil)
	})
}

func (r *Repo) findIssue(ctx context.Context, creator, marker string) (*issueJSON, error) {
	path := r.path("/issues?state=all&creator=%s", url.QueryEscape(creator))
	for issue, err := range items[issueJSON](ctx, r.api, path, "") {
		if err != nil {
			return nil, err
		}
		if issue.Pull == nil && issue.User.Login == creator && firstLine(issue.Body) == markerLine(marker) {
			return &issue, nil
		}
	}
	return nil, nil
}
