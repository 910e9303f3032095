package runner

import "slices"

// Tested lists the tools on which `make parity` shows that the short cuts end as plain init and plan do. They are
// a lock file that Terrace writes from the code's needs, and the result of one init repeated for units of its shape.
// Every other version runs its own init for everything.
var Tested = []string{
	"terraform 1.5.7", "terraform 1.9.8", "terraform 1.10.3", "terraform 1.11.2", "terraform 1.13.5",
	"terraform 1.14.9", "terraform 1.15.5", "tofu 1.9.1", "tofu 1.11.5",
}

// An approach says how much of Terrace's help a try goes without. The zero value takes all of it.
//
// A try that fails with help is made again without, from a clean checkout. So no error is read to decide that, and
// the error that a user sees is the plain tool's.
type approach struct {
	Plain   bool   // no short cuts and no relay
	NoCache bool   // init downloads every provider itself
	Tool    string // the one that wrote the state, if that is not the default

	// doubt is how the default tool failed, where Tool is only a guess. It stands unless the state bears that out.
	doubt error
}

func (r *run) takesShortCuts() bool {
	return !r.approach.Plain && !r.job.Unit.Terragrunt && slices.Contains(Tested, r.tool.String())
}

// Terragrunt can give Terraform other credentials than the job's, which providers started by the relay would lack.
func (r *run) usesRelay() bool {
	return !r.approach.Plain && !r.job.Unit.Terragrunt && !r.options.NoRelay
}

// fallBack says how to try again if this try fails from here on.
func (r *run) fallBack(change func(*approach)) {
	next := r.approach
	change(&next)
	r.fallback = &next
}

func toPlain(a *approach)   { a.Plain = true }
func toNoCache(a *approach) { a.Plain, a.NoCache = true, true }
