package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/internal/storage/store"
	"github.com/terrace/terrace/internal/worker/job"
)

// releasedLife is how long a released state can still be exported, in case it was released too soon.
const releasedLife = 90 * 24 * time.Hour

// Rescues returns the states that wait for an operator.
func (r *Reviewer) Rescues(ctx context.Context) ([]job.Rescue, error) {
	names, err := r.db.Names(ctx, job.RescuePrefix)
	if err != nil {
		return nil, err
	}
	var rescues []job.Rescue
	for _, name := range names {
		rescue, err := r.Rescue(ctx, strings.TrimPrefix(name, job.RescuePrefix))
		if err != nil {
			return nil, err
		}
		if !rescue.Released {
			rescues = append(rescues, rescue)
		}
	}
	return rescues, nil
}

// Rescue returns the state that a job could not save.
func (r *Reviewer) Rescue(ctx context.Context, id string) (rescue job.Rescue, err error) {
	data, err := r.db.Get(ctx, job.RescuePrefix+id)
	if errors.Is(err, store.ErrNotFound) {
		return rescue, fmt.Errorf(`job %q left no state; "terrace rescue" lists those that did`, id)
	} else if err != nil {
		return rescue, err
	}
	return rescue, json.Unmarshal(data, &rescue)
}

// Release unblocks the unit whose state a job could not save, and has every plan of it made again.
func (r *Reviewer) Release(ctx context.Context, id string) error {
	rescue, err := r.Rescue(ctx, id)
	if err != nil {
		return err
	}
	var ledger *record.Stored[*deploy.Ledger]
	for err = store.ErrConflict; errors.Is(err, store.ErrConflict); {
		if ledger, err = r.Records.Ledger(ctx, rescue.RepoID); err == nil {
			ledger.Value.Restored(id)
			err = r.Records.Save(ctx, ledger)
		}
	}
	if err != nil {
		return err
	}
	for number := range ledger.Value.Pulls {
		err = errors.Join(err, r.Queue.Inbox.Wake(ctx, record.PullName(rescue.RepoID, number), 0))
	}
	rescue.Released = true
	data, encodeErr := json.Marshal(rescue)
	if err = errors.Join(err, encodeErr); err != nil {
		return err
	}
	return errors.Join(r.db.Put(ctx, job.RescuePrefix+id, data, releasedLife),
		r.Records.File(ctx, rescue.RepoID, []deploy.Entry{{At: time.Now(), Who: "operator", Action: "release rescued state", Unit: rescue.Unit}}))
}
