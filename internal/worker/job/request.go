package job

import (
	"encoding/json"

	"github.com/terrace/terrace/internal/storage/store"
)

// Request is a worker's question to a server: for a grant, in its order's mailbox, or for a git token.
type Request struct {
	Job     string `json:"Job"`
	Attempt string `json:"Attempt"`
	ReplyTo string `json:"ReplyTo"`
	Order   []byte `json:"Order,omitempty"`   // the sealed order, as proof that the job needs the repository
	Modules bool   `json:"Modules,omitempty"` // a token for private modules, not just the job's repository
}

// Answer is a server's reply. Without a value, the request is refused.
type Answer struct {
	Value   []byte `json:"Value,omitempty"`
	Refusal string `json:"Refusal,omitempty"`
}

// The purposes under which messages are sealed.
const (
	RequestPurpose = "request"
	AnswerPurpose  = "answer "
)

// Pack seals a message that travels through the queue.
func Pack[T Request | Answer](db *store.Store, purpose string, message T) []byte {
	data, _ := json.Marshal(message) // these types always encode
	return db.Seal(purpose, data)
}

// Unpack reverses Pack.
func Unpack[T Request | Answer](db *store.Store, purpose string, sealed []byte) (message T, err error) {
	data, err := db.Open(purpose, sealed)
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}
