// Package deploy decides what may be planned and applied, and says why not. It does no I/O: the caller gathers the
// facts into a Case, tells it what happened, calls Advance, stores the result and starts the work it asks for.
package deploy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// A Case is one look at one pull request. Its methods change Pull and Ledger in place.
type Case struct {
	Pull   *Pull
	Ledger *Ledger
	Survey *Survey // nil once the pull request is closed
	Now    time.Time

	units     map[State]*Unit
	graph     *graph
	pending   map[State][]*Unit // memo of pendingUpstreams
	pushersOf map[int]pushers   // memo by index in Pull.Heads
}

// Advance derives the next step from the facts. It can be called at any time, any number of times.
func (c *Case) Advance() {
	c.refresh()
	c.startAutomaticRuns()
	for _, run := range c.Pull.Runs {
		c.drive(run)
	}
	c.schedulePlans()
	c.conclude()
}

// refresh brings every unit's status up to date.
func (c *Case) refresh() {
	c.pushersOf = map[int]pushers{}
	c.graph = newGraph(c.Pull, c.Survey)
	c.track()
	c.pending = map[State][]*Unit{}
	for _, unit := range c.Pull.Units {
		c.invalidate(unit)
		// A skipped unit may have been applied by hand, so what reads it must be planned again.
		if unit.Status = c.status(unit); unit.Status == Waived && !unit.Waiver.Taken {
			unit.Waiver.Taken = true
			c.Ledger.wrote(unit, unit.Promised)
		}
	}
}

// newJob names a piece of work uniquely.
func (c *Case) newJob() string {
	c.Pull.Jobs++
	return digest(c.Pull.Nonce, fmt.Sprint(c.Pull.Jobs))[:24]
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
