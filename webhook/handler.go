// Package webhook verifies GitHub's webhooks, turns those that matter into small events, and parses
// the commands in comments.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	// MaxBody is the largest payload that GitHub sends.
	MaxBody = 25 << 20
	// storeTimeout leaves time to answer before GitHub hangs up, at 10 seconds.
	storeTimeout = 8 * time.Second
	maxDelivery  = 100
	// A body is held in memory before its signature is known, so only a few may be larger than usual.
	usualBody   = 1 << 20
	largeBodies = 4
)

// Handler answers 202 only once store has kept an event, and 503 if it could not, so that the event
// is among those delivered again. Events that Terrace has no use for get 204 and are not stored.
func Handler(secret string, store func(context.Context, Event) error) (http.Handler, error) {
	if strings.TrimSpace(secret) == "" {
		return nil, errors.New("the webhook secret is empty, so anyone could send events")
	}
	return handler{[]byte(secret), store, make(chan struct{}, largeBodies)}, nil
}

type handler struct {
	secret []byte
	store  func(context.Context, Event) error
	large  chan struct{}
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "This address takes GitHub's webhooks, by POST.", http.StatusMethodNotAllowed)
		return
	}
	status, text := h.receive(r)
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	// A sender that is cut off while writing sees a broken connection instead of the reason.
	_, _ = io.CopyN(io.Discard, r.Body, 4*MaxBody)
	http.Error(w, text, status)
}

func (h handler) receive(r *http.Request) (status int, text string) {
	const tooLarge = "The body is over 25 MB."
	if r.ContentLength > MaxBody {
		return http.StatusRequestEntityTooLarge, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, usualBody))
	if len(body) == usualBody {
		select {
		case h.large <- struct{}{}:
			defer func() { <-h.large }()
		default:
			return http.StatusServiceUnavailable, "Too many large bodies at once."
		}
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), io.LimitReader(r.Body, MaxBody+1-usualBody)))
	}
	switch {
	case len(body) > MaxBody:
		return http.StatusRequestEntityTooLarge, tooLarge
	case err != nil:
		return http.StatusRequestTimeout, "The body did not arrive whole."
	case !h.signed(body, r.Header.Get("X-Hub-Signature-256")):
		return http.StatusUnauthorized,
			"The signature does not match: the App's webhook secret must equal TERRACE_WEBHOOK_SECRET."
	}
	return h.accept(r, body)
}

func (h handler) accept(r *http.Request, body []byte) (status int, text string) {
	event, relevant, err := decode(r.Header.Get("X-GitHub-Event"), r.Header.Get("X-GitHub-Hook-Installation-Target-ID"),
		body)
	if err != nil {
		return http.StatusBadRequest, "The body is not the JSON of this event: " + err.Error()
	}
	if !relevant {
		return http.StatusNoContent, ""
	}
	if event.Delivery = r.Header.Get("X-GitHub-Delivery"); event.Delivery == "" || len(event.Delivery) > maxDelivery {
		return http.StatusBadRequest, "X-GitHub-Delivery must hold the delivery's GUID."
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
	defer cancel()
	if err := h.store(ctx, event); err != nil {
		slog.Error("storing a webhook", "delivery", event.Delivery, "event", event.Name, "error", err)
		return http.StatusServiceUnavailable, "The event could not be stored."
	}
	return http.StatusAccepted, "Stored."
}

func (h handler) signed(body []byte, signature string) bool {
	mac := hmac.New(sha256.New, h.secret)
	mac.Write(body)
	return hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
}
