package providers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/apparentlymart/go-versions/versions/constraints"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/tfconfig"
)

var errUnclear = errors.New("the code is not plain enough to read without Terraform")

// Needs are what a root module and all that it calls ask of providers.
type Needs struct {
	bySource  map[string]need
	localExec bool
}

// A need is what they ask of one provider.
type need struct {
	constraints []string
	types       []string
}

// NeedsOf is not sure if the code is faulty or unusual; the tool is then the better judge.
func NeedsOf(config tfconfig.Config, openTofu bool) (needs Needs, sure bool) {
	if !config.Complete || config.Any(func(m *tfconfig.Module) bool { return m.Unclear }) {
		return Needs{}, false
	}
	needs.bySource = map[string]need{}
	for _, module := range config.Modules {
		needs.localExec = needs.localExec || module.LocalExec
		for _, use := range module.ProviderUses() {
			if needs.add(use, openTofu) != nil {
				return Needs{}, false
			}
		}
	}
	for source, n := range needs.bySource {
		needs.bySource[source] = need{distinct(n.constraints), distinct(n.types)}
	}
	return needs, true
}

func (needs Needs) add(use tfconfig.ProviderUse, openTofu bool) error {
	address, err := addressOf(use, openTofu)
	if err == nil && use.Constraint != "" {
		_, err = parseConstraint(use.Constraint)
	}
	if err == nil && !address.IsBuiltIn() {
		n := needs.bySource[address.String()]
		needs.bySource[address.String()] = need{append(n.constraints, use.Constraint), append(n.types, use.Type)}
	}
	return err
}

// addressOf completes a source as the tool would. A provider without one is hashicorp's.
func addressOf(use tfconfig.ProviderUse, openTofu bool) (tfaddr.Provider, error) {
	source := use.Source
	switch {
	case source == "" && use.Name == "terraform":
		source = "terraform.io/builtin/terraform"
	case source == "":
		source = use.Name
	}
	if !strings.Contains(source, "/") {
		source = "hashicorp/" + source
	}
	if openTofu && strings.Count(source, "/") == 1 {
		source = OpenTofuRegistry + "/" + source
	}
	address, err := tfaddr.ParseProviderSource(source)
	if err == nil && (!address.HasKnownNamespace() || address.IsLegacy()) {
		err = errUnclear
	}
	return address, err
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

func (n need) constraint() string { return strings.Join(n.constraints, ", ") }

func (n need) allows(text string) error {
	version, err := parseVersion(text)
	if err != nil || len(n.constraints) == 0 {
		return err
	}
	allowed, err := parseConstraint(n.constraint())
	if err == nil && !versions.MeetingConstraints(allowed).Has(version) {
		const remedy = "run `terraform init -upgrade` and commit the lock file"
		return fmt.Errorf("%s selects version %s, but the code asks for %q; %s", LockFile, text, n.constraint(), remedy)
	}
	return err
}

func parseConstraint(text string) (constraints.IntersectionSpec, error) {
	if longNumber.MatchString(text) {
		return nil, errUnclear
	}
	return constraints.ParseRubyStyleMulti(text)
}
