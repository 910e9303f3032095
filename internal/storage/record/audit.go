package record

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

const auditLife = 400 * 24 * time.Hour

// Entry is one line of the audit trail, as it is stored and as terrace audit prints it.
type Entry struct {
	At        time.Time `json:"at"`
	Pull      int       `json:"pull,omitempty"`
	Who       string    `json:"who"`
	Action    string    `json:"action"`
	Unit      string    `json:"unit,omitempty"`
	Commit    string    `json:"commit,omitempty"`
	Content   string    `json:"content,omitempty"`
	Approvers []string  `json:"approvers,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	Emergency bool      `json:"emergency,omitempty"`
	Reason    string    `json:"reason,omitempty"` // why a command was refused
}

func auditName(repo int64) string { return fmt.Sprintf("audit/%d", repo) }

// File adds entries to a repository's audit trail.
func (r *Records) File(ctx context.Context, repo int64, entries []Entry) error {
	for _, entry := range entries {
		data, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		if err := r.db.Append(ctx, auditName(repo), data, auditLife); err != nil {
			return err
		}
	}
	return nil
}

// Audit returns the last entries of a repository's audit trail, oldest first, or all for zero.
func (r *Records) Audit(ctx context.Context, repo int64, last int) ([]Entry, error) {
	values, err := r.db.Entries(ctx, auditName(repo), -last)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(values))
	for i, data := range values {
		if err := json.Unmarshal(data, &entries[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
