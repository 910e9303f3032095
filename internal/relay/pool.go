package relay

import (
	"context"
	"errors"
	"sync"
)

// A pool holds one job's processes of one provider.
//
// Each of Terraform's connections stands for a provider instance. Until one is configured it only validates and
// calls functions, so those connections share a spare process. The first to be configured takes the spare for good.
type pool struct {
	start func(context.Context) (*process, error)

	mu      sync.Mutex
	all     []*process
	spare   *process
	sharing int // calls in progress on the spare
	owned   map[connection]*process
	closed  bool
}

// borrow returns the process for a connection's call, and a function to call afterwards.
func (p *pool) borrow(ctx context.Context, c connection) (*process, func(), error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if own := p.owned[c]; own != nil {
		return own, func() {}, nil
	}
	if p.spare == nil {
		spare, err := p.add(ctx)
		if err != nil {
			return nil, nil, err
		}
		p.spare = spare
	}
	p.sharing++
	return p.spare, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sharing--
	}, nil
}

// claim gives a connection a process of its own, to configure.
func (p *pool) claim(ctx context.Context, c connection) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.owned[c] != nil:
	case p.spare != nil && p.sharing == 0:
		p.owned[c], p.spare = p.spare, nil
	default:
		p.owned[c], err = p.add(ctx)
	}
	return err
}

// configured reports whether a connection has a process of its own.
func (p *pool) configured(c connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.owned[c] != nil
}

func (p *pool) add(ctx context.Context) (*process, error) {
	if p.closed {
		return nil, errors.New("the job has ended")
	}
	process, err := p.start(ctx)
	if err == nil {
		p.all = append(p.all, process)
	}
	return process, err
}

// close stops every process, and returns what those that crashed had to say.
func (p *pool) close() (crashes error) {
	p.mu.Lock()
	p.closed = true
	all := p.all
	p.mu.Unlock()
	var stopping sync.WaitGroup
	for _, process := range all {
		stopping.Go(process.stop)
	}
	stopping.Wait()
	for _, process := range all {
		crashes = errors.Join(crashes, process.crash.report())
	}
	return crashes
}
