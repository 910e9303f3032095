package runner

import (
	"context"
	"sync"

	"github.com/terrace/terrace/internal/runner/providers"
)

// Pins keeps what floating modules and providers resolved to, for one pull request. A value can be a whole module.
type Pins = providers.Pins

// MemoryPins makes the units of one run agree on what floats, and fetch it once. It is ready to use as it is.
type MemoryPins struct{ values sync.Map }

// Get returns the value kept under key.
func (p *MemoryPins) Get(_ context.Context, key string) ([]byte, bool, error) {
	value, found := p.values.Load(key)
	data, _ := value.([]byte)
	return data, found, nil
}

// Keep returns the first value that was offered for key.
func (p *MemoryPins) Keep(_ context.Context, key string, value []byte) ([]byte, error) {
	kept, _ := p.values.LoadOrStore(key, value)
	return kept.([]byte), nil
}
