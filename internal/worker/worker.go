// Package worker takes jobs from the queue, runs them, and stores what they produce. It holds no App key.
package worker

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/server/metrics"
	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/worker/job"
	"github.com/terrace/terrace/queue"
)

const (
	// maxTries bounds how many workers one job may take down with it.
	maxTries = 4
	// lastWrites is how long a worker keeps trying to store a state or a result once its drain has timed out.
	lastWrites = 20 * time.Second
)

// Runner runs Terraform for one unit.
type Runner interface {
	Plan(ctx context.Context, job runner.Job) (runner.Planned, error)
	Preview(context.Context, runner.Job) (runner.Previewed, error)
	Apply(ctx context.Context, job runner.Job, bundle []byte, grant func(context.Context) error) (runner.Applied, error)
	StateVersion(ctx context.Context, job runner.Job) (string, error)
	ForceUnlock(ctx context.Context, job runner.Job, lockID string) error
}

// Settings say what a worker takes on.
type Settings struct {
	Slots        int
	Environments []string // empty for all
	DrainTimeout time.Duration
	// ServerKey verifies orders. If it is nil, the worker keeps the first one that it finds in the store.
	ServerKey ed25519.PublicKey
}

// A Worker runs several jobs at a time.
type Worker struct {
	Settings
	Queue   *queue.Queue
	Store   *store.Store
	Mirrors *git.Mirrors
	Runner  Runner
	Metrics *metrics.Metrics
	Log     *slog.Logger

	keyLock sync.Mutex
	// lendSlot takes other jobs while one only waits, until the function that it returns is called.
	lendSlot func() (resume func())
	tokens   *expirable.LRU[tokenScope, string]
}

// Run works until the context ends, then drains: plans go back to the queue, and applies that have begun finish.
func (w *Worker) Run(ctx context.Context) {
	w.tokens = expirable.NewLRU[tokenScope, string](256, nil, tokenReuse)
	lastResort, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	context.AfterFunc(ctx, func() { time.AfterFunc(w.DrainTimeout, giveUp) })
	var slots sync.WaitGroup
	openSlot := func(open context.Context) {
		slots.Go(func() {
			for {
				lease, err := w.Queue.Jobs.Take(open, w.Environments)
				if err != nil {
					return
				}
				w.handle(ctx, lastResort, lease)
			}
		})
	}
	w.lendSlot = func() func() {
		open, closeSlot := context.WithCancel(ctx)
		openSlot(open)
		return closeSlot
	}
	for range w.Slots {
		openSlot(ctx)
	}
	slots.Wait()
}

// handle sees one lease through. serving ends at shutdown, and lastResort when draining has taken too long.
func (w *Worker) handle(serving, lastResort context.Context, lease *queue.Lease) {
	started := time.Now()
	t := &task{Worker: w, lease: lease, log: w.Log.With("job", lease.ID)}
	result, err := t.run(serving, lastResort)
	// The result of an apply that the drain cut short matters most, so it is stored even then.
	ctx, cancel := outlast(lastResort)
	defer cancel()
	if err != nil {
		t.log.Info("job put back", "why", err)
		if !errors.Is(err, errStopped) {
			pause(serving, time.Second)
		}
		t.logIfFailed("putting the job back", lease.Release(ctx))
		return
	}
	if result != nil {
		result.Seconds = time.Since(started).Seconds()
		t.logIfFailed("storing the result", t.report(ctx, result))
	}
	left, err := lease.Done(ctx)
	t.logIfFailed("ending the job", err)
	t.logIfFailed("waking the server", t.wakeServer(ctx, left))
}

// report stores a result unless an earlier attempt has.
func (t *task) report(ctx context.Context, result *deploy.Result) error {
	failed := result.Error != ""
	t.Metrics.Jobs.WithLabelValues(string(t.order.Kind), metrics.Outcome(failed)).Observe(result.Seconds)
	t.log.Info("job finished", "seconds", fmt.Sprintf("%.2f", result.Seconds), "failed", failed)
	data := job.EncodeResult(result)
	return persist(ctx, func() error {
		_, err := t.Store.Keep(ctx, job.ResultName(t.lease.ID, t.granted), data, job.ResultLife)
		return err
	})
}

// wakeServer is given how many jobs of the same group are left. The server reads results every few seconds anyway,
// so it is not woken for each of hundreds of plans.
func (t *task) wakeServer(ctx context.Context, left int) error {
	awaited := left == 0 || t.order.Prompt || t.order.Kind != deploy.PlanJob
	if t.order.Mailbox == "" || !awaited {
		return nil
	}
	var delay time.Duration
	if left > 0 {
		delay = 100 * time.Millisecond // so that results which come together are handled together
	}
	return t.Queue.Inbox.Wake(ctx, t.order.Mailbox, delay)
}

// outlast returns a context that ends lastWrites after ctx does, or that long from now if ctx has ended.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lastWrites, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

func (t *task) logIfFailed(doing string, err error) {
	if err != nil {
		t.log.Warn(doing+" failed", "error", err)
	}
}

// persist repeats a write through an outage of Redis, for as long as the context lets it.
func persist(ctx context.Context, write func() error) error {
	for {
		err := write()
		if err == nil || errors.Is(err, store.ErrTooLarge) || !pause(ctx, time.Second) {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (w *Worker) serverKey(ctx context.Context) (ed25519.PublicKey, error) {
	w.keyLock.Lock()
	defer w.keyLock.Unlock()
	if w.ServerKey == nil {
		key, err := w.Store.Get(ctx, job.PublicKeyName)
		if err != nil {
			return nil, err
		}
		if len(key) != ed25519.PublicKeySize {
			return nil, job.ErrForged
		}
		w.ServerKey = key
	}
	return w.ServerKey, nil
}
