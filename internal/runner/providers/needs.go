package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	tfaddr "github.com/hashicorp/terraform-registry-address"
)

const (
	maxModuleCalls = 20_000
	maxModuleDepth = 64
)

// A need is what all the modules of a unit ask of one provider.
type need struct {
	constraints []string
	types       []string
}

func (n need) constraint() string { return strings.Join(n.constraints, ", ") }

func (n need) allows(text string) error {
	version, err := parseVersion(text)
	if err != nil || len(n.constraints) == 0 {
		return err
	}
	allowed, err := parseConstraint(n.constraint())
	if err == nil && !allowed.Has(version) {
		return fmt.Errorf("%s selects version %s, but the code asks for %q; run `terraform init -upgrade` and commit the lock file", lockFile, text, n.constraint())
	}
	return err
}

func parseConstraint(text string) (versions.Set, error) {
	if longNumber.MatchString(text) {
		return versions.None, errUnclear
	}
	return versions.MeetingConstraintsStringRuby(text)
}

// A survey is what a root module and all that it calls ask of providers.
type survey struct {
	needs     map[string]need // by source
	localExec bool
}

// A scanner walks the module calls of a unit.
type scanner struct {
	Request
	modules map[string]*module // by directory
	remote  map[string]string  // the directories that Terraform installed, by call path; nil until needed
	calls   int
}

// scan is not sure if the code is faulty or unusual; Terraform is then the better judge.
func scan(request Request) (found survey, sure bool) {
	s := scanner{Request: request, modules: map[string]*module{}}
	if s.walk(request.Dir, nil) != nil {
		return survey{}, false
	}
	needs := map[string]need{}
	for _, module := range s.modules {
		found.localExec = found.localExec || module.localExec
		if s.collect(module, needs) != nil {
			return survey{}, false
		}
	}
	for source, n := range needs {
		needs[source] = need{distinct(n.constraints), distinct(n.types)}
	}
	found.needs = needs
	return found, true
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
}

func (s *scanner) walk(dir string, path []string) error {
	if s.calls++; s.calls > maxModuleCalls || len(path) > maxModuleDepth {
		return errUnclear
	}
	// Terraform resolves a module's own links before it looks for the modules that it calls.
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	if s.modules[dir] == nil {
		if s.modules[dir], err = readModule(dir, s.OpenTofu); err != nil {
			return err
		}
	}
	for name, source := range s.modules[dir].calls {
		child := append(slices.Clip(path), name)
		childDir := filepath.Join(dir, source)
		if !strings.HasPrefix(source, "./") && !strings.HasPrefix(source, "../") {
			if childDir, err = s.remoteDir(strings.Join(child, ".")); err != nil {
				return err
			}
		}
		if err := s.walk(childDir, child); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) remoteDir(key string) (string, error) {
	if s.remote == nil {
		if err := s.readManifest(); err != nil {
			return "", err
		}
	}
	dir, installed := s.remote[key]
	if !installed {
		return "", errUnclear
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Dir, dir)
	}
	return dir, nil
}

func (s *scanner) readManifest() error {
	text, err := limits.Read(os.DirFS(s.DataDir), "modules/modules.json")
	var manifest struct{ Modules []struct{ Key, Dir string } }
	if err := errors.Join(err, json.Unmarshal(text, &manifest)); err != nil {
		return err
	}
	s.remote = map[string]string{}
	for _, installed := range manifest.Modules {
		s.remote[installed.Key] = installed.Dir
	}
	return nil
}

func (s *scanner) collect(m *module, needs map[string]need) error {
	uses := slices.AppendSeq(slices.Collect(maps.Values(m.resources)), maps.Values(m.blocks))
	for name, required := range m.required {
		uses = append(uses, usage{provider: name, constraint: required.constraint})
	}
	for _, use := range uses {
		address, err := s.address(use.provider, m.required[use.provider].source)
		if err == nil && use.constraint != "" {
			_, err = parseConstraint(use.constraint)
		}
		if err != nil {
			return err
		}
		if !address.IsBuiltIn() {
			n := needs[address.String()]
			needs[address.String()] = need{append(n.constraints, use.constraint), append(n.types, use.typ)}
		}
	}
	return nil
}

// address completes a source as the tool would. A provider without one is hashicorp's.
func (s *scanner) address(name, source string) (tfaddr.Provider, error) {
	switch {
	case source == "" && name == "terraform":
		source = "terraform.io/builtin/terraform"
	case source == "":
		source = name
	}
	if !strings.Contains(source, "/") {
		source = "hashicorp/" + source
	}
	if s.OpenTofu && strings.Count(source, "/") == 1 {
		source = openTofuRegistry + "/" + source
	}
	address, err := tfaddr.ParseProviderSource(source)
	if err == nil && (!address.HasKnownNamespace() || address.IsLegacy()) {
		err = errUnclear
	}
	return address, err
}
