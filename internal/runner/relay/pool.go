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

	owned sync.Map // connection → *process

	spareMu sync.Mutex
	spare   *process
	sharing int // calls in progress on the spare

	allMu sync.Mutex
	all   []*process
}

// borrow returns the process for a connection's call, and a function to call afterwards.
func (p *pool) borrow(ctx context.Context, c connection) (_ *process, release func(), err error) {
	if own, ok := p.owned.Load(c); ok {
		return own.(*process), func() {}, nil
	}
	p.spareMu.Lock()
	defer p.spareMu.Unlock()
	if p.spare == nil {
		if p.spare, err = p.add(ctx); err != nil {
			return nil, nil, err
		}
	}
	p.sharing++
	return p.spare, func() {
		p.spareMu.Lock()
		defer p.spareMu.Unlock()
		p.sharing--
	}, nil
}

// claim gives a connection a process of its own, to configure.
func (p *pool) claim(ctx context.Context, c connection) (err error) {
	if p.configured(c) {
		return nil
	}
	own := p.takeSpare()
	if own == nil {
		if own, err = p.add(ctx); err != nil {
			return err
		}
	}
	p.owned.Store(c, own)
	return nil
}

func (p *pool) takeSpare() (taken *process) {
	p.spareMu.Lock()
	defer p.spareMu.Unlock()
	if p.sharing == 0 {
		taken, p.spare = p.spare, nil
	}
	return taken
}

func (p *pool) configured(c connection) bool {
	_, ok := p.owned.Load(c)
	return ok
}

func (p *pool) add(ctx context.Context) (*process, error) {
	process, err := p.start(ctx)
	if err == nil {
		p.allMu.Lock()
		defer p.allMu.Unlock()
		p.all = append(p.all, process)
	}
	return process, err
}

// close stops every process, and returns what those that crashed had to say. All calls must have ended.
func (p *pool) close() (crashes error) {
	var stopping sync.WaitGroup
	for _, process := range p.all {
		stopping.Go(process.stop)
	}
	stopping.Wait()
	for _, process := range p.all {
		crashes = errors.Join(crashes, process.crash.report())
	}
	return crashes
}
