package web

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/terrace/terrace/internal/server/web/view"
)

// maxReturn is the longest address to come back to, since it travels to GitHub and back.
const maxReturn = 1000

// loginURL is absolute, so that the cookies are set for the host that GitHub sends the visitor back to.
func (s *site) loginURL(to string) string { return s.PublicURL + "/login?to=" + url.QueryEscape(to) }

func (s *site) signedIn(next handler) handler {
	return func(v *visit) (err error) {
		v.visitor, err = s.sessions.visitor(v.r)
		if errors.Is(err, errSignedOut) {
			http.Redirect(v.w, v.r, s.loginURL(v.r.URL.RequestURI()), http.StatusSeeOther)
			return nil
		} else if err != nil {
			return err
		}
		v.frame.Visitor = v.visitor.User.Login
		return next(v)
	}
}

// login puts where to return to into OAuth's state, with a seal that only this browser's cookie opens.
// Tabs share the cookie.
func (s *site) login(v *visit) error {
	to := v.query.Get("to")
	if !strings.HasPrefix(to, "/") || len(to) > maxReturn {
		to = "/"
	}
	browser := cmp.Or(s.sessions.cookie(v.r, loginCookie), rand.Text())
	s.sessions.setCookie(v.w, loginCookie, browser, loginLife)
	seal := s.sessions.seal("login/"+browser+to, nil, loginLife)
	state := base64.RawURLEncoding.EncodeToString([]byte(to)) + "." + base64.RawURLEncoding.EncodeToString(seal)
	http.Redirect(v.w, v.r, s.signIn.AuthorizeURL(state), http.StatusSeeOther)
	return nil
}

func (s *site) callback(v *visit) error {
	const title = "You are not signed in"
	state := v.query.Get("state")
	address, seal, _ := strings.Cut(state, ".")
	to, _ := base64.RawURLEncoding.DecodeString(address) // what is garbled does not open
	sealed, _ := base64.RawURLEncoding.DecodeString(seal)
	v.back = view.Link{Label: "Sign in again", Href: s.loginURL(string(to))}
	_, ok := s.sessions.open("login/"+s.sessions.cookie(v.r, loginCookie)+string(to), sealed)
	switch {
	case !ok:
		const text = "That took too long, began in another browser, or this one does not keep cookies."
		return refusal{http.StatusBadRequest, title, text}
	case v.query.Get("code") == "":
		const text = "GitHub did not authorize Terrace. It asks only who you are and which repositories you can read."
		return refusal{http.StatusForbidden, title, text}
	}
	visitor, err := s.signIn.Exchange(v.r.Context(), v.query.Get("code"), state)
	if err != nil {
		s.Log.Warn("signing in failed", "error", err)
		const text = "GitHub did not confirm who you are. If this happens again, an operator should check " +
			"`TERRACE_CLIENT_SECRET` and the server's log."
		return refusal{http.StatusBadGateway, title, text}
	}
	if err := s.sessions.start(v.r.Context(), v.w, visitor); err != nil {
		return err
	}
	http.Redirect(v.w, v.r, s.PublicURL+string(to), http.StatusSeeOther)
	return nil
}

// logout shows a page of its own, since any other would sign the visitor in again.
func (s *site) logout(v *visit) error {
	if err := s.sessions.end(v.w, v.r); err != nil {
		return err
	}
	signedOut := refusal{http.StatusOK, "You are signed out", "You are still signed in to GitHub."}
	explain(v.w, signedOut, v.frame, view.Link{Label: "Sign in", Href: s.loginURL("/")})
	return nil
}
