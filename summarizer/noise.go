package summarizer

import (
	"errors"
	"slices"

	"github.com/terrace/terrace/summarizer/risk"
)

// Noise names a diff that is known to come back and to mean nothing. It is still counted, approved and applied.
type Noise struct {
	Resources  []string `yaml:"resources" json:"resources"`                       // types or addresses without instance keys; * matches anything
	Attributes []string `yaml:"attributes,omitempty" json:"attributes,omitempty"` // empty means all
	Layers     []string `yaml:"layers,omitempty" json:"layers,omitempty"`         // empty means all
	Reason     string   `yaml:"reason,omitempty" json:"reason,omitempty"`
}

// Validate says what is wrong with the entry, if anything.
func (n Noise) Validate() error {
	switch {
	case len(n.Resources) == 0:
		return errors.New("noise needs `resources`: types or addresses, such as [aws_lambda_function]")
	case slices.Contains(slices.Concat(n.Resources, n.Attributes, n.Layers), ""):
		return errors.New("noise holds an empty name; remove it")
	case len(n.Attributes) == 0 && slices.Contains(n.Resources, "*"):
		return errors.New("noise for every resource needs `attributes`, or it would fold away every update")
	}
	return nil
}

func (n Noise) coversResource(layer, typ, address string) bool {
	return (risk.MatchAny(n.Resources, typ) || risk.MatchAny(n.Resources, address)) &&
		(len(n.Layers) == 0 || risk.MatchAny(n.Layers, layer))
}

func (n Noise) coversAttribute(attribute string) bool {
	return len(n.Attributes) == 0 || risk.MatchAttribute(n.Attributes, attribute)
}
