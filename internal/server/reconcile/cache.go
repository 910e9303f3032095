package reconcile

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// cachedUnits bounds each cache of what discovery found. A unit takes about 5 KB.
const cachedUnits = 6000

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below one
	return cache
}

// unitCache keeps many values of small repositories, or a few of large ones.
type unitCache[V any] struct {
	*lru.Cache[string, V]
	units func(V) int
	mu    sync.Mutex
}

func newUnitCache[V any](units func(V) int) *unitCache[V] {
	return &unitCache[V]{Cache: newCache[string, V](256), units: units}
}

func (c *unitCache[V]) add(key string, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Add(key, value)
	total := 0
	for _, held := range c.Values() {
		total += c.units(held)
	}
	for total > cachedUnits && c.Len() > 2 {
		_, oldest, _ := c.RemoveOldest()
		total -= c.units(oldest)
	}
}
