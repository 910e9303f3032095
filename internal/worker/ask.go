package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/terrace/terrace/internal/worker/job"
)

const (
	// A server's tokens have half an hour left at least.
	tokenReuse = 10 * time.Minute
	// askTimeout outlasts a server's restart.
	askTimeout = 2 * time.Minute
)

type tokenScope struct {
	repo    int64
	modules bool
}

// ask puts a question to whichever server has the mailbox, and waits for its answer.
func (t *task) ask(ctx context.Context, mailbox string, request job.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request.Job, request.Attempt, request.ReplyTo = t.lease.ID, t.lease.Attempt, rand.Text()
	if err := persist(ctx, func() error {
		return t.Queue.Inbox.Post(ctx, mailbox, "", job.Pack(t.Store, job.RequestPurpose, request))
	}); err != nil {
		return nil, err
	}
	sealed, err := t.Queue.Replies.Await(ctx, request.ReplyTo)
	if err != nil {
		return nil, fmt.Errorf("no Terrace server answered: %w", err)
	}
	answer, err := job.Unpack[job.Answer](t.Store, job.AnswerPurpose+request.ReplyTo, sealed)
	if err == nil && answer.Value == nil {
		err = fmt.Errorf("the server refused: %s", answer.Refusal)
	}
	return answer.Value, err
}

// token returns a short-lived, read-only git token.
func (t *task) token(ctx context.Context, modules bool) (string, error) {
	scope := tokenScope{t.order.Repo.ID, modules}
	if token, ok := t.tokens.Get(scope); ok {
		return token, nil
	}
	token, err := t.ask(ctx, job.TokenMailbox(scope.repo), job.Request{Order: t.lease.Payload, Modules: modules})
	if err != nil {
		return "", fmt.Errorf("getting a git token: %w", err)
	}
	t.tokens.Add(scope, string(token))
	return string(token), nil
}
