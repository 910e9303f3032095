package keylock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/terrace/terrace/internal/keylock"
)

func TestANameHasOneHolder(t *testing.T) {
	var locks keylock.Locks
	unlock, _ := locks.TryLock("a")
	if _, free := locks.TryLock("b"); !free {
		t.Error("another name is held")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(ended, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("waiting for a held name gave %v", err)
	}
	go unlock()
	if _, err := locks.Lock(t.Context(), "a"); err != nil {
		t.Error(err)
	}
}
