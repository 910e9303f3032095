// Package stateserver is Terraform's http backend on loopback and in memory, for tests and the demo.
// It keeps any number of states, each under its own name, with locks, a record of requests, and faults.
package stateserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxState = 64 << 20

// Op is what Terraform asks of a backend.
type Op string

// The operations, by their HTTP methods.
const (
	Read   Op = http.MethodGet
	Write  Op = http.MethodPost
	Delete Op = http.MethodDelete
	Lock   Op = "LOCK"
	Unlock Op = "UNLOCK"
)

// Request is one that was answered.
type Request struct {
	Op     Op
	State  string
	Status int
}

// Server is safe for concurrent use.
type Server struct {
	URL string

	server *http.Server

	mu       sync.Mutex
	states   map[string][]byte
	locks    map[string]lock
	requests []Request
	faults   []*Fault
}

type lock struct {
	ID, Who, Operation string
	Created            time.Time
}

// Start serves until Close.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String(), states: map[string][]byte{}, locks: map[string]lock{}}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Cleanup(func())
	Fatal(...any)
}

// New starts a server for the length of a test.
func New(t TB) *Server {
	s, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Close stops serving.
func (s *Server) Close() { _ = s.server.Close() }

// Address is where a state is. Its name may hold slashes, like "prod/network".
func (s *Server) Address(state string) string { return s.URL + "/" + state }

// Backend is a state's settings, for a backend "http" block or a .tfbackend file. Terraform does not retry with them.
func (s *Server) Backend(state string) string {
	return fmt.Sprintf("address        = %q\nlock_address   = %[1]q\nunlock_address = %[1]q\nretry_max      = 0\n",
		s.Address(state))
}

// State is what was last written, or nil.
func (s *Server) State(state string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.states[state])
}

// Names lists the states that exist.
func (s *Server) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.states))
}

// Put writes a state behind Terraform's back, without a record.
func (s *Server) Put(state string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.states[state] = slices.Clone(content)
}

// Output is a root output of a state: a string as it is, anything else as JSON, and "" if there is none.
func (s *Server) Output(state, name string) string {
	var parsed struct {
		Outputs map[string]struct{ Value json.RawMessage }
	}
	_ = json.Unmarshal(s.State(state), &parsed) // no state has no outputs
	value := parsed.Outputs[name].Value
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Requests lists what was asked, in the order of the answers.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Done names the state of every successful request of one kind, in order and with repeats.
// Terraform may write several times in one apply, but locks once.
func (s *Server) Done(op Op) []string {
	var states []string
	for _, r := range s.Requests() {
		if r.Op == op && r.Status < http.StatusMultipleChoices {
			states = append(states, r.State)
		}
	}
	return states
}

// Count is how many requests of one kind succeeded for a state, or for all if state is "".
func (s *Server) Count(op Op, state string) int {
	return len(slices.DeleteFunc(s.Done(op), func(name string) bool { return cmp.Or(state, name) != name }))
}

// Hold takes a state's lock, as another Terraform would.
func (s *Server) Hold(state, id, who string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.locks[state] = lock{ID: id, Who: who, Operation: "OperationTypeApply", Created: time.Now().UTC()}
}

// Free removes a state's lock, whoever holds it.
func (s *Server) Free(state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.locks, state)
}

// LockID is the ID of the lock on a state, or "".
func (s *Server) LockID(state string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.locks[state].ID
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxState))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	op, state := Op(r.Method), strings.TrimPrefix(r.URL.Path, "/")
	status := s.disturb(r.Context(), op, state)
	var answer []byte
	s.mu.Lock()
	if status == 0 {
		status, answer = s.answer(op, state, r.URL.Query().Get("ID"), body)
	}
	s.requests = append(s.requests, Request{op, state, status})
	s.mu.Unlock()
	w.WriteHeader(status)
	_, _ = w.Write(answer)
}

func (s *Server) answer(op Op, state, lockID string, body []byte) (status int, answer []byte) {
	held, locked := s.locks[state]
	var asked lock
	if op == Lock || op == Unlock {
		_ = json.Unmarshal(body, &asked) // force-unlock may send nothing
		lockID = asked.ID
	}
	switch {
	case op == Read && s.states[state] == nil:
		return http.StatusNotFound, nil
	case op == Read:
		return http.StatusOK, s.states[state]
	case locked && lockID != held.ID && (op != Unlock || lockID != ""):
		answer, _ = json.Marshal(held)
		return http.StatusLocked, answer
	case op == Lock:
		s.locks[state] = asked
	case op == Unlock:
		delete(s.locks, state)
	case op == Write:
		s.states[state] = body
	case op == Delete:
		delete(s.states, state)
	default:
		return http.StatusMethodNotAllowed, nil
	}
	return http.StatusOK, nil
}
