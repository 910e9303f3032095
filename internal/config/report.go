package config

import (
	"errors"
	"fmt"
	"slices"
)

// A Risk is a row that a repository adds to the risk table. Its lists hold globs over text.
// Without Attributes it is about the resource as a whole, and without To any new value is risky.
type Risk struct {
	Kind       string   `yaml:"kind" json:"kind"`
	Types      []string `yaml:"types" json:"types"`
	Attributes []string `yaml:"attributes,omitempty" json:"attributes,omitempty"`
	To         []string `yaml:"to,omitempty" json:"to,omitempty"`
	Reason     string   `yaml:"reason,omitempty" json:"reason,omitempty"`
}

// Validate says what is wrong with the entry, if anything.
func (r Risk) Validate() error {
	switch {
	case !slices.Contains([]string{"data", "access", "protection"}, r.Kind):
		return fmt.Errorf("a risk's `kind` is data, access or protection, not %q", r.Kind)
	case len(r.Types) == 0:
		return errors.New("a risk needs `types`: resource types, such as [aws_db_instance]")
	case slices.Contains(r.Types, "") || slices.Contains(r.Attributes, ""):
		return errors.New("a risk holds an empty name; remove it")
	case len(r.To) > 0 && len(r.Attributes) == 0:
		return errors.New("a risk with `to` needs the `attributes` that take those values")
	case r.Kind == "data" && len(r.Attributes) > 0:
		return errors.New("a risk of kind data is about whole resources; remove `attributes`, or use kind protection")
	}
	return nil
}

// Noise names a diff that is known to come back and to mean nothing. It is still counted, approved and applied.
// Its lists hold globs over text. Resources are types, or addresses without instance keys; an empty list means all.
type Noise struct {
	Resources  []string `yaml:"resources" json:"resources"`
	Attributes []string `yaml:"attributes,omitempty" json:"attributes,omitempty"`
	Layers     []string `yaml:"layers,omitempty" json:"layers,omitempty"`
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
