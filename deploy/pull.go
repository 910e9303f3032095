package deploy

import (
	"slices"
	"time"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer"
)

// Pull is all that Terrace remembers of one pull request.
type Pull struct {
	Number int
	Nonce  string // makes job names unique beyond this record
	Jobs   int
	// Resolution rises when floating module and provider versions are to be resolved afresh.
	Resolution int
	Facts      Facts

	// From the last survey.
	Source       Source
	Gates        config.Gates
	Risks        []config.Risk  `json:",omitempty"`
	Noise        []config.Noise `json:",omitempty"`
	Environments []string
	Obstacle     string `json:",omitempty"`

	Heads    []Head
	Pushes   []Push
	Edits    map[string][]int // by state and by unit id: the Heads that changed its code
	Reviewed map[int64]string // each review's commit when first seen; GitHub may re-point it later

	Units   []*Unit             // upstream first
	Dropped map[State][]Showing // of units that have left
	Runs    []*Run
	Replies []*Reply
	Handled []Handled
	WaysOut []string // Markdown
	Outbox  []Entry  // audit entries not yet filed

	// What the last Advance concluded.
	Verdicts    []summarizer.Environment
	Notices     []string
	Running     []summarizer.Running `json:",omitempty"`
	Plan, Apply Check
}

// Head is a head commit that Terrace has seen.
type Head struct {
	Commit   string
	Surveyed bool      `json:",omitempty"`
	Shown    time.Time `json:",omitzero"`  // when the comment first named it
	Cleared  bool      `json:",omitempty"` // a writer let its code run
}

// Push is one movement of the head. From is empty for the commit the pull request was opened with.
type Push struct {
	From, To string
	By       Person
}

// Handled is a command that has been dealt with.
type Handled struct {
	Comment int64
	Writer  bool
	At      time.Time
}

// Entry is one line of the audit trail.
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
}

// NewPull starts a record.
func NewPull(number int, nonce string) *Pull {
	return &Pull{Number: number, Nonce: nonce, Edits: map[string][]int{}, Reviewed: map[int64]string{}, Dropped: map[State][]Showing{}}
}

// Observe takes in what GitHub says now.
func (p *Pull) Observe(facts Facts) {
	p.Facts = facts
	if len(p.Heads) == 0 || p.head().Commit != facts.Head {
		p.Heads = append(p.Heads, Head{Commit: facts.Head})
	}
	for _, review := range facts.Reviews {
		if _, seen := p.Reviewed[review.ID]; !seen {
			p.Reviewed[review.ID] = review.Commit
		}
	}
}

// SawPush notes who moved the head, which only webhooks tell.
func (p *Pull) SawPush(push Push) {
	if !slices.Contains(p.Pushes, push) {
		p.Pushes = append(p.Pushes, push)
	}
}

// SawReview notes the commit that a review was submitted for.
func (p *Pull) SawReview(id int64, commit string) { p.Reviewed[id] = commit }

// Distrust forgets everything that approvals and commands rest on, for a record whose signature does not hold.
func (p *Pull) Distrust() {
	for i := range p.Heads {
		p.Heads[i].Shown, p.Heads[i].Cleared = time.Time{}, false
	}
	clear(p.Dropped)
	for _, unit := range p.Units {
		unit.Shown, unit.PolicyWaiver, unit.Unlock = nil, "", nil
	}
	for _, run := range p.Runs {
		run.stop("Terrace could not verify its record of this command, as happens when the App's key is replaced. Approve and comment again.")
	}
}

// Touched says whether an apply has ever started.
func (p *Pull) Touched() bool {
	return slices.ContainsFunc(p.Units, func(u *Unit) bool { return u.Touched })
}

func (p *Pull) head() *Head { return &p.Heads[len(p.Heads)-1] }

// mayRun says whether the head's code may be run.
func (p *Pull) mayRun() bool {
	return p.Facts.Open && p.Obstacle == "" && (p.Facts.Trusted || p.head().Cleared)
}

func (c *Case) audit(entry Entry) {
	entry.At, entry.Pull = c.Now, c.Pull.Number
	if entry.Commit == "" {
		entry.Commit = c.Pull.Facts.Head
	}
	c.Pull.Outbox = append(c.Pull.Outbox, entry)
}
