package github

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const maxCacheBytes = 16 << 20

// responseCache lets GitHub answer 304, which costs no quota. Every use is revalidated, so it is never stale.
type responseCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[responseKey, cachedResponse]
	bytes   int
}

type responseKey struct {
	installation int64
	url          string
}

type cachedResponse struct {
	etag string
	body []byte
}

func newResponseCache() *responseCache {
	c := &responseCache{}
	c.entries, _ = simplelru.NewLRU(cacheEntries, func(_ responseKey, old cachedResponse) { c.bytes -= len(old.body) })
	return c
}

func (c *responseCache) get(key responseKey) (cachedResponse, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Get(key)
}

func (c *responseCache) put(key responseKey, response cachedResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, response)
	for c.bytes += len(response.body); c.bytes > maxCacheBytes; {
		c.entries.RemoveOldest()
	}
}

// conditional is the transport that uses the cache for one installation.
type conditional struct {
	next         http.RoundTripper
	cache        *responseCache
	installation int64
}

func (c conditional) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		return c.next.RoundTrip(req)
	}
	key := responseKey{c.installation, req.URL.String()}
	cached, known := c.cache.get(key)
	if known {
		req = req.Clone(req.Context())
		req.Header.Set("If-None-Match", cached.etag)
	}
	resp, err := c.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := buffer(resp)
	if err != nil {
		return nil, err
	}
	switch etag := resp.Header.Get("Etag"); {
	case known && resp.StatusCode == http.StatusNotModified:
		resp.StatusCode, resp.Body = http.StatusOK, io.NopCloser(bytes.NewReader(cached.body))
	case etag != "" && resp.StatusCode == http.StatusOK && !isFullPage(body):
		c.cache.put(key, cachedResponse{etag, bytes.Clone(body)})
	}
	return resp, nil
}

// isFullPage finds the answers that must not be cached: a full page stays the same when a next page
// appears, and a 304 need not carry the Link header that would tell.
func isFullPage(body []byte) bool {
	var page []struct{}
	if json.Unmarshal(body, &page) == nil {
		return len(page) >= pageSize
	}
	var wrapper struct {
		Total int `json:"total_count"`
	}
	return json.Unmarshal(body, &wrapper) == nil && wrapper.Total >= pageSize
}
