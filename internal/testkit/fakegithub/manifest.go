package fakegithub

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/terrace/terrace"
)

// eventNeeds is the permission without which GitHub refuses a subscription.
var eventNeeds = map[string]string{
	"check_run": "checks", "check_suite": "checks", "issue_comment": "issues", "merge_group": "merge_queues",
	"pull_request": "pull_requests", "pull_request_review": "pull_requests", "push": "contents", "status": "statuses",
}

// manifestProblem differs from GitHub in taking a webhook address on loopback.
func manifestProblem(m terrace.Manifest) string {
	if m.URL == "" || m.Hook.URL == "" {
		return `"url" wasn't supplied.`
	}
	if len([]rune(m.Name)) > 34 {
		return "Name cannot be longer than 34 characters."
	}
	for _, event := range m.Events {
		if m.Permissions[eventNeeds[event]] == "" {
			return "Default events are not supported by permissions: " + event
		}
	}
	return ""
}

// newAppPage takes the form field "manifest", and with "confirm" set sends the browser back with a code.
func (g *GitHub) newAppPage(w http.ResponseWriter, r *http.Request) {
	var manifest terrace.Manifest
	problem := "The manifest is not JSON."
	if json.Unmarshal([]byte(r.PostFormValue("manifest")), &manifest) == nil {
		problem = manifestProblem(manifest)
	}
	switch {
	case problem != "":
		page{Title: "Invalid GitHub App configuration", Text: problem}.show(w, http.StatusUnprocessableEntity)
	case r.PostFormValue("confirm") == "":
		page{
			Title: "Create GitHub App", Text: fmt.Sprintf("%s will send webhooks to %s.", manifest.Name, manifest.Hook.URL),
			Action: r.URL.RequestURI(), Hidden: map[string]string{"manifest": r.PostFormValue("manifest")},
			Field: "confirm", Choices: []string{"Create GitHub App"},
		}.show(w, http.StatusOK)
	default:
		code := secret("")
		g.locked(func() { g.manifests[code] = manifest })
		redirect(w, r, manifest.RedirectURL, code)
	}
}

func (c *call) convertManifest() reply {
	code := c.request.PathValue("code")
	manifest, ok := c.manifests[code]
	if !ok {
		return notFound
	}
	key, err := newKey()
	if err != nil {
		return failure(http.StatusInternalServerError, err.Error())
	}
	delete(c.manifests, code)
	c.register(manifest, key)
	shown := c.appJSON()
	shown["pem"] = string(c.app.Key)
	shown["webhook_secret"], shown["client_secret"] = c.app.WebhookSecret, c.app.ClientSecret
	return reply{http.StatusCreated, shown}
}

func (g *GitHub) installPage(w http.ResponseWriter, r *http.Request) {
	switch slug := g.App().Slug; {
	case r.PathValue("slug") != slug:
		http.NotFound(w, r)
	case r.Method == http.MethodPost:
		g.Install()
		page{Title: "Installed " + slug, Text: "It can now work on all repositories."}.show(w, http.StatusOK)
	default:
		form := page{
			Title: "Install " + slug, Text: "On all repositories.", Action: r.URL.Path, Field: "confirm",
			Choices: []string{"Install"},
		}
		form.show(w, http.StatusOK)
	}
}
