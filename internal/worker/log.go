package worker

import (
	"context"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/worker/job"
)

const logDelay = time.Second

// liveLog sends a job's output to the store about once a second, for the pages. A log is a convenience: a piece that
// cannot be stored is dropped, and never slows Terraform.
type liveLog struct {
	db   *store.Store
	name string

	sending sync.Mutex // keeps the pieces in order
	mu      sync.Mutex
	pending []byte
}

func newLiveLog(db *store.Store, id string) *liveLog { return &liveLog{db: db, name: job.LogName(id)} }

func (l *liveLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		time.AfterFunc(logDelay, l.Flush)
	}
	l.pending = append(l.pending, text...)
	return len(text), nil
}

// Flush sends what is pending.
func (l *liveLog) Flush() {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.mu.Lock()
	piece := l.pending
	l.pending = nil
	l.mu.Unlock()
	if len(piece) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = l.db.Append(ctx, l.name, piece, job.LogLife)
	}
}
