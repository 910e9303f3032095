package summarizer

import (
	"bytes"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer/plan"
	"github.com/terrace/terrace/summarizer/risk"
)

// tainted is Terraform's reason for replacing an object whose creation failed halfway.
const tainted = "replace_because_tainted"

// ReplacesTaintedData reports whether a plan destroys a tainted object that holds data, and that the approved plan
// would not have destroyed.
func ReplacesTaintedData(p, approved *Plan, rules []config.Risk) bool {
	c := classifier{rules: risk.Custom(rules)}
	return slices.ContainsFunc(p.Changes, func(change plan.Change) bool {
		destroysSameObject := func(other plan.Change) bool {
			return sameInstance(other, change) && other.Action.Destroys() && bytes.Equal(other.Seal.Prior, change.Seal.Prior)
		}
		holdsData := func(finding risk.Finding) bool { return finding.Kind == risk.Data }
		return change.Why == tainted && slices.ContainsFunc(c.risks(&change), holdsData) &&
			!slices.ContainsFunc(approved.Changes, destroysSameObject)
	})
}

func sameInstance(a, b plan.Change) bool { return a.Address == b.Address && a.Deposed == b.Deposed }

// withoutFalseDrift returns a plan that does not call tainted resources, or others at which an apply failed, changed
// outside Terraform. A failed apply leaves their state incomplete, and the next refresh takes what it finds for drift.
func withoutFalseDrift(p *Plan, failedAt []string) *Plan {
	if p == nil {
		return nil
	}
	for i := range p.Changes {
		if p.Changes[i].Why == tainted {
			failedAt = append(slices.Clip(failedAt), p.Changes[i].Address)
		}
	}
	if len(failedAt) == 0 {
		return p
	}
	cleaned := *p
	cleaned.Drift = slices.DeleteFunc(slices.Clone(p.Drift), func(d plan.Drift) bool {
		return slices.Contains(failedAt, d.Address)
	})
	cleaned.Changes = slices.Clone(p.Changes)
	for i := range cleaned.Changes {
		if change := &cleaned.Changes[i]; slices.Contains(failedAt, change.Address) {
			change.Vanished, change.Lines = false, slices.Clone(change.Lines)
			for j := range change.Lines {
				change.Lines[j].Drift = ""
			}
		}
	}
	return &cleaned
}

// WithRetry returns all that an unfinished apply and its retry do together: the changes of the first that the retry no
// longer has, and the retry's own. Where the retry only finishes making an object, the first change stands for both.
func WithRetry(first, retry *Plan) *Plan {
	if first == nil || retry == nil {
		return retry
	}
	whole := *retry
	whole.Changes, whole.Outputs = joinChanges(first.Changes, retry.Changes), joinChanges(first.Outputs, retry.Outputs)
	whole.NewState, whole.Counts = first.NewState, Counts{}
	for i := range whole.Changes {
		whole.Counts = whole.Counts.Add(whole.Changes[i].Counts())
	}
	return &whole
}

func joinChanges(first, retry []plan.Change) []plan.Change {
	type instance struct{ address, deposed string }
	joined, places := slices.Clone(first), map[instance]int{}
	for i, change := range first {
		places[instance{change.Address, change.Deposed}] = i
	}
	for _, change := range retry {
		i, begun := places[instance{change.Address, change.Deposed}]
		current, hadCurrent := places[instance{change.Address, ""}]
		switch {
		case begun && first[i].Action.Creates() && change.Action != plan.Delete:
		case begun:
			joined[i] = change
		case change.Deposed != "" && hadCurrent && first[current].Action == plan.CreateFirst:
			// The old object of a replacement that created first is counted in that replacement.
		default:
			joined = append(joined, change)
		}
	}
	return joined
}
