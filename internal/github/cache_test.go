package github

import (
	"strconv"
	"testing"
)

func TestTheCacheKeepsTheNewestWithinItsSize(t *testing.T) {
	cache, body := newResponseCache(), make([]byte, maxCacheBytes/16)
	for i := range 100 {
		for range 2 {
			cache.put(responseKey{1, strconv.Itoa(i)}, cachedResponse{"etag", body})
		}
	}
	if _, kept := cache.get(responseKey{1, "99"}); !kept || cache.entries.Len() != 16 || cache.bytes != maxCacheBytes {
		t.Errorf("newest kept: %t; %d entries of %d bytes", kept, cache.entries.Len(), cache.bytes)
	}
}
