package fakegithub

import (
	"html/template"
	"net/http"
	"net/url"
)

// page is a heading, some text, and a form with one button for each choice.
type page struct {
	Title, Text string
	Action      string
	Hidden      map[string]string
	Field       string // the name under which the choice is sent
	Choices     []string
}

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{{.Title}}</title>
<body style="font: 16px/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 0 1rem">
<main><p>GitHub stand-in</p><h1>{{.Title}}</h1><p>{{.Text}}</p>
{{if .Choices}}<form method="post" action="{{.Action}}">
{{range $name, $value := .Hidden}}<input type="hidden" name="{{$name}}" value="{{$value}}">
{{end}}{{range .Choices}}<button name="{{$.Field}}" value="{{.}}"
  style="font: inherit; padding: .4rem 1rem">{{.}}</button>
{{end}}</form>{{end}}</main></body></html>`))

func (p page) show(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = pageTemplate.Execute(w, p)
}

func (g *GitHub) addPages(site *http.ServeMux) {
	site.HandleFunc("POST /settings/apps/new", g.newAppPage)
	site.HandleFunc("POST /organizations/{org}/settings/apps/new", g.newAppPage)
	site.HandleFunc("/apps/{slug}/installations/new", g.installPage)
	site.HandleFunc("/login/oauth/authorize", g.authorizePage)
	site.HandleFunc("POST /login/oauth/access_token", g.exchangeCode)
}

// ShowPullsAt sends whoever opens a pull request's address to a page that plays it. Call it once.
func (g *GitHub) ShowPullsAt(url string) {
	g.site.Handle("GET /{owner}/{repo}/pull/{number}", http.RedirectHandler(url, http.StatusFound))
}

func redirect(w http.ResponseWriter, r *http.Request, to, code string) {
	target, err := url.Parse(to)
	if err != nil || to == "" {
		page{Title: "Nowhere to return to", Text: to}.show(w, http.StatusBadRequest)
		return
	}
	query := target.Query()
	query.Set("code", code)
	query.Set("state", r.FormValue("state"))
	target.RawQuery = query.Encode()
	http.Redirect(w, r, target.String(), http.StatusFound)
}
