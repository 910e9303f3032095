package record

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/terrace/terrace/deploy"
)

const auditLife = 400 * 24 * time.Hour

func auditName(repo int64) string { return fmt.Sprintf("audit/%d", repo) }

// File adds entries to a repository's audit trail.
func (r *Records) File(ctx context.Context, repo int64, entries []deploy.Entry) error {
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
func (r *Records) Audit(ctx context.Context, repo int64, last int) ([]deploy.Entry, error) {
	values, err := r.db.Entries(ctx, auditName(repo), -last)
	if err != nil {
		return nil, err
	}
	entries := make([]deploy.Entry, len(values))
	for i, data := range values {
		if err := json.Unmarshal(data, &entries[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
