// Package record loads and saves what servers know: pull requests, each repository's ledger, and its audit trail.
package record

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/storage/store"
)

// format is the version of the JSON in records. Raise it, with a migration, for a change that older data does not fit.
const format = 1

const cachedResults = 8192

// Records is safe for concurrent use.
type Records struct {
	db      *store.Store
	key     []byte
	results *lru.Cache[string, *deploy.Result]
}

// New takes a key that workers lack, with which records are signed.
func New(db *store.Store, key []byte) *Records {
	results, _ := lru.New[string, *deploy.Result](cachedResults) // fails only for a size below one
	return &Records{db, key, results}
}

// Store is where the records are kept.
func (r *Records) Store() *store.Store { return r.db }

// Stored is a value with the version it had when it was loaded.
type Stored[T any] struct {
	Value T
	// Authentic is false if the signature does not hold, as after the App's key was replaced.
	Authentic bool
	doc       store.Doc
}

// Exists says whether the value has ever been saved.
func (s *Stored[T]) Exists() bool { return s.doc.Version > 0 }

type envelope[T any] struct {
	Format int
	Value  T
}

// Sign returns data behind a signature that binds it to a name.
func (r *Records) Sign(name string, data []byte) []byte {
	return append(r.signature(name, data), data...)
}

// Verify splits what Sign made, and says whether the signature holds.
func (r *Records) Verify(name string, signed []byte) ([]byte, bool) {
	if len(signed) < sha256.Size {
		return nil, false
	}
	data := signed[sha256.Size:]
	return data, hmac.Equal(signed[:sha256.Size], r.signature(name, data))
}

func (r *Records) signature(name string, data []byte) []byte {
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(name + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// Load reads the value of a name, which is empty if it has none.
func Load[T any](ctx context.Context, r *Records, name string, empty T) (*Stored[T], error) {
	doc, err := r.db.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	stored := &Stored[T]{Value: empty, Authentic: true, doc: doc}
	if doc.Version == 0 {
		return stored, nil
	}
	var data []byte
	data, stored.Authentic = r.Verify(name, doc.Data)
	opened := envelope[T]{Value: empty}
	if err := json.Unmarshal(data, &opened); opened.Format > format {
		return nil, fmt.Errorf("%s has format %d, from a newer Terrace; upgrade this process", name, opened.Format)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	stored.Value = opened.Value
	return stored, nil
}

// A Saver is a Stored value of any type.
type Saver interface {
	document() *store.Doc
	encode() ([]byte, error)
}

func (s *Stored[T]) document() *store.Doc    { return &s.doc }
func (s *Stored[T]) encode() ([]byte, error) { return json.Marshal(envelope[T]{format, s.Value}) }

// Save writes those of the values that have changed, all or none. It fails with store.ErrConflict if someone else
// wrote one of them first.
func (r *Records) Save(ctx context.Context, values ...Saver) error {
	return r.save(ctx, r.db.Commit, false, values)
}

// SaveDurably writes every value, changed or not, and waits until they would outlive a crash of Redis.
func (r *Records) SaveDurably(ctx context.Context, values ...Saver) error {
	return r.save(ctx, r.db.CommitDurably, true, values)
}

func (r *Records) save(ctx context.Context, commit func(context.Context, ...store.Doc) error, always bool, values []Saver) error {
	var docs []store.Doc
	var written []Saver
	for _, value := range values {
		data, err := value.encode()
		if err != nil {
			return err
		}
		doc := *value.document()
		if signed := r.Sign(doc.Name, data); always || !hmac.Equal(signed, doc.Data) {
			doc.Data = signed
			docs, written = append(docs, doc), append(written, value)
		}
	}
	if len(docs) == 0 {
		return nil
	}
	if err := commit(ctx, docs...); err != nil {
		return err
	}
	for i, value := range written {
		docs[i].Version++
		*value.document() = docs[i]
	}
	return nil
}
