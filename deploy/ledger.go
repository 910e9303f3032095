package deploy

import (
	"slices"

	"github.com/terrace/terrace/planner"
)

// State names one Terraform state: a short hash of its address.
type State string

// Ledger is what a repository's pull requests must know of each other.
type Ledger struct {
	States map[State]*Account
	Pulls  map[int]Presence // the open ones
}

// Account is the history of one state.
type Account struct {
	Unit      string
	Applies   int                 // how many have ended, well or badly
	Outputs   map[string]int      `json:",omitempty"` // Applies when each output last changed
	Unmerged  []string            `json:",omitempty"` // outputs changed by applies whose pull request has not been merged
	Running   string              `json:",omitempty"` // the job applying now
	Holder    int                 `json:",omitempty"` // the pull request that has it locked
	HeldBy    string              `json:",omitempty"`
	Ran       map[string][]string `json:",omitempty"` // the versions it has run of each module
	Rescued   string              `json:",omitempty"` // the job whose errored.tfstate waits in the store
	Unapplied int                 `json:",omitempty"` // the pull request that was merged without applying it
}

// Presence is an open pull request as the others see it.
type Presence struct {
	Head        string
	States      []State // those it changes
	Reads       []State `json:",omitempty"`
	Plan, Apply Conclusion
	// Inherited counts the pull requests that have left its head commit. GitHub goes by the newest check run of a
	// name, which may be theirs, so each time this one must make its own anew.
	Inherited int `json:",omitempty"`
}

// NewLedger starts a repository's ledger.
func NewLedger() *Ledger {
	return &Ledger{States: map[State]*Account{}, Pulls: map[int]Presence{}}
}

// Account returns a copy of a state's account, which is empty if it has none.
func (l *Ledger) Account(state State) Account {
	if account := l.States[state]; account != nil {
		return *account
	}
	return Account{}
}

func (l *Ledger) open(unit *Unit) *Account {
	if l.States[unit.State] == nil {
		l.States[unit.State] = &Account{}
	}
	l.States[unit.State].Unit = unit.ID()
	return l.States[unit.State]
}

// seenBy returns the applies so far of a unit's own and its upstreams' states.
func (l *Ledger) seenBy(unit *Unit) map[State]int {
	seen := map[State]int{}
	for _, state := range unit.states() {
		if applies := l.Account(state).Applies; applies > 0 {
			seen[state] = applies
		}
	}
	return seen
}

// busy says whether an apply is under way on a state that the unit reads or writes.
func (l *Ledger) busy(unit *Unit) bool {
	return slices.ContainsFunc(unit.states(), func(state State) bool { return l.Account(state).Running != "" })
}

// release frees the pull request's locks, except on states being applied, and returns how many.
func (l *Ledger) release(pull int) int {
	released := 0
	for _, account := range l.States {
		if account.Holder == pull && account.Running == "" {
			account.Holder, account.HeldBy = 0, ""
			released++
		}
	}
	return released
}

// Restored unblocks the state that a job could not save. Someone has written it since, so every plan of it is stale.
func (l *Ledger) Restored(job string) {
	for _, account := range l.States {
		if account.Rescued == job {
			account.Rescued = ""
			account.Applies++
		}
	}
}

// enter updates a pull request's presence, or removes it for nil.
func (l *Ledger) enter(number int, presence *Presence) {
	before, present := l.Pulls[number]
	delete(l.Pulls, number)
	if present && (presence == nil || presence.Head != before.Head) {
		for n, other := range l.Pulls {
			if other.Head == before.Head {
				other.Inherited++
				l.Pulls[n] = other
			}
		}
	}
	if presence != nil {
		presence.Inherited = before.Inherited
		l.Pulls[number] = *presence
	}
}

// Neighbours returns the other open pull requests that what happens in this one can affect.
func (l *Ledger) Neighbours(pull *Pull) []int {
	own := map[State]bool{}
	for _, unit := range pull.Units {
		own[unit.State] = true
	}
	isOwn := func(state State) bool { return own[state] }
	var numbers []int
	for number, other := range l.Pulls {
		sharesHead := slices.ContainsFunc(pull.Heads, func(head Head) bool { return head.Commit == other.Head })
		if number != pull.Number && (sharesHead || slices.ContainsFunc(other.States, isOwn) || slices.ContainsFunc(other.Reads, isOwn)) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// wrote enters a write of the unit's state that may have changed these outputs. Their readers join the pull request.
func (l *Ledger) wrote(unit *Unit, outputs []string) *Account {
	account := l.open(unit)
	account.Applies++
	unit.Published, account.Unmerged = union(unit.Published, outputs), union(account.Unmerged, outputs)
	for _, output := range outputs {
		if account.Outputs == nil {
			account.Outputs = map[string]int{}
		}
		account.Outputs[output] = account.Applies
	}
	return account
}

func (a *Account) noteRan(modules []planner.Module) {
	for _, module := range modules {
		if module.Version == "" || slices.Contains(a.Ran[module.Source], module.Version) {
			continue
		}
		if a.Ran == nil {
			a.Ran = map[string][]string{}
		}
		a.Ran[module.Source] = append(a.Ran[module.Source], module.Version)
	}
}
