package record

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/worker/job"
)

// ClosedLife is how long a closed pull request is remembered.
const ClosedLife = 90 * 24 * time.Hour

// Pull is a pull request's gate, with where it is and what GitHub has been told.
type Pull struct {
	*deploy.Pull
	Repo      github.RepoID
	CloneURL  string
	Commits   Commits
	Unsure    bool `json:",omitempty"` // GitHub must be asked again before anything is decided
	Announce  bool `json:",omitempty"` // the ledger changed, and other pull requests have yet to hear
	Published Published
}

// Commits are the three that a survey depends on.
type Commits struct{ Head, Base, Default string }

// Published is what GitHub shows, so that only differences are written.
type Published struct {
	Comment Written
	Phase   string    // the comment is edited at once when this changes
	At      time.Time `json:",omitzero"`
	Edits   int       // of progress, in this phase
	Checks  map[string]Written
	Replies map[int64]Written
	Merged  string `json:",omitempty"` // the head that auto_merge was tried on
}

// Written is a comment or check run, and a hash of its text.
type Written struct {
	ID   int64
	Hash string
	For  string `json:",omitempty"` // what a check run was made for
}

// PullName names a pull request's record and its mailbox.
func PullName(repo int64, number int) string { return fmt.Sprintf("pull/%d/%d", repo, number) }

// Pull loads a pull request, without the results of its plans.
func (r *Records) Pull(ctx context.Context, repo int64, number int) (*Stored[*Pull], error) {
	empty := &Pull{Pull: deploy.NewPull(number, rand.Text()), Published: Published{Checks: map[string]Written{}, Replies: map[int64]Written{}}}
	return Load(ctx, r, PullName(repo, number), empty)
}

// ExpireAfter sets how long the value is kept after its next save. Zero keeps it.
func (s *Stored[T]) ExpireAfter(ttl time.Duration) { s.doc.TTL = ttl }

// Ledger loads what a repository's pull requests share.
func (r *Records) Ledger(ctx context.Context, repo int64) (*Stored[*deploy.Ledger], error) {
	return Load(ctx, r, fmt.Sprintf("ledger/%d", repo), deploy.NewLedger())
}

// Hydrate fills in the results of a pull request's plans. One that has expired stays nil.
func (r *Records) Hydrate(ctx context.Context, pull *deploy.Pull) error {
	plans := pull.Plans()
	names := make([]string, len(plans))
	for i, plan := range plans {
		names[i] = job.ResultName(plan.Job, "")
	}
	results, err := r.Results(ctx, names)
	for i, result := range results {
		plans[i].Result = result
	}
	return err
}

// Results returns the results with those names, and nil for any that is missing. They are shared: do not change them.
func (r *Records) Results(ctx context.Context, names []string) ([]*deploy.Result, error) {
	results := make([]*deploy.Result, len(names))
	var missing []string
	var places []int
	for i, name := range names {
		if results[i], _ = r.results.Get(name); results[i] == nil {
			missing, places = append(missing, name), append(places, i)
		}
	}
	if len(missing) == 0 {
		return results, nil
	}
	values, err := r.db.GetMany(ctx, missing)
	if err != nil {
		return nil, err
	}
	for i, data := range values {
		if data == nil {
			continue
		}
		if err := json.Unmarshal(data, &results[places[i]]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", missing[i], err)
		}
		r.results.Add(missing[i], results[places[i]])
	}
	return results, nil
}
