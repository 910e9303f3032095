package summarizer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// A section is the list of the report that a group goes into.
type section uint8

const (
	inRisks section = iota
	inChanges
	inCreates
	inBookkeeping
	inOutputs
	inReverts
	inNoise
	inOutside
)

// An entry is the part of one change that belongs in one section. A resource that gets a new
// image and loses a tag that someone set by hand makes two.
type entry struct {
	unit      *unit
	change    *plan.Change
	address   string // without instance keys
	section   section
	action    plan.Action
	lines     []diff.Line
	risks     []risk.Finding
	note      string
	from      string
	importers []*unit // that import the object which this change destroys
	blanks    int     // lines left out because they only go between null and empty
}

const (
	noteMoved       = "moved"
	noteImported    = "imported"
	noteRecurring   = "came back after its last apply"
	noteVanished    = "deleted outside Terraform"
	noteWholePolicy = "the plan cannot tell which of this is new"
	noteUndoes      = "undoes a change made outside Terraform"
)

// classifier sorts changes into entries.
type classifier struct {
	builtin, rules *risk.Table
	imports        map[string][]*unit // by object
	noise          []config.Noise
	entries        []entry
}

func (e *unitIndex) classify(in Input) []entry {
	size := 0
	for _, u := range e.units {
		if u.Plan != nil {
			size += len(u.Plan.Changes) + len(u.Plan.Outputs)
		}
	}
	c := classifier{
		builtin: risk.Builtin(), rules: risk.Custom(in.Risks), imports: e.imports(), noise: in.Noise,
		entries: make([]entry, 0, size),
	}
	for _, u := range e.units {
		if u.Plan == nil {
			continue
		}
		for i := range u.listed().Changes {
			c.resource(u, &u.listed().Changes[i])
		}
		c.outside(u)
		for i := range u.listed().Outputs {
			output := &u.listed().Outputs[i]
			e := entry{unit: u, change: output, address: output.Address, action: output.Action, lines: output.Lines}
			c.add(e, inOutputs, "")
		}
	}
	return c.entries
}

func (c *classifier) add(e entry, s section, note string) {
	e.section, e.note = s, note
	c.entries = append(c.entries, e)
}

func (c *classifier) resource(u *unit, change *plan.Change) {
	e := entry{unit: u, change: change, address: plan.WithoutKeys(change.Address, ""), action: change.Action}
	if change.Deferred {
		why := strings.ReplaceAll(cmp.Or(change.Why, "no reason given"), "_", " ")
		c.add(e, inBookkeeping, "deferred to a later plan ("+why+")")
		return
	}
	c.bookkeeping(e)
	e.lines, e.risks = withoutBlanks(change), c.risks(change)
	e.blanks, e.importers = len(change.Lines)-len(e.lines), c.importers(u, change)
	switch {
	case len(e.risks) > 0:
		c.risky(e)
	case e.action == plan.ReadLater && mayGrant(change) && losesSightOfPolicy(u.Plan):
		c.add(e, inChanges, noteWholePolicy)
	case e.action == plan.Keep || e.action == plan.Forget || e.action == plan.ReadLater:
	case change.Vanished:
		e.lines = nil
		c.add(e, inReverts, noteVanished)
	case e.action == plan.Update:
		c.update(e)
	case u.Recurring:
		c.add(e, inNoise, noteRecurring)
	case e.action == plan.Invoke:
		c.add(e, inChanges, "")
	default:
		c.add(e, inCreates, "")
	}
}

// mayGrant reports whether a data source is a policy document with a statement that is no Deny.
func mayGrant(change *plan.Change) bool {
	allows := func(l diff.Line) bool {
		return isUnder(l.Attribute(), "statement") && !l.Blank && !strings.Contains(l.After, `effect: "Deny"`)
	}
	return strings.HasSuffix(change.Type, "_policy_document") && slices.ContainsFunc(change.Lines, allows)
}

// losesSightOfPolicy reports whether an existing policy gets a text that is known only after apply.
func losesSightOfPolicy(p *plan.Plan) bool {
	unknown := func(l diff.Line) bool { return l.Unknown() && l.Before != "" && strings.HasSuffix(l.Path, "policy") }
	return slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return slices.ContainsFunc(c.Lines, unknown) })
}

// withoutBlanks drops the lines that only go between null and empty, unless they are why the resource changes.
func withoutBlanks(change *plan.Change) []diff.Line {
	idle := func(l diff.Line) bool { return l.Blank && !l.Forces }
	matters := func(l diff.Line) bool { return !l.Blank && !l.Unknown() }
	if !slices.ContainsFunc(change.Lines, idle) ||
		change.Action == plan.Update && !slices.ContainsFunc(change.Lines, matters) {
		return change.Lines
	}
	return slices.DeleteFunc(slices.Clone(change.Lines), idle)
}

func (c *classifier) bookkeeping(e entry) {
	switch e.action {
	case plan.Forget, plan.ForgetCreate, plan.CreateForget, plan.ReadLater:
		c.add(e, inBookkeeping, "")
	}
	e.action = plan.Keep
	if e.change.Imported {
		c.add(e, inBookkeeping, noteImported)
	}
	if e.change.MovedFrom != "" {
		e.from = plan.WithoutKeys(e.change.MovedFrom, "")
		c.add(e, inBookkeeping, noteMoved)
	}
}

// risks adds what the repository's own rules find to what was found when the plan was read.
func (c *classifier) risks(change *plan.Change) []risk.Finding {
	if change.Action == plan.ReadLater || !c.rules.Covers(change.Type) {
		return change.Risks
	}
	subject := risk.Change{Type: change.Type, Creates: change.Action.Creates(), Destroys: change.Action.Destroys()}
	if change.Action != plan.Delete {
		for _, line := range change.Lines {
			subject.Edits = append(subject.Edits, line.Edit())
		}
	}
	return risk.Ranked(append(c.rules.Assess(subject), change.Risks...))
}

// risky keeps a change among the risks, unless it is a plain replacement that the configuration calls noise.
func (c *classifier) risky(e entry) {
	if len(e.risks) == 1 && e.risks[0].Kind == risk.Replace {
		note, covered := c.noiseNote(e, "")
		for _, line := range e.lines {
			if !line.Unknown() || line.Forces {
				if note, covered = c.noiseNote(e, line.Attribute()); !covered {
					break
				}
			}
		}
		if covered {
			e.risks = nil
			c.add(e, inNoise, note)
			return
		}
	}
	note := cause(e.change)
	switch {
	case e.unit.Recurring:
		note = joinPhrases(note, "it "+noteRecurring)
	case e.change.Vanished:
		note = joinPhrases(note, "it was "+noteVanished)
	case slices.ContainsFunc(e.lines, func(l diff.Line) bool { return l.Drift == diff.Undoes }):
		note = joinPhrases(note, "it "+noteUndoes)
	}
	c.add(e, inRisks, note)
}

// update splits an update into what the pull request asks for, what undoes drift, and noise.
func (c *classifier) update(e entry) {
	asked, note := inChanges, ""
	if e.unit.Recurring {
		asked, note = inNoise, noteRecurring
	}
	var code, reverts, noise []diff.Line
	noiseNote, wholly := c.noiseNote(e, "")
	if len(c.noise) == 0 && !slices.ContainsFunc(e.lines, func(l diff.Line) bool { return l.Drift != "" }) {
		c.add(e, asked, note)
		return
	}
	for _, line := range e.lines {
		if reason, ok := c.noiseNote(e, line.Attribute()); ok {
			noise, noiseNote = append(noise, line), reason
		} else if line.Drift == diff.Undoes {
			reverts = append(reverts, line)
		} else {
			code = append(code, line)
		}
	}
	if e.lines = reverts; len(reverts) > 0 {
		c.add(e, inReverts, "")
		e.blanks = 0
	}
	if e.lines = noise; len(noise) > 0 || wholly {
		c.add(e, inNoise, noiseNote)
	}
	if e.lines = code; len(code) > 0 || len(reverts)+len(noise) == 0 && !wholly {
		c.add(e, asked, note)
	}
}

// noiseNote reports whether an attribute, or with "" the whole resource, is known noise, and says why.
func (c *classifier) noiseNote(e entry, attribute string) (string, bool) {
	for _, n := range c.noise {
		inScope := (attribute != "" || len(n.Attributes) == 0) && coversAttribute(n, attribute)
		if inScope && coversResource(n, e.unit.Layer, e.change.Type, e.address) {
			return strings.TrimSuffix("known noise: "+n.Reason, ": "), true
		}
	}
	return "", false
}

// causes explains Terraform's action_reason. Terraform adds new ones, and those are not shown.
var causes = map[string]string{
	"replace_because_tainted":           "marked as tainted",
	"replace_by_request":                "the replacement was requested",
	"replace_by_triggers":               "set off by replace_triggered_by",
	"delete_because_no_resource_config": "no longer in the code",
	"delete_because_no_module":          "the module is no longer in the code",
	"delete_because_wrong_repetition":   "the use of count or for_each changed",
	"delete_because_count_index":        "the count went down",
	"delete_because_each_key":           "the key is no longer in for_each",
	"delete_because_no_move_target":     "moved to an address that is not in the code",
	"delete_because_enabled_false":      "no longer enabled",
}

func cause(change *plan.Change) string {
	if change.Deposed != "" {
		return "this is a deposed object, left over from an earlier replacement"
	}
	return causes[change.Why]
}

func joinPhrases(a, b string) string {
	if a == "" {
		return b
	}
	return a + "; " + b
}
