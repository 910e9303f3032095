package queue

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrCancelled is the cause of a lease's context when its job was cancelled.
	ErrCancelled = errors.New("the job was cancelled")
	// ErrLeaseLost is the cause of a context when someone else may have been given the work.
	ErrLeaseLost = errors.New("the lease was lost")
)

// What a heartbeat finds, as the scripts report it.
const (
	beatLost = iota
	beatHeld
	beatCancelled
)

// A hold renews a lease until it is stopped.
type hold struct {
	ctx  context.Context // ends when the work should
	stop func()
}

// hold keeps a lease that was asked for at the given time. The heartbeats outlast the parent context and a
// cancellation, since the work is the holder's until it has wound down.
func (l connection) hold(
	parent context.Context, asked time.Time, cancelled <-chan struct{}, beat func(context.Context) (int, error),
) hold {
	work, endWork := context.WithCancelCause(parent)
	beating, endBeats := context.WithCancel(context.WithoutCancel(parent))
	lose := func() { endWork(ErrLeaseLost); endBeats() }
	// A holder that cannot reach Redis gives up a little before Redis gives its work away.
	patience := l.lease - l.lease/10
	expiry := time.AfterFunc(time.Until(asked.Add(patience)), lose)
	go func() {
		defer expiry.Stop()
		for pause := l.lease / 5; ; {
			select {
			case <-beating.Done():
				return
			case <-cancelled:
				cancelled = l.signals.next(topicCancel)
			case <-time.After(pause):
			}
			asked := time.Now()
			found, err := beat(beating)
			if pause = l.lease / 5; err != nil {
				pause = min(pause, retryPause)
				continue
			}
			if found == beatLost {
				lose()
				return
			}
			expiry.Reset(time.Until(asked.Add(patience)))
			if found == beatCancelled {
				endWork(ErrCancelled)
			}
		}
	}()
	return hold{work, func() { endWork(nil); endBeats() }}
}

// settle repeats a holder's last word through a short outage, even if its context has ended: giving up would have the
// work done twice.
func (l connection) settle(ctx context.Context, say func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.lease)
	defer cancel()
	for {
		err := say(ctx)
		if err == nil || isClosed(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}
