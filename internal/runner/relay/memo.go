package relay

import (
	"context"
	"crypto/sha256"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// A memo computes each value once, however many jobs ask at the same moment. Errors are not remembered.
type memo[V any] struct {
	values  *lru.Cache[string, V]
	flights singleflight.Group
}

func newMemo[V any](size int) *memo[V] {
	values, _ := lru.New[string, V](size) // fails only for a size below one
	return &memo[V]{values: values}
}

// get stops waiting when ctx ends, but compute goes on: other jobs may be waiting for it too.
func (m *memo[V]) get(ctx context.Context, key string, compute func() (V, error)) (V, error) {
	flight := m.flights.DoChan(key, func() (any, error) {
		if value, ok := m.values.Get(key); ok {
			return value, nil
		}
		value, err := compute()
		if err == nil {
			m.values.Add(key, value)
		}
		return value, err
	})
	select {
	case result := <-flight:
		return result.Val.(V), result.Err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func memoKey(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return string(sum[:])
}
