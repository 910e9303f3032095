package fakegithub

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

type signIn struct{ login, callback, challenge string }

// authorizePage asks who is signing in. A "login" parameter, in the query or the form, answers that.
func (g *GitHub) authorizePage(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	callback, registered := r.FormValue("redirect_uri"), g.app.manifest.CallbackURLs
	switch login := r.FormValue("login"); {
	case r.FormValue("client_id") != g.app.ClientID:
		http.NotFound(w, r)
	case len(registered) > 0 && !slices.Contains(registered, callback):
		warning := page{Title: "Be careful!", Text: "The redirect_uri is not associated with this application."}
		warning.show(w, http.StatusBadRequest)
	case login == "":
		form := page{
			Title: "Sign in to " + g.app.manifest.Name, Text: "Who are you?", Action: r.URL.RequestURI(), Field: "login",
			Choices: g.people(),
		}
		form.show(w, http.StatusOK)
	default:
		code := secret("")
		g.signIns[code] = signIn{login, callback, r.FormValue("code_challenge")}
		redirect(w, r, callback, code)
	}
}

func (g *GitHub) people() []string {
	everyone := map[string]Role{"stranger": None}
	for _, repo := range g.repos {
		maps.Copy(everyone, repo.roles)
	}
	return filter(slices.Sorted(maps.Keys(everyone)), func(login string) bool { return !isBot(login) })
}

// exchangeCode answers 200 even when it refuses, as GitHub does.
func (g *GitHub) exchangeCode(w http.ResponseWriter, r *http.Request) {
	fields := map[string]string{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		_ = json.NewDecoder(r.Body).Decode(&fields) // what is missing is refused below
	} else if r.ParseForm() == nil {
		for name := range r.Form {
			fields[name] = r.Form.Get(name)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(view(g, func() object { return g.userToken(fields) }))
}

func (g *GitHub) userToken(fields map[string]string) object {
	asked, known := g.signIns[fields["code"]]
	delete(g.signIns, fields["code"])
	challenge := sha256.Sum256([]byte(fields["code_verifier"]))
	switch {
	case fields["client_id"] != g.app.ClientID || fields["client_secret"] != g.app.ClientSecret:
		return object{
			"error":             "incorrect_client_credentials",
			"error_description": "The client_id and/or client_secret passed are incorrect.",
		}
	case !known || asked.challenge != "" && asked.challenge != base64.RawURLEncoding.EncodeToString(challenge[:]):
		return object{"error": "bad_verification_code", "error_description": "The code passed is incorrect or expired."}
	case fields["redirect_uri"] != "" && fields["redirect_uri"] != asked.callback:
		return object{"error": "redirect_uri_mismatch"}
	}
	text := secret("ghu_")
	g.tokens[text] = &token{user: asked.login, expires: time.Now().Add(8 * time.Hour)}
	return object{"access_token": text, "token_type": "bearer", "scope": ""}
}

func (c *call) getUser() reply { return reply{http.StatusOK, c.userJSON(c.token.user)} }

// readable needs a role: a public repository is not listed for strangers.
func (c *call) readable(in *installation) []*Repo {
	return filter(c.repos, func(r *Repo) bool {
		return r.owner == in.owner && r.roles[strings.ToLower(c.token.user)] != None
	})
}

func (c *call) listUserInstallations() reply {
	visible := filter(c.installations, func(in *installation) bool { return len(c.readable(in)) > 0 })
	return paged(c, "installations", visible, c.installationJSON)
}

func (c *call) listUserRepositories() reply {
	in := find(c.installations, func(in *installation) bool { return in.id == c.number("id") })
	if in == nil {
		return notFound
	}
	return paged(c, "repositories", c.readable(in), (*Repo).json)
}
