package worker

import (
	"context"
	"errors"

	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/worker/job"
)

// pins keeps what one pull request resolved floating modules and providers to, for every worker.
type pins struct {
	db    *store.Store
	scope string
}

func (p pins) name(key string) string { return job.PinPrefix(p.scope) + hashOf([]byte(key)) }

func (p pins) Get(ctx context.Context, key string) ([]byte, bool, error) {
	value, err := p.db.Get(ctx, p.name(key))
	if errors.Is(err, store.ErrNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (p pins) Keep(ctx context.Context, key string, value []byte) ([]byte, error) {
	return p.db.Keep(ctx, p.name(key), value, job.PinLife)
}
