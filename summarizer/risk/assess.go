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
		for _, e := range c.Edits {
			if r.fits(e.Attribute, e.Before, e.After, slices.Clip(e.Within)) {
				findings = append(findings, Finding{Kind: r.Kind, Reason: r.Reason, Attribute: e.Line().Attribute()})
				break
			}
		}
	}
	return findings
}

// Ranked orders findings, gravest first, and keeps of each kind the first, which is the most specific.
func Ranked(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Rank() - b.Rank() })
	return slices.CompactFunc(findings, func(a, b Finding) bool { return a.Kind == b.Kind })
}

func (r row) fitsWhole(c Change) bool {
	switch r.Kind {
	case Data:
		return c.Destroys
	case Protection:
		return c.Destroys && !c.Creates
	}
	return c.Creates || len(c.Edits) > 0
}

// fits looks for a scalar at or under path that takes a risky value.
func (r row) fits(path string, before, after diff.Value, within []diff.Value) bool {
	if after.Secret || before.Secret {
		return len(r.To)+len(r.from) == 0 && after.Kind != diff.Null && r.fitsPlace(path, within)
	}
	if after.IsContainer() {
		within = append(within, after)
		return slices.ContainsFunc(after.Items, func(item diff.Value) bool {
			return r.fits(join(path, item.Key), diff.Value{}, item, within)
		})
	}
	if before.IsContainer() && after.Kind == diff.Null && len(r.from) > 0 {
		return slices.ContainsFunc(before.Items, func(item diff.Value) bool {
			return r.fits(join(path, item.Key), item, diff.Value{}, within)
		})
	}
	if len(r.from) > 0 && (before.IsEmpty() || !MatchAny(r.from, before.Text)) || len(r.from) == 0 && after.IsEmpty() {
		return false
	}
	if after.Kind == diff.Unknown {
		return false
	}
	return (len(r.To) == 0 || MatchAny(r.To, after.Text)) && r.fitsPlace(path, within)
}

func (r row) fitsPlace(path string, within []diff.Value) bool {
	return MatchAttribute(r.Attributes, path) && !holds(r.unless, within) && (len(r.when) == 0 || holds(r.when, within))
}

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
