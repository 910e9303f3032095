package fakegithub

import (
	"cmp"
	"net/http"
	"slices"
)

// Issue is a plain issue.
type Issue struct {
	Number              int
	Author, Title, Body string
	Open                bool
}

// OpenIssue has a person open an issue, and returns its number.
func (r *Repo) OpenIssue(by, title, body string) (number int) {
	r.hub.act(func() error {
		number = r.addIssue(by, title, body).Number
		return nil
	})
	return number
}

// Issues lists the issues, oldest first.
func (r *Repo) Issues() []Issue { return view(r.hub, func() []Issue { return each(r.issues, copyOf) }) }

func (r *Repo) addIssue(by, title, body string) *Issue {
	r.lastNumber++
	issue := &Issue{Number: r.lastNumber, Author: by, Title: title, Body: body, Open: true}
	r.issues = append(r.issues, issue)
	return issue
}

// listIssues includes pull requests, as GitHub does.
func (c *call) listIssues() reply {
	var shown []object
	for _, issue := range c.repo.issues {
		if c.wantsState(issue.Open) && c.wants("creator", issue.Author) {
			shown = append(shown, c.repo.issueJSON(issue))
		}
	}
	for _, pull := range c.repo.pulls {
		if c.wantsState(pull.open) && c.wants("creator", pull.author) {
			shown = append(shown, pull.issueJSON())
		}
	}
	slices.SortFunc(shown, func(a, b object) int { return b["number"].(int) - a["number"].(int) })
	return paged(c, "", shown, func(issue object) object { return issue })
}

func (c *call) createIssue() reply { return c.writeIssue(nil) }

func (c *call) editIssue() reply {
	if issue := find(c.repo.issues, func(i *Issue) bool { return int64(i.Number) == c.number("id") }); issue != nil {
		return c.writeIssue(issue)
	}
	return notFound
}

func (c *call) writeIssue(issue *Issue) reply {
	var request struct{ Title, Body, State string }
	status := http.StatusOK
	switch {
	case !c.decode(&request):
		return badJSON
	case len(request.Body) > maxComment:
		return tooLong
	case len([]rune(request.Title)) > 256 || issue == nil && request.Title == "":
		return invalid("title is missing or too long")
	case issue == nil:
		issue, status = c.repo.addIssue(c.app.Bot(), "", ""), http.StatusCreated
	}
	issue.Title, issue.Body = cmp.Or(request.Title, issue.Title), cmp.Or(request.Body, issue.Body)
	issue.Open = cmp.Or(request.State, state(issue.Open)) == "open"
	c.published = append(c.published, request.Title, request.Body)
	return reply{status, c.repo.issueJSON(issue)}
}
