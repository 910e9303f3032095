// Package risk says which changes deserve a reviewer's attention, and why.
package risk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/summarizer/diff"
)

// Kind is a class of risk.
type Kind string

const (
	Data       Kind = "data"       // what holds data is destroyed or replaced
	Unknown    Kind = "unknown"    // an action that Terrace does not know
	Destroy    Kind = "destroy"    // anything else is destroyed
	Replace    Kind = "replace"    // anything else is replaced
	Access     Kind = "access"     // access is widened
	Protection Kind = "protection" // a protection is switched off
)

// Kinds lists the classes, gravest first.
var Kinds = []Kind{Data, Unknown, Destroy, Replace, Access, Protection}

// Finding is one reason why a change is risky.
type Finding struct {
	Kind      Kind   `json:"kind"`
	Reason    string `json:"reason,omitempty"`    // a phrase that follows the resource's name
	Holds     string `json:"holds,omitempty"`     // for data, what the resource is, such as "database"
	Attribute string `json:"attribute,omitempty"` // of the line that shows it
}

// Rank is 0 for the gravest kind. An ordinary grant comes after every other finding of its kind.
func (f Finding) Rank() int {
	rank := 2 * slices.Index(Kinds, f.Kind)
	if f.Ordinary() {
		rank++
	}
	return rank
}

// Ordinary reports whether the finding is a grant that is neither public, a wildcard nor an administrator's.
func (f Finding) Ordinary() bool { return f.Reason == grants }

// Change is what the table needs to know of a resource's change. A replacement both creates and destroys.
type Change struct {
	Type              string
	Creates, Destroys bool
	Prior             diff.Value // the object that exists
	Edits             []diff.Edit
}

// A row is a [config.Risk] with the conditions that only the built-in table needs.
type row struct {
	Kind                  Kind
	Types, Attributes, To []string
	Reason                string

	holds  string
	from   []string // the old value must be one of these; such a row also sees values that are removed
	when   []string // one of these "name=value" must hold in an enclosing object
	unless []string // none of these may
	notNew bool     // a new resource does not count
	whole  bool     // one element of a list does not count
}

// Table judges changes. It is not safe for concurrent use.
type Table struct {
	rows   []row
	byType map[string][]row
}

// Builtin returns the table for AWS, Azure, GCP and Kubernetes.
func Builtin() *Table { return &Table{rows: builtin, byType: map[string][]row{}} }

// Custom returns a table of a repository's own rules.
func Custom(rules []config.Risk) *Table {
	t := &Table{byType: map[string][]row{}}
	reasons := map[Kind]string{Access: "widens access", Protection: "switches a protection off"}
	for _, rule := range rules {
		r := row{Kind: Kind(rule.Kind), Types: rule.Types, Attributes: rule.Attributes, To: rule.To}
		r.Reason = cmp.Or(rule.Reason, reasons[r.Kind])
		t.rows = append(t.rows, r)
	}
	return t
}

// Covers reports whether any row is about this resource type.
func (t *Table) Covers(typ string) bool { return len(t.rowsFor(typ)) > 0 }

func (t *Table) rowsFor(typ string) []row {
	rows, ok := t.byType[typ]
	if !ok {
		for _, r := range t.rows {
			if MatchAny(r.Types, typ) {
				rows = append(rows, r)
			}
		}
		t.byType[typ] = rows
	}
	return rows
}

// Holds says what a resource of this type is, such as "database", if it holds data.
func (t *Table) Holds(typ string) string {
	for _, r := range t.rowsFor(typ) {
		if r.holds != "" {
			return r.holds
		}
	}
	return ""
}

// Assess returns what the table says of a change. It never looks at a secret, so a finding reveals none.
func (t *Table) Assess(c Change) []Finding {
	var findings []Finding
	for _, r := range t.rowsFor(c.Type) {
		if len(r.Attributes) == 0 && r.fitsWhole(c) {
			findings = append(findings, Finding{Kind: r.Kind, Reason: r.Reason, Holds: r.holds})
		}
		isNew := c.Creates && !c.Destroys // what did not exist had no protection to lose
		if len(r.Attributes) == 0 || isNew && (r.notNew || r.Kind == Protection) {
			continue
		}
		if f, ok := r.finding(c.Edits); ok {
			findings = append(findings, f)
		}
	}
	return findings
}

// Ranked orders findings, gravest first. Of those of one kind about one attribute it keeps the first, which is the most
// specific. An ordinary grant is not worth saying beside another finding about access.
func Ranked(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Rank() - b.Rank() })
	var kept []Finding
	for _, f := range findings {
		covers := func(other Finding) bool {
			return other.Kind == f.Kind &&
				(other.Attribute == f.Attribute || other.Reason == f.Reason || f.Ordinary() || f.Kind == Data)
		}
		if !slices.ContainsFunc(kept, covers) {
			kept = append(kept, f)
		}
	}
	return kept
}

func (r row) fitsWhole(c Change) bool {
	switch {
	case !r.fitsObjects([]diff.Value{c.Prior}):
		return false
	case r.Kind == Data:
		return c.Destroys
	case r.Kind == Protection:
		return c.Destroys && !c.Creates
	}
	return c.Creates || len(c.Edits) > 0
}

// finding is about the first edit that fits. One about ingress names the ports of them all.
func (r row) finding(edits []diff.Edit) (f Finding, found bool) {
	if r.Reason == narrowsDeny && slices.ContainsFunc(edits, becomesDeny) { // what it listed before was allowed
		edits = slices.DeleteFunc(slices.Clone(edits), func(e diff.Edit) bool { return !e.After.IsNull() })
	}
	var ports []string
	for _, e := range edits {
		if !e.ChangesValue() || r.whole && e.Element {
			continue
		}
		search{r, e, func(within []diff.Value) {
			if !found {
				f, found = Finding{Kind: r.Kind, Reason: r.Reason, Attribute: e.Line().Attribute()}, true
			}
			if r.Reason == openIngress || r.Reason == openPorts {
				ports = append(ports, portsOf(within)...)
			}
		}}.visit(e.Attribute, e.Before, e.After, slices.Clip(e.Within))
	}
	f.Reason += onPorts(ports)
	return f, found
}

// A search finds the scalars of an edit that take a risky value, and gives hit the objects around each.
type search struct {
	row
	edit diff.Edit
	hit  func(within []diff.Value)
}

func (s search) visit(path string, before, after diff.Value, within []diff.Value) {
	switch {
	case after.Secret || before.Secret:
		if len(s.To)+len(s.from) == 0 && !after.IsNull() && s.fitsPlace(path, within) {
			s.hit(within)
		}
	case after.IsContainer() && len(after.Items) > 0:
		within = append(within, after)
		for _, item := range after.Items {
			s.visit(join(path, item.Key), diff.Value{}, item, within)
		}
	case before.IsContainer() && after.IsEmpty() && len(s.from) > 0:
		for _, item := range before.Items {
			s.visit(join(path, item.Key), item, diff.Value{}, within)
		}
	case s.fitsValues(before, after) && s.fitsPlace(path, within) && !s.goesWithElement(path):
		if s.Reason != narrowsDeny || !stillCovered(path, before, within) {
			s.hit(within)
		}
	}
}

func (s search) fitsValues(before, after diff.Value) bool {
	if after.Kind == diff.Unknown || len(s.To) > 0 && !MatchAny(s.To, after.Text) {
		return false
	}
	if len(s.from) > 0 {
		return !before.IsEmpty() && MatchAny(s.from, before.Text)
	}
	old := s.edit.Before
	hadIt := old.Kind == diff.List && slices.ContainsFunc(old.Items, after.Equal)
	narrows := s.Reason == grants && strings.Contains(before.Text, "*") && glob.MatchText(before.Text, after.Text)
	return !after.IsEmpty() && !hadIt && !narrows
}

// goesWithElement reports whether a setting only goes because what it belongs to goes, as `encrypted` does with a disk.
func (s search) goesWithElement(path string) bool {
	inside := strings.TrimPrefix(strings.TrimPrefix(path, s.edit.Attribute), ".")
	return s.edit.Element && s.edit.After.IsNull() && inside != "" && MatchAttribute(s.Attributes, inside)
}

func (r row) fitsPlace(path string, within []diff.Value) bool {
	return MatchAttribute(r.Attributes, path) && r.fitsObjects(within)
}

func (r row) fitsObjects(within []diff.Value) bool {
	return !holds(r.unless, within) && (len(r.when) == 0 || holds(r.when, within))
}

// stillCovered reports whether the statement around a path still matches all that it listed there.
func stillCovered(path string, before diff.Value, within []diff.Value) bool {
	now := within[len(within)-1].Get(path[strings.LastIndex(path, ".")+1:])
	return !before.Any(func(old diff.Value) bool {
		return old.Text != "" && !now.Any(func(v diff.Value) bool { return glob.MatchText(v.Text, old.Text) })
	})
}

func becomesDeny(e diff.Edit) bool { return e.Before.Text == "Allow" && e.After.Text == "Deny" }

func holds(conditions []string, within []diff.Value) bool {
	for _, condition := range conditions {
		name, want, _ := strings.Cut(condition, "=")
		fits := func(v diff.Value) bool { return v.Text != "" && glob.MatchText(want, v.Text) }
		for _, object := range within {
			v := object.Get(name)
			if !v.Any(diff.IsSecret) && v.Any(fits) {
				return true
			}
		}
	}
	return false
}

func join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}
