package github

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// WritesPerHour and WritesPerMinute are GitHub's limits on requests that create content.
	WritesPerHour   = 500
	WritesPerMinute = 80

	maxConcurrent = 20 // GitHub allows 100, which several servers share
	maxResponse   = 64 << 20
	maxDoublings  = 5
)

// LimitError says that GitHub's rate limit holds for longer than a call should wait.
type LimitError struct{ RetryAt time.Time }

func (e *LimitError) Error() string {
	return "GitHub's rate limit is reached until " + e.RetryAt.UTC().Format(time.TimeOnly) + " UTC"
}

// Quota is how much of GitHub's limits one installation has used.
type Quota struct {
	Limit, Remaining int       // requests per hour, as last reported; 0 and 0 where GitHub reports none
	Reset            time.Time // when Remaining is refilled
	PausedUntil      time.Time // no request is sent before this
	// Writes made by this process, to set against WritesPerHour and WritesPerMinute.
	WritesLastHour, WritesLastMinute int
}

// limiter keeps one identity inside GitHub's limits: once told to wait, it sends nothing until then.
type limiter struct {
	next  http.RoundTripper
	slots chan struct{}

	mu           sync.Mutex
	current      Quota
	writes       []time.Time
	limitsInARow int // limits in a row that named no time
}

func newLimiter(next http.RoundTripper) *limiter {
	return &limiter{next: next, slots: make(chan struct{}, maxConcurrent)}
}

func (l *limiter) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if err := l.admit(req.Method); err != nil {
		return nil, err
	}
	resp, err := l.next.RoundTrip(req.Clone(req.Context()))
	if err != nil {
		return nil, err
	}
	body, err := buffer(resp)
	if err != nil {
		return nil, err
	}
	if err := l.observe(resp, body); err != nil {
		return nil, err
	}
	// go-github would act on this header too, and by cruder rules.
	resp.Header.Del("X-Ratelimit-Reset")
	return resp, nil
}

func (l *limiter) admit(method string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.current.PausedUntil) {
		return &LimitError{l.current.PausedUntil}
	}
	if method != http.MethodGet {
		l.writes = append(l.writesSince(now.Add(-time.Hour)), now)
	}
	return nil
}

func (l *limiter) observe(resp *http.Response, body []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	remaining, reported := number(resp.Header, "X-Ratelimit-Remaining")
	if reported {
		reset, _ := number(resp.Header, "X-Ratelimit-Reset")
		l.current.Limit, _ = number(resp.Header, "X-Ratelimit-Limit")
		l.current.Remaining, l.current.Reset = remaining, time.Unix(int64(reset), 0)
	}
	seconds, told := number(resp.Header, "Retry-After")
	var wait time.Duration
	switch {
	case resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests:
		l.limitsInARow = 0
		return nil
	case told:
		wait = time.Duration(seconds) * time.Second
	case reported && remaining == 0:
		wait = max(time.Until(l.current.Reset), time.Second)
	case resp.StatusCode == http.StatusForbidden && !mentionsLimit(body):
		return nil // a missing permission
	case time.Now().After(l.current.PausedUntil): // requests that were in flight together count once
		wait = time.Minute << min(l.limitsInARow, maxDoublings)
		l.limitsInARow++
	}
	if until := time.Now().Add(min(wait, time.Hour)); until.After(l.current.PausedUntil) {
		l.current.PausedUntil = until
	}
	return &LimitError{l.current.PausedUntil}
}

func (l *limiter) quota() Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	quota := l.current
	quota.WritesLastHour = len(l.writesSince(time.Now().Add(-time.Hour)))
	quota.WritesLastMinute = len(l.writesSince(time.Now().Add(-time.Minute)))
	return quota
}

func (l *limiter) writesSince(start time.Time) []time.Time {
	first, _ := slices.BinarySearchFunc(l.writes, start, time.Time.Compare)
	return l.writes[first:]
}

func number(header http.Header, name string) (int, bool) {
	n, err := strconv.Atoi(header.Get(name))
	return n, err == nil
}

func mentionsLimit(body []byte) bool {
	return bytes.Contains(body, []byte("rate limit")) || bytes.Contains(body, []byte("abuse"))
}

// buffer reads a response's body, and leaves it to be read again.
func buffer(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxResponse))
	if err != nil {
		return nil, fmt.Errorf("reading GitHub's answer: %w", err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}
