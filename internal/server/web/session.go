package web

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/store"
)

const (
	// sessionLife is also how long someone who loses access on GitHub can still read the pages.
	sessionLife = 30 * time.Minute
	loginLife   = 15 * time.Minute

	sessionCookie = "terrace_session"
	loginCookie   = "terrace_login"
)

// sessions are kept in the store, since a list of repositories outgrows a cookie. Workers can write to the store,
// so each is sealed with a key that they lack, and named by a hash of its cookie.
type sessions struct {
	db     *store.Store
	cipher cipher.AEAD
	secure bool
}

func newSessions(db *store.Store, key []byte, secure bool) sessions {
	block, _ := aes.NewCipher(key) // neither fails for a key of 32 bytes
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return sessions{db, gcm, secure}
}

type expiring struct {
	Until time.Time
	Data  []byte
}

// seal binds data to a name, for a time.
func (s sessions) seal(name string, data []byte, life time.Duration) []byte {
	plain, _ := json.Marshal(expiring{time.Now().Add(life), data}) // fails only after the year 9999
	return s.cipher.Seal(nil, nil, plain, []byte(name))
}

func (s sessions) open(name string, sealed []byte) ([]byte, bool) {
	var opened expiring
	plain, err := s.cipher.Open(nil, nil, sealed, []byte(name))
	if err != nil || json.Unmarshal(plain, &opened) != nil || !time.Now().Before(opened.Until) {
		return nil, false
	}
	return opened.Data, true
}

func sessionName(token string) string { return fmt.Sprintf("session/%x", sha256.Sum256([]byte(token))) }

func (s sessions) start(ctx context.Context, w http.ResponseWriter, visitor github.Visitor) error {
	data, err := json.Marshal(visitor)
	if err != nil {
		return err
	}
	token := rand.Text()
	if err := s.db.Put(ctx, sessionName(token), s.seal(sessionName(token), data, sessionLife), sessionLife); err != nil {
		return err
	}
	s.setCookie(w, sessionCookie, token, sessionLife)
	return nil
}

var errSignedOut = errors.New("no session")

func (s sessions) visitor(r *http.Request) (visitor github.Visitor, err error) {
	token := s.cookie(r, sessionCookie)
	if token == "" {
		return visitor, errSignedOut
	}
	sealed, err := s.db.Get(r.Context(), sessionName(token))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return visitor, err
	}
	data, ok := s.open(sessionName(token), sealed)
	if !ok {
		return visitor, errSignedOut
	}
	err = json.Unmarshal(data, &visitor)
	return visitor, err
}

func (s sessions) end(w http.ResponseWriter, r *http.Request) error {
	s.setCookie(w, sessionCookie, "", -time.Second)
	return s.db.Delete(r.Context(), sessionName(s.cookie(r, sessionCookie)))
}

// cookieName has, with HTTPS, the prefix that keeps neighbouring hosts from setting the cookie.
func (s sessions) cookieName(name string) string {
	if s.secure {
		return "__Host-" + name
	}
	return name
}

func (s sessions) cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(s.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

func (s sessions) setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.secure, SameSite: http.SameSiteLaxMode,
	})
}
