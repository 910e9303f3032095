package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
	"github.com/terrace/terrace/summarizer/risk"
)

// Lines kept for one change: up to maxLines, and fewer, down to minLines, when a plan would pass planLines in all.
const (
	maxLines  = 2000
	minLines  = 8
	planLines = 40000
)

const outputMode, ephemeralMode = "output", "ephemeral"

// Read summarises plan JSON. The key makes the hashes; only plans read with the same key can be compared.
func Read(planJSON, key []byte) (*Plan, error) { return ReadAfter(nil, planJSON, key) }

// ReadAfter is Read for a unit that reads planned outputs. It hides their secrets, and traces changes back to them.
func ReadAfter(upstreams Upstreams, planJSON, key []byte) (*Plan, error) {
	doc, err := decode(planJSON)
	if err != nil {
		return nil, err
	}
	changed := slices.DeleteFunc(doc.resources(), (*resource).idle)
	secrets, causes := upstreams.addSecrets(doc.secrets()), upstreams.causes()
	detector := secrets.detector()
	r := reader{
		sealer: newSealer(key), secrets: detector, comparer: diff.NewComparer(detector.holds), risks: risk.Builtin(),
		drift: doc.driftByAddress(), lineLimit: min(max(planLines/max(len(changed), 1), minLines), maxLines),
	}
	incomplete := doc.Complete != nil && !*doc.Complete && !doc.Errored
	p := &Plan{Errored: doc.Errored, Incomplete: incomplete, NewState: doc.newState()}
	changed = slices.DeleteFunc(changed, func(res *resource) bool {
		if res.Mode == ephemeralMode { // it changes nothing, but is part of what an approval covers
			r.sealer.seal(res)
		}
		return res.Mode == ephemeralMode
	})
	for _, res := range changed {
		c := r.change(res)
		c.Follows = originOf(res, causes)
		p.Changes, p.Counts = append(p.Changes, c), p.Counts.Add(c.Counts())
		p.Unmasked = p.Unmasked || res.Change.unmasked
	}
	findRenames(changed, p.Changes)
	findCauses(changed, p.Changes)
	for _, name := range slices.Sorted(maps.Keys(doc.Outputs)) {
		output := &resource{Address: "output." + name, Mode: outputMode, Name: name, Change: doc.Outputs[name]}
		if !output.idle() {
			p.Outputs = append(p.Outputs, r.change(output))
		}
	}
	p.Drift, p.Checks = r.reportedDrift(doc), doc.failedChecks(r.secrets, secrets)
	p.Digest = r.sealer.digest(doc.Errored)
	return p, nil
}

func (r *resource) moved() bool { return r.Previous != "" && r.Previous != r.Address }

// idle is true of entries that do nothing. Old versions list a data source that leaves the state as a delete.
func (r *resource) idle() bool {
	if r.Mode == "data" {
		return r.Change.action != ReadLater
	}
	return r.Change.action == Keep && !r.moved() && r.Change.importing.Kind == diff.Null
}

func (d *document) newState() bool {
	empty := len(d.Prior.Values.Outputs) == 0
	d.Prior.Values.Root.each(func(r stateResource) { empty = empty && !r.managed })
	return empty && !slices.ContainsFunc(slices.Concat(d.Changes, d.Drift), func(r *resource) bool {
		return r != nil && r.Mode != "data" && r.Change.before.Kind != diff.Null
	})
}

type reader struct {
	sealer    *sealer
	secrets   *detector
	comparer  *diff.Comparer
	risks     *risk.Table
	drift     map[string]*resource
	lineLimit int
}

func (r reader) change(res *resource) Change {
	action := res.Change.action
	c := Change{
		Address: r.secrets.address(res.Address), Module: r.secrets.address(res.Module), Type: res.Type, Name: res.Name,
		Action: action, Why: res.Reason, Deposed: res.Deposed, Deferred: res.deferred,
		Imported: res.Change.importing.Kind != diff.Null, Seal: r.sealer.seal(res),
	}
	if res.moved() {
		c.MovedFrom = r.secrets.address(res.Previous)
	}
	if action.Destroys() || c.Imported {
		c.Object = r.sealer.object(res)
	}
	r.secrets.conceal(res)
	edits := r.edits(res)
	if res.Mode != outputMode && action != ReadLater && !res.deferred {
		c.Risks = r.assess(res, edits)
	}
	for _, edit := range edits {
		c.Lines = append(c.Lines, edit.Line())
	}
	c.ForcedBy = markForcing(c.Lines, res.Change.replacePaths)
	if drift := r.drift[res.Address]; drift != nil && res.Deposed == "" {
		c.Vanished = action == Create && drift.Change.action == Delete
		r.markDrift(c.Lines, edits, drift)
	}
	c.keepLines(r.lineLimit)
	return c
}

// identifying are the attributes that say which real object a resource is, best first.
var identifying = []string{"identifier", "cluster_identifier", "bucket", "function_name", "name", "filename"}

func identity(v diff.Value) diff.Value {
	for _, key := range identifying {
		if name := v.Get(key); name.Kind == diff.String && name.Text != "" {
			return name
		}
	}
	return diff.Value{}
}

func (r reader) edits(res *resource) []diff.Edit {
	before, after := res.Change.before, res.Change.after
	switch action := res.Change.action; {
	case res.Mode == outputMode:
		before.Key, after.Key = res.Name, res.Name
		before, after = object(before), object(after)
	case action == Keep || action == Forget:
		return nil
	case action == Delete:
		if name := identity(before); name.Kind != diff.Null && !before.Secret {
			return r.comparer.Compare(object(name), diff.Value{})
		}
		return nil
	case action == Invoke || action == ReadLater:
		before = diff.Value{}
	}
	edits := withoutEchoes(r.comparer.Compare(before, after))
	isNew := res.Change.action == Create || res.Change.action == ReadLater
	if isNew && res.Mode != outputMode { // a new object's computed attributes say nothing
		isComputed := func(e diff.Edit) bool { return e.After.Kind == diff.Unknown && !strings.Contains(e.Attribute, ".") }
		edits = slices.DeleteFunc(edits, isComputed)
	}
	return edits
}

func object(attribute diff.Value) diff.Value {
	return diff.Value{Kind: diff.Object, Items: []diff.Value{attribute}}
}

// echoes maps the attributes in which providers repeat another to that other.
var echoes = map[string]string{"tags_all": "tags", "effective_labels": "labels", "terraform_labels": "labels"}

func withoutEchoes(edits []diff.Edit) []diff.Edit {
	split := func(e diff.Edit) (string, string) {
		top, _, _ := strings.Cut(e.Attribute, ".")
		return top, strings.TrimPrefix(e.Path, top)
	}
	originals := map[string]diff.Value{}
	for _, e := range edits {
		if top, _ := split(e); top == "tags" || top == "labels" {
			originals[e.Path] = e.After
		}
	}
	return slices.DeleteFunc(edits, func(e diff.Edit) bool {
		top, rest := split(e)
		if echoes[top] == "" {
			return false
		}
		original, ok := originals[echoes[top]+rest]
		return ok && original.Equal(e.After)
	})
}

func (r reader) assess(res *resource, edits []diff.Edit) []risk.Finding {
	action := res.Change.action
	var findings []risk.Finding
	switch {
	case !action.Known():
		findings = append(findings, risk.Finding{Kind: risk.Unknown})
	case action.Replaces():
		findings = append(findings, risk.Finding{Kind: risk.Replace})
	case action.Destroys():
		findings = append(findings, risk.Finding{Kind: risk.Destroy})
	}
	subject := risk.Change{
		Type: res.Type, Creates: action.Creates(), Destroys: action.Destroys(), Prior: res.Change.before, Edits: edits,
	}
	return risk.Ranked(append(findings, r.risks.Assess(subject)...))
}

// markForcing marks the lines under each of replace_paths, and names them. A path's own keys can be secret, so
// where no line shows it, only its attribute is named.
func markForcing(lines []diff.Line, replacePaths diff.Value) []string {
	var names []string
	for _, path := range replacePaths.Items {
		var keys []string
		for _, step := range path.Items {
			if step.Kind == diff.String {
				keys = append(keys, step.Text)
			}
		}
		forced, found := strings.Join(keys, ".")+".", false
		for i, line := range lines {
			attribute := line.Attribute() + "."
			if strings.HasPrefix(attribute, forced) || strings.HasPrefix(forced, attribute) {
				lines[i].Forces, found = true, true
				names = append(names, strings.TrimSuffix(min(attribute, forced), "."))
			}
		}
		if !found && len(keys) > 0 {
			names = append(names, keys[0])
		}
	}
	slices.Sort(names)
	return slices.Clone(slices.Compact(names))
}

// keepLines cuts the lines to the limit. It keeps first those that force a replacement or show a risk, and drops first
// those with unknown or blank values.
func (c *Change) keepLines(limit int) {
	fitting := func() int {
		size := 0
		for i, line := range c.Lines {
			if size >= limit {
				return i
			}
			size += line.Size()
		}
		return len(c.Lines)
	}
	if fitting() < len(c.Lines) {
		slices.SortStableFunc(c.Lines, func(a, b diff.Line) int { return c.weight(b) - c.weight(a) })
		kept := fitting()
		c.Lines, c.Omitted = c.Lines[:kept], len(c.Lines)-kept
	}
	c.Lines = slices.Clone(c.Lines)
}

func (c *Change) weight(line diff.Line) int {
	switch {
	case line.Forces || slices.ContainsFunc(c.Risks, func(f risk.Finding) bool { return f.Attribute == line.Attribute() }):
		return 2
	case line.Unknown() || line.Blank:
		return 0
	}
	return 1
}

func (d *document) failedChecks(detector *detector, secrets secretSet) []Check {
	var checks []Check
	add := func(result checkResult) {
		if result.Status != "fail" && result.Status != "error" {
			return
		}
		var messages []string
		for _, problem := range result.Problems {
			messages = append(messages, problem.Message)
		}
		message := strings.Join(messages, " ")
		if detector.holds(message) {
			message = Scrub(message, slices.Collect(maps.Keys(secrets)))
		}
		checks = append(checks, Check{Address: detector.address(result.Address.Display), Message: diff.Clip(message, 500)})
	}
	for _, check := range d.Checks {
		before := len(checks)
		for _, instance := range check.Instances {
			add(instance)
		}
		if len(checks) == before {
			add(check.checkResult)
		}
	}
	return checks
}
