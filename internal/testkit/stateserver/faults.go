package stateserver

import (
	"context"
	"net/http"
	"slices"
	"sync"
)

// Fault spoils requests of one kind until it is ended.
type Fault struct {
	op     Op
	state  string
	status int // 0 blocks instead

	arrived, ended chan struct{}
	arrive, end    func()
}

// Fail answers requests for a state, or for all if state is "", with status.
func (s *Server) Fail(op Op, state string, status int) *Fault {
	f := &Fault{op: op, state: state, status: status, arrived: make(chan struct{}), ended: make(chan struct{})}
	f.arrive = sync.OnceFunc(func() { close(f.arrived) })
	f.end = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == f })
		close(f.ended)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, f)
	return f
}

// Block keeps requests waiting, which holds Terraform at a known point. One whose sender dies
// meanwhile has no effect.
func (s *Server) Block(op Op, state string) *Fault { return s.Fail(op, state, 0) }

// Arrived is closed once a request has met the fault.
func (f *Fault) Arrived() <-chan struct{} { return f.arrived }

// End lets blocked and later requests through.
func (f *Fault) End() { f.end() }

// disturb returns the status to fail with, or 0 to go on.
func (s *Server) disturb(ctx context.Context, op Op, state string) int {
	s.mu.Lock()
	faults := slices.Clone(s.faults)
	s.mu.Unlock()
	for _, f := range faults {
		if f.op != op || f.state != "" && f.state != state {
			continue
		}
		if f.arrive(); f.status != 0 {
			return f.status
		}
		select {
		case <-f.ended:
		case <-ctx.Done():
			return http.StatusRequestTimeout
		}
	}
	return 0
}
