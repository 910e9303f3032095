package record

import (
	"context"
	"fmt"

	"github.com/terrace/terrace/deploy"
)

// Ledger loads what a repository's pull requests share.
func (r *Records) Ledger(ctx context.Context, repo int64) (*Stored[*deploy.Ledger], error) {
	return load(ctx, r, fmt.Sprintf("ledger/%d", repo), deploy.NewLedger(), via(storeLedger, storedLedger.load))
}

type storedLedger struct {
	States map[deploy.State]storedAccount `json:"States"`
	Pulls  map[int]storedPresence         `json:"Pulls"`
}

type storedAccount struct {
	Unit      string              `json:"Unit"`
	Applies   int                 `json:"Applies"`
	Outputs   map[string]int      `json:"Outputs,omitempty"`
	Unmerged  []string            `json:"Unmerged,omitempty"`
	Running   string              `json:"Running,omitempty"`
	Holder    int                 `json:"Holder,omitempty"`
	HeldBy    string              `json:"HeldBy,omitempty"`
	Ran       map[string][]string `json:"Ran,omitempty"`
	Rescue    string              `json:"Rescued,omitempty"`
	Unapplied int                 `json:"Unapplied,omitempty"`
}

type storedPresence struct {
	Head      string            `json:"Head"`
	States    []deploy.State    `json:"States"`
	Reads     []deploy.State    `json:"Reads,omitempty"`
	Plan      deploy.Conclusion `json:"Plan"`
	Apply     deploy.Conclusion `json:"Apply"`
	Inherited int               `json:"Inherited,omitempty"`
}

func storeLedger(l *deploy.Ledger) storedLedger {
	return storedLedger{
		States: eachValue(l.States, func(a *deploy.Account) storedAccount { return storedAccount(*a) }),
		Pulls:  eachValue(l.Pulls, func(p deploy.Presence) storedPresence { return storedPresence(p) }),
	}
}

func (s storedLedger) load() *deploy.Ledger {
	return &deploy.Ledger{
		States: eachValue(s.States, func(a storedAccount) *deploy.Account { return new(deploy.Account(a)) }),
		Pulls:  eachValue(s.Pulls, func(p storedPresence) deploy.Presence { return deploy.Presence(p) }),
	}
}
