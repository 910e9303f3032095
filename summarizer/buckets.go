package summarizer

import (
	"cmp"
	"slices"
)

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

// buckets gathers values by key, and keeps the keys in the order they first came.
type buckets[K comparable, V any] struct {
	index  map[K]int
	keys   []K
	values [][]V
}

func (b *buckets[K, V]) add(key K, values ...V) {
	i, ok := b.index[key]
	if !ok {
		if b.index == nil {
			b.index = map[K]int{}
		}
		i, b.index[key] = len(b.keys), len(b.keys)
		b.keys, b.values = append(b.keys, key), append(b.values, nil)
	}
	b.values[i] = append(b.values[i], values...)
}

func (b *buckets[K, V]) all(yield func(K, []V) bool) {
	for i, key := range b.keys {
		if !yield(key, b.values[i]) {
			return
		}
	}
}

func (b *buckets[K, V]) get(key K) []V {
	if i, ok := b.index[key]; ok {
		return b.values[i]
	}
	return nil
}
