package deploy

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxDelay is how late a command may first be seen. By then its author has moved on.
	maxDelay = 10 * time.Minute
	// MaxCommands is how many commands a pull request takes in one commandWindow.
	MaxCommands   = 60
	commandWindow = 10 * time.Minute
)

// Command is a comment addressed to Terrace.
type Command struct {
	ID   int64
	By   Member
	At   time.Time // when it was written, by GitHub's clock
	Seen time.Time // when Terrace first had it

	Verb          string
	Args          []string
	Emergency     bool
	Reason        string
	State, LockID string
	// Answer is set for a comment that needs no decision: a call for help, or a mistake.
	Answer string
}

// Command carries out a command once, or refuses it for good.
func (c *Case) Command(cmd Command) {
	pull := c.Pull
	if slices.ContainsFunc(pull.Handled, func(h Handled) bool { return h.Comment == cmd.ID }) {
		return
	}
	recent := filter(pull.Handled, func(h Handled) bool { return c.Now.Sub(h.At) < commandWindow })
	// People without write access share one small allowance, so that they cannot use up the writers'.
	recent = filter(recent, func(h Handled) bool { return h.Writer == cmd.By.Writer })
	allowed := MaxCommands
	if !cmd.By.Writer {
		allowed = MaxCommands / 20
	}
	if len(recent) > allowed {
		return
	}
	pull.Handled = append(pull.Handled, Handled{cmd.ID, cmd.By.Writer, c.Now})
	switch {
	case len(recent) == allowed:
		c.refuse(cmd, "Too many commands in the last ten minutes. Terrace ignores further ones until it is quieter.")
	case cmd.Answer != "":
		c.reply(cmd, "eyes", cmd.Answer)
	case !cmd.By.Writer:
		c.refuse(cmd, name(cmd.By.Login)+" has no write access to this repository. Ask someone who has to comment.")
	case cmd.Seen.Sub(cmd.At) > maxDelay:
		c.refuse(cmd, "This command reached Terrace more than ten minutes late. Comment again if you still want it.")
	default:
		c.refresh()
		c.dispatch(cmd)
	}
}

func (c *Case) dispatch(cmd Command) {
	switch cmd.Verb {
	case "apply":
		c.apply(cmd)
	case "cancel":
		c.cancel(cmd)
	case "unlock":
		if cmd.State == "" {
			c.unlock(cmd)
			return
		}
		fallthrough
	default:
		if !c.Pull.Facts.Open || c.Pull.Obstacle != "" {
			c.refuse(cmd, c.pullRules()[0].Text)
			return
		}
		map[string]func(Command){
			"plan": c.plan, "skip": c.skip, "destroy": c.destroy, "abandon": c.abandon, "waive": c.waive, "unlock": c.unlockState,
		}[cmd.Verb](cmd)
	}
}

func (c *Case) apply(cmd Command) {
	r, problem := c.selectForApply(cmd)
	switch {
	case problem != "":
		c.refuse(cmd, append(texts(c.pullRules()), problem)...)
		return
	case len(r.units) == 0 && len(c.pullRules()) == 0:
		c.reply(cmd, "+1", fmt.Sprintf("Nothing to apply in %s.", code(r.environment)))
		return
	}
	refusals := texts(lasting(c.judge(r)))
	if busy := filter(r.units, func(u *Unit) bool { return c.Pull.runOf(u) != nil }); len(busy) > 0 {
		refusals = append(refusals, unitList(busy)+": Already being applied. Wait for that to end, or `/cancel` it.")
	}
	if team := c.Pull.Gates.EmergencyTeam; cmd.Emergency && !cmd.By.Admin && !cmd.By.is(team) {
		refusals = append(refusals, "`--emergency` is for admins"+when(team != "", " and "+code(team))+".")
	}
	if len(refusals) > 0 {
		c.refuse(cmd, refusals...)
		return
	}
	if cmd.Emergency {
		c.wayOut(cmd, "emergency", "", fmt.Sprintf("🚨 %s used `--emergency` for %s: %s", name(cmd.By.Login), code(r.environment), code(cmd.Reason)))
	}
	c.start(cmd.ID, cmd.By.Login, r)
}

// plan asks for fresh plans, adds layers that are named, and clears an untrusted head to run.
func (c *Case) plan(cmd Command) {
	pull := c.Pull
	// Where no layer's code differs from the base's, there is nothing that the commenter could have missed.
	if !pull.mayRun() && slices.ContainsFunc(pull.Units, func(u *Unit) bool { return u.Changed }) {
		if shown := pull.head().Shown; shown.IsZero() || !shown.Before(cmd.At) {
			c.refuse(cmd, "The pull request got a new commit that Terrace had not announced when this was written. Read it, then comment `/plan` again.")
			return
		}
	}
	named, problem := c.selectForPlan(cmd.Args)
	if problem != "" {
		c.refuse(cmd, problem)
		return
	}
	if !pull.mayRun() {
		pull.head().Cleared = true
		c.audit(Entry{Who: cmd.By.Login, Action: "clear to run"})
	}
	var added []string
	for _, choice := range named {
		unit := c.units[choice.State]
		if unit == nil {
			unit, added = c.follow(choice.Candidate, false), append(added, choice.ID())
			unit.Requested = true
			pull.Units = append(pull.Units, unit)
		}
		if choice.byName {
			unit.Waiver = nil
		}
		if !unit.granted() {
			unit.Planning, unit.Interrupted = nil, false
			unit.replan("")
		}
	}
	if len(added) > 0 {
		c.wayOut(cmd, "add", strings.Join(added, ", "), fmt.Sprintf("➕ %s added %s, which the code changes do not affect.", name(cmd.By.Login), codeList(added)))
	}
	if len(cmd.Args) == 0 && !pull.Touched() {
		pull.Resolution++
	}
	if len(named) == 0 {
		c.reply(cmd, "+1", "Nothing to plan: no affected layer matches. `/plan LAYER` adds one.")
		return
	}
	pull.Replies = append(pull.Replies, &Reply{Command: cmd.ID, Reaction: "eyes", Plans: len(named)})
}

// Replan answers a check's re-run button: it plans again what failed, or everything if nothing did.
func (c *Case) Replan(by Member) {
	if !by.Writer {
		return
	}
	c.refresh()
	units := withStatus(c.Pull.Units, Failed)
	if len(units) == 0 {
		units = filter(c.Pull.Units, func(u *Unit) bool { return !u.granted() && u.Status != Done })
	}
	for _, unit := range units {
		unit.replan("")
	}
}

// cancel lets applies that have begun finish: stopping Terraform midway is how state gets lost.
func (c *Case) cancel(cmd Command) {
	plans, applies, running := 0, 0, 0
	for _, unit := range c.Pull.Units {
		switch {
		case unit.granted():
			running++
		case c.Pull.runOf(unit) != nil:
			applies++
		}
		if unit.Planning != nil {
			plans++
			c.planned(unit, &Result{Error: "Cancelled by " + cmd.By.Login + ". Comment /plan to plan again."})
		}
	}
	for _, run := range c.Pull.Runs {
		run.stop("Cancelled by " + name(cmd.By.Login) + ".")
	}
	if plans+applies+running == 0 {
		c.reply(cmd, "+1", "Nothing is running.")
		return
	}
	c.audit(Entry{Who: cmd.By.Login, Action: "cancel"})
	c.reply(cmd, "+1", fmt.Sprintf("Cancelled %s, and the apply of %s.", plural(plans, "plan"), plural(applies, "unit"))+
		when(running > 0, fmt.Sprintf(" Terraform is left to finish in %s, so that no state is lost.", plural(running, "unit"))))
}

func (c *Case) unlock(cmd Command) {
	if len(c.Pull.Runs) > 0 {
		c.refuse(cmd, "An apply is under way. Wait for it to end, or `/cancel` it.")
		return
	}
	released := c.Ledger.release(c.Pull.Number)
	if released == 0 {
		c.reply(cmd, "+1", "This pull request holds no locks. To free another's, comment `/unlock` there.")
		return
	}
	c.wayOut(cmd, "unlock", "", fmt.Sprintf("🔓 %s released %s.", name(cmd.By.Login), plural(released, "lock")))
	c.reply(cmd, "+1", fmt.Sprintf("Released %s. What was applied stays live until another pull request applies over it.", plural(released, "lock")))
}
