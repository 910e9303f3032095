package deploy

import (
	"fmt"
	"slices"
	"strings"
)

// wayOut records a step around the usual rules, in the comment and in the audit trail.
func (c *Case) wayOut(cmd Command, action, units, notice string) {
	c.Pull.WaysOut = append(c.Pull.WaysOut, notice)
	c.audit(Entry{Who: cmd.By.Login, Action: action, Unit: units, Detail: cmd.Reason})
}

// pick returns the named units that the command can act on, and refuses it if there are none.
func (c *Case) pick(cmd Command, fits func(*Unit) bool, otherwise string) []*Unit {
	named, problem := c.affectedNamed(cmd.Args)
	if problem != "" {
		c.refuse(cmd, problem)
		return nil
	}
	// An old state goes by an alias beside the unit that took its name, and is meant by that name too.
	for _, unit := range c.Pull.Units {
		if unit.Alias != "" && !slices.Contains(named, unit) && slices.Contains(cmd.Args, unit.Spec.ID) && cmd.Verb != "skip" {
			named = append(named, unit)
		}
	}
	units := filter(named, fits)
	if len(units) == 0 {
		c.refuse(cmd, unitList(named)+": "+otherwise)
	} else if busy := filter(units, func(u *Unit) bool { return c.Pull.runOf(u) != nil }); len(busy) > 0 {
		c.refuse(cmd, unitList(busy)+": Being applied. Wait for that to end, or `/cancel` it.")
		return nil
	}
	return units
}

func (c *Case) skip(cmd Command) {
	units := c.pick(cmd, func(u *Unit) bool { return !u.Settled() }, "Blocks nothing, so there is nothing to skip.")
	c.waiveApply(cmd, units, "⏭️ %s skips %s")
}

func (c *Case) abandon(cmd Command) {
	units := c.pick(cmd, func(u *Unit) bool { return u.Removed && !u.Settled() }, notRemoved)
	c.waiveApply(cmd, units, "🏚️ %s abandons %s, whose resources stay live and unmanaged")
}

const notRemoved = "Not removed by this pull request, or settled already."

func (c *Case) waiveApply(cmd Command, units []*Unit, notice string) {
	if len(units) == 0 {
		return
	}
	needsApproval := false
	for _, unit := range units {
		unit.Waiver = &Waiver{Verb: cmd.Verb, By: cmd.By.Login, Reason: cmd.Reason}
		needsApproval = needsApproval || len(c.approvalGaps(unit)) > 0
	}
	c.wayOut(cmd, cmd.Verb, strings.Join(ids(units), ", "),
		fmt.Sprintf(notice, name(cmd.By.Login), unitList(units))+when(cmd.Reason != "", ": "+code(cmd.Reason))+".")
	c.reply(cmd, "+1", fmt.Sprintf("%s will not block%s. New code for it, or naming it in `/plan`, takes this back.",
		unitList(units), when(needsApproval, " once a reviewer approves from now on")))
}

func (c *Case) destroy(cmd Command) {
	units := c.pick(cmd, func(u *Unit) bool { return u.Removed && u.Status != Done }, notRemoved)
	if len(units) == 0 {
		return
	}
	for _, unit := range units {
		unit.Destroy, unit.Waiver = true, nil
	}
	c.wayOut(cmd, "destroy", strings.Join(ids(units), ", "), fmt.Sprintf("💥 %s asked to destroy %s.", name(cmd.By.Login), unitList(units)))
	c.reply(cmd, "+1", fmt.Sprintf("Planning the destruction of %s from the code it last had. Nothing is destroyed before it is approved and applied.", unitList(units)))
}

// waive lets content that breaks a policy be applied. It must have been on show, like any that is approved.
func (c *Case) waive(cmd Command) {
	if owners := c.Pull.Gates.Policies.Owners; !cmd.By.is(owners...) {
		c.refuse(cmd, "Only a policy owner can waive a policy"+when(len(owners) > 0, ": "+codeList(owners))+
			". Owners are named under `policies` in `terrace.yaml` on the default branch.")
		return
	}
	units := c.pick(cmd, func(u *Unit) bool { return u.Plan != nil && u.Plan.Violations > 0 && c.wasOnShow(u, cmd.At) },
		"No policy failure was on show when this was written.")
	if len(units) == 0 {
		return
	}
	for _, unit := range units {
		unit.PolicyWaiver = unit.Plan.Content
	}
	c.wayOut(cmd, "waive", strings.Join(ids(units), ", "),
		fmt.Sprintf("📜 %s waived the policy failures of %s: %s.", name(cmd.By.Login), unitList(units), code(cmd.Reason)))
	c.reply(cmd, "+1", fmt.Sprintf("Waived for the changes now shown for %s, and no others.", unitList(units)))
}

// unlockState frees Terraform's own lock. Terraform checks the id, so a newer lock is safe.
func (c *Case) unlockState(cmd Command) {
	units, problem := c.affectedNamed([]string{cmd.State})
	switch {
	case !cmd.By.Admin:
		c.refuse(cmd, "Only admins can free Terraform's own lock.")
	case problem != "":
		c.refuse(cmd, problem)
	case len(units) > 1:
		c.refuse(cmd, fmt.Sprintf("Name one unit: %s.", unitList(units)))
	case !c.Pull.mayRun():
		c.refuse(cmd, c.pullRules()[0].Text)
	case c.Ledger.Account(units[0].State).Running != "" || units[0].Unlock != nil:
		c.refuse(cmd, fmt.Sprintf("Terrace is working on %s now. Wait for it to end.", unitList(units)))
	default:
		units[0].Unlock = &Unlock{Job: c.newJob(), LockID: cmd.LockID, Command: cmd.ID}
		c.wayOut(cmd, "unlock state", units[0].ID(), fmt.Sprintf("🔓 %s asked to free Terraform's lock %s on %s.", name(cmd.By.Login), code(cmd.LockID), unitList(units)))
		c.Pull.Replies = append(c.Pull.Replies, &Reply{Command: cmd.ID, Reaction: "eyes", Text: "Freeing the lock…"})
	}
}

func (c *Case) unlocked(unit *Unit, result *Result) {
	if reply := c.Pull.replyTo(unit.Unlock.Command); reply != nil {
		reply.Text, reply.Final = fmt.Sprintf("Terraform's lock on %s is free.", code(unit.ID())), true
		if result.Error != "" {
			reply.Text = fmt.Sprintf("❌ The lock on %s could not be freed:\n\n%s", code(unit.ID()), fence(result.Error))
		}
	}
	unit.Unlock = nil
}
