// Package reconcile is the server's one loop. An event only says "look at this"; a look reads the facts, lets package
// deploy derive the next step, stores it, and publishes what differs. Lost, repeated and reordered events do no harm.
package reconcile

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/server/metrics"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/queue"
	"github.com/terrace/terrace/webhook"
)

// mailboxesAtOnce is how many mailboxes one server looks at side by side. Most of a look is waiting for GitHub.
const mailboxesAtOnce = 16

// Options are a Reviewer's connections and settings.
type Options struct {
	App       *github.App
	Queue     *queue.Queue
	Records   *record.Records
	Changes   *changeset.Reader
	Metrics   *metrics.Metrics
	Log       *slog.Logger
	PublicURL string        // of the pages; empty if there are none
	Sweep     time.Duration // how often to look for what was missed
}

// A Reviewer handles mailboxes. Any number may share a Redis.
type Reviewer struct {
	Options
	db        *store.Store
	key       ed25519.PrivateKey
	looking   atomic.Int64                      // how many mailboxes are being handled
	durations *lru.Cache[deploy.State, float64] // of the last plans
}

// New makes no request.
func New(options Options) *Reviewer {
	durations, _ := lru.New[deploy.State, float64](20000) // fails only for a size below one
	return &Reviewer{
		Options: options, db: options.Records.Store(), key: job.SigningKey(options.App),
		durations: durations,
	}
}

// look is a reason to look at a mailbox.
type look struct {
	webhook.Event
	Received time.Time
}

// The names of events that Terrace sends itself.
const (
	sweepEvent = "sweep"
	driftEvent = "drift"
)

// Accept stores a webhook's event.
func (r *Reviewer) Accept(ctx context.Context, event webhook.Event) error {
	mailbox := repoMailbox(event.Repo.ID)
	switch {
	case event.Group != nil:
		mailbox = groupMailbox(event.Repo.ID, event.Group.Head)
	case event.Pull != 0:
		mailbox = record.PullName(event.Repo.ID, event.Pull)
	}
	if err := r.post(ctx, mailbox, event); err != nil {
		r.Log.Error("storing a webhook failed", "delivery", event.Delivery, "error", err)
		return err
	}
	r.Metrics.Webhooks.WithLabelValues(event.Name).Inc()
	r.Log.Info("webhook stored", "delivery", event.Delivery, "event", event.Name, "action", event.Action, "repo", event.Repo.String(), "pull", event.Pull)
	return nil
}

// post signs the event, because workers can write to mailboxes too and must not be able to speak for GitHub.
func (r *Reviewer) post(ctx context.Context, mailbox string, event webhook.Event) error {
	data, err := json.Marshal(look{event, time.Now()})
	if err != nil {
		return err
	}
	return r.Queue.Inbox.Post(ctx, mailbox, event.Delivery, r.db.Seal("event", r.Records.Sign(mailbox, data)))
}

// mail is a mailbox's messages, sorted by kind.
type mail struct {
	box      string
	looks    []look
	requests []job.Request
}

func (r *Reviewer) open(mailbox string, messages [][]byte) mail {
	opened := mail{box: mailbox}
	for _, message := range messages {
		if request, err := job.Unpack[job.Request](r.db, job.RequestPurpose, message); err == nil {
			opened.requests = append(opened.requests, request)
			continue
		}
		var event look
		signed, _ := r.db.Open("event", message)
		if data, authentic := r.Records.Verify(mailbox, signed); !authentic || json.Unmarshal(data, &event) != nil {
			r.Log.Warn("dropped a message that no server with this App key wrote", "mailbox", mailbox)
			continue
		}
		opened.looks = append(opened.looks, event)
	}
	return opened
}

// waited is how long the oldest event has been in the mailbox.
func (m mail) waited() time.Duration {
	if len(m.looks) == 0 {
		return 0
	}
	return time.Since(m.looks[0].Received)
}

// Announce publishes the key that workers verify orders with, and has a sweep made at once.
func (r *Reviewer) Announce(ctx context.Context) error {
	if err := r.db.Put(ctx, job.PublicKeyName, r.PublicKey(), 0); err != nil {
		return err
	}
	return r.Queue.Inbox.Wake(ctx, sweepMailbox, 0)
}

// PublicKey verifies this server's orders and grants.
func (r *Reviewer) PublicKey() ed25519.PublicKey { return r.key.Public().(ed25519.PublicKey) }

// Run handles mailboxes until the context ends.
func (r *Reviewer) Run(ctx context.Context) error {
	return r.Queue.Inbox.Serve(ctx, mailboxesAtOnce, r.handle)
}

// Settle waits, for a while at most, until the results that workers have just stored are published.
func (r *Reviewer) Settle(limit time.Duration) {
	for deadline, quiet := time.Now().Add(limit), 0; quiet < 4 && time.Now().Before(deadline); quiet++ {
		if time.Sleep(50 * time.Millisecond); r.looking.Load() > 0 {
			quiet = 0
		}
	}
}

func (r *Reviewer) handle(ctx context.Context, mailbox string, messages [][]byte) (again time.Duration, err error) {
	r.looking.Add(1)
	defer r.looking.Add(-1)
	started, opened := time.Now(), r.open(mailbox, messages)
	kind, _, _ := strings.Cut(mailbox, "/")
	switch kind {
	case "pull":
		again, err = r.lookAtPull(ctx, opened)
	case "repo":
		err = r.lookAtRepo(ctx, opened)
	case "group":
		err = r.lookAtGroup(ctx, opened)
	case "drift":
		again, err = r.lookForDrift(ctx, opened)
	case "token":
		err = r.issueTokens(ctx, opened)
	case sweepMailbox:
		again, err = r.sweep(ctx)
	}
	r.Metrics.Passes.WithLabelValues(kind, metrics.Outcome(err != nil)).Observe(time.Since(started).Seconds())
	for _, event := range opened.looks {
		if err == nil {
			r.Metrics.Handled.WithLabelValues(event.Name).Inc()
		}
	}
	if gone(err) && opened.waited() > giveUpAfter {
		r.Log.Warn("giving up on a mailbox whose repository is out of reach", "mailbox", mailbox, "error", err)
		return 0, nil
	}
	return again, err
}
