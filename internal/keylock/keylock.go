// Package keylock offers a mutex for each name, which a context can stop waiting for.
package keylock

import (
	"context"
	"sync"
)

// Locks is ready to use as it is. It takes memory only for the names that are held.
type Locks struct{ held sync.Map }

// Lock waits until name is free, and takes it.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		unlock, released := l.try(name)
		if unlock != nil {
			return unlock, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// TryLock takes name only if it is free.
func (l *Locks) TryLock(name string) (unlock func(), ok bool) {
	unlock, _ = l.try(name)
	return unlock, unlock != nil
}

func (l *Locks) try(name string) (unlock func(), released chan struct{}) {
	mine := make(chan struct{})
	if theirs, taken := l.held.LoadOrStore(name, mine); taken {
		return nil, theirs.(chan struct{})
	}
	return func() { l.held.Delete(name); close(mine) }, nil
}
