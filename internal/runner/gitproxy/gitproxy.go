// Package gitproxy lets a job's own git read the repositories on GitHub without ever holding a token.
//
// A job's git is configured to send that host's URLs to a server on loopback. The server fetches each repository
// into a mirror, with the token, and answers from there. So the real tools clone what they choose to, at any depth of
// modules, Terragrunt dependencies and submodules, and only the first clone waits for the network.
package gitproxy

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/git"
)

// keyHeader carries the secret by which a request names its job. It opens nothing else, and ends with the job.
const keyHeader = "Terrace-Job"

// A Server serves the jobs of one process. It is safe for concurrent use.
type Server struct {
	mirrors  *git.Mirrors
	url      string
	server   *http.Server
	sessions sync.Map // by key
}

// Start listens on loopback, and keeps mirrors in dir.
func Start(dir string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{mirrors: git.NewMirrors(dir), url: "http://" + listener.Addr().String() + "/"}
	s.server = &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // it ends with Close
	return s, nil
}

// Close stops serving.
func (s *Server) Close() error { return s.server.Close() }

// Clean removes the mirrors that no job has used for maxAge, and repacks the others.
func (s *Server) Clean(maxAge time.Duration) error {
	return errors.Join(s.mirrors.RemoveUnused(maxAge), s.mirrors.Clean(maxAge))
}

// Open admits a job until its session is closed.
func (s *Server) Open(job Job) *Session {
	session := &Session{server: s, job: job, key: rand.Text(), views: map[string]*view{}}
	s.sessions.Store(session.key, session)
	return session
}

func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	session, ok := s.sessions.Load(request.Header.Get(keyHeader))
	if !ok {
		http.Error(w, "this server is for Terrace's jobs only", http.StatusForbidden)
		return
	}
	session.(*Session).serve(w, request)
}
