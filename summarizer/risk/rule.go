// Package risk says which changes deserve a reviewer's attention, and why.
package risk

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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

// Rule is a row of the risk table. In every list, * matches anything.
type Rule struct {
	Kind       Kind     `yaml:"kind" json:"kind"` // data, access or protection
	Types      []string `yaml:"types" json:"types"`
	Attributes []string `yaml:"attributes,omitempty" json:"attributes,omitempty"` // empty means the resource as a whole
	To         []string `yaml:"to,omitempty" json:"to,omitempty"`                 // new values that are risky; empty means any
	Reason     string   `yaml:"reason,omitempty" json:"reason,omitempty"`
}

// Validate says what is wrong with the rule, if anything.
func (r Rule) Validate() error {
	switch {
	case r.Kind != Data && r.Kind != Access && r.Kind != Protection:
		return fmt.Errorf("a risk's `kind` is data, access or protection, not %q", r.Kind)
	case len(r.Types) == 0:
		return errors.New("a risk needs `types`: resource types, such as [aws_db_instance]")
	case slices.Contains(r.Types, "") || slices.Contains(r.Attributes, ""):
		return errors.New("a risk holds an empty name; remove it")
	case len(r.To) > 0 && len(r.Attributes) == 0:
		return errors.New("a risk with `to` needs the `attributes` that take those values")
	case r.Kind == Data && len(r.Attributes) > 0:
		return errors.New("a risk of kind data is about whole resources; remove `attributes`, or use kind protection")
	}
	return nil
}

// MatchAny reports whether text fits one of the patterns, in which * matches anything and \* a star.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, text) })
}

func match(pattern, text string) bool {
	if literal, ok := strings.CutSuffix(pattern, `\*`); ok {
		rest, ok := strings.CutSuffix(text, "*")
		return ok && match(literal, rest)
	}
	head, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		pattern = rest
	}
}

// MatchAttribute reports whether a pattern fits a run of whole names in a dotted path:
// "ingress", "cidr_blocks" and "ingress.cidr_blocks" all fit ingress.cidr_blocks.
func MatchAttribute(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !strings.Contains(pattern, "*") && !strings.Contains(path, pattern) {
			return false
		}
		return match("*."+pattern+".*", "."+path+".")
	})
}
