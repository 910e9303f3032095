// Package tools finds the Terraform or OpenTofu binary that a unit asks for, and downloads it if none fits.
package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/planner"
)

// The names of the tools.
const (
	Terraform = "terraform"
	OpenTofu  = "tofu"
)

// Binary is an installed tool.
type Binary struct {
	Name, Path string
	Version    *version.Version
}

func (b Binary) String() string { return b.Name + " " + b.Version.String() }

// AtLeast reports whether the binary is of the given release or a later one.
func (b Binary) AtLeast(release string) bool {
	return b.Version.Core().GreaterThanOrEqual(version.Must(version.NewVersion(release)))
}

// Finder hands out binaries. It is safe for concurrent use, and asks each binary its version once.
type Finder struct {
	dir, searchPath string
	mirrors         Mirrors
	versions        sync.Map // path → func() (*version.Version, error)
	downloading     chan struct{}
}

// NewFinder looks on searchPath (a PATH) first, and keeps downloads in dir.
func NewFinder(dir, searchPath string, mirrors Mirrors) *Finder {
	return &Finder{dir: dir, searchPath: searchPath, mirrors: mirrors, downloading: make(chan struct{}, 1)}
}

// Find returns the first binary on the search path that fits, else the newest downloaded one, else downloads the
// newest release that fits. No preference means Terraform, unless only OpenTofu is installed: a version
// constraint alone never moves a state to the other tool.
func (f *Finder) Find(ctx context.Context, tool planner.Tool) (Binary, error) {
	if tool.Name == "" && len(f.OnPath(Terraform)) == 0 && len(f.OnPath(OpenTofu)) > 0 {
		tool.Name = OpenTofu
	}
	want, err := parse(tool)
	if err != nil {
		return Binary{}, err
	}
	for _, path := range f.OnPath(want.name) {
		if found, err := f.version(path); err == nil && want.fits(found) {
			return Binary{want.name, path, found}, nil
		}
	}
	if binary, ok := f.downloaded(want); ok {
		return binary, nil
	}
	binary, err := f.download(ctx, want)
	if err != nil {
		return Binary{}, fmt.Errorf("no %s is on PATH, and downloading it failed: %w", want, err)
	}
	return binary, nil
}

// At returns the binary at a path that the operator gave, or put on the search path.
func (f *Finder) At(path string) (Binary, error) {
	found, err := f.version(path)
	return Binary{NameOf(path), path, found}, err
}

// NameOf tells the tool from the name of its program. It is empty for any other program.
func NameOf(program string) string {
	switch name := filepath.Base(program); {
	case strings.HasPrefix(name, Terraform):
		return Terraform
	case strings.HasPrefix(name, OpenTofu):
		return OpenTofu
	}
	return ""
}

// TakesVariables reports whether a command other than plan accepts -var and -var-file. Each tool began to when it let
// variables decide module sources, and OpenTofu's also decide backends and keys.
func (b Binary) TakesVariables(command string) bool {
	if b.Name == OpenTofu {
		return b.AtLeast("1.11") || b.AtLeast("1.8") && command != "apply"
	}
	return b.AtLeast("1.15") && slices.Contains([]string{"init", "get", "validate", "show", "state"}, command)
}

// Usable says why Terrace cannot work with a binary, or returns nil.
func (b Binary) Usable() error {
	if b.AtLeast("0.15.3") {
		return nil
	}
	return fmt.Errorf("%s cannot report its plans and applies as JSON; Terrace needs 0.15.3 or later", b)
}

// OnPath returns every program of that name on the search path, in order.
func (f *Finder) OnPath(name string) (paths []string) {
	for _, dir := range filepath.SplitList(f.searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f *Finder) version(path string) (*version.Version, error) {
	ask, _ := f.versions.LoadOrStore(path, sync.OnceValues(func() (*version.Version, error) { return askVersion(path) }))
	found, err := ask.(func() (*version.Version, error))()
	if err != nil {
		f.versions.Delete(path)
	}
	return found, err
}

func askVersion(path string) (*version.Version, error) {
	tf, err := tfexec.NewTerraform(filepath.Dir(path), path)
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir() // version managers need it
	variables := map[string]string{"PATH": os.Getenv("PATH"), "HOME": home, "CHECKPOINT_DISABLE": "1"}
	if err := tf.SetEnv(variables); err != nil {
		return nil, err
	}
	found, _, err := tf.Version(context.Background(), false) // shared by all callers, so none of them may cancel it
	return found, err
}

func (f *Finder) downloaded(want wish) (Binary, bool) {
	entries, _ := os.ReadDir(filepath.Join(f.dir, want.name)) // missing before the first download
	var versions []*version.Version
	for _, entry := range entries {
		if found, err := version.NewVersion(entry.Name()); err == nil {
			versions = append(versions, found)
		}
	}
	newest, ok := want.newest(versions)
	if !ok {
		return Binary{}, false
	}
	return Binary{want.name, filepath.Join(f.dir, want.name, newest.String(), fileName(want.name)), newest}, true
}

func fileName(tool string) string {
	if runtime.GOOS == "windows" {
		return tool + ".exe"
	}
	return tool
}

// wish is a validated planner.Tool. Its text comes from a pull request, so only parsed versions reach paths and URLs.
type wish struct {
	name        string
	pin         *version.Version
	constraints version.Constraints
}

func parse(tool planner.Tool) (want wish, err error) {
	want.name = cmp.Or(tool.Name, Terraform)
	switch {
	case want.name != Terraform && want.name != OpenTofu:
		return want, fmt.Errorf("unknown tool %q: use %s or %s", tool.Name, Terraform, OpenTofu)
	case tool.Version != "": // the tool itself reports a pin that contradicts required_version
		if want.pin, err = version.NewSemver(tool.Version); err != nil {
			return want, fmt.Errorf("%q is not a version of %s: write one such as 1.9.8", tool.Version, want.name)
		}
	case tool.Constraint != "":
		if want.constraints, err = version.NewConstraint(tool.Constraint); err != nil {
			return want, fmt.Errorf(
				"required_version %q is not a version constraint: write one such as \">= 1.9\"",
				tool.Constraint,
			)
		}
	}
	return want, nil
}

func (w wish) String() string {
	switch {
	case w.pin != nil:
		return w.name + " " + w.pin.String()
	case w.constraints != nil:
		return w.name + " " + w.constraints.String()
	}
	return w.name
}

func (w wish) fits(v *version.Version) bool {
	if w.pin != nil {
		return w.pin.Equal(v)
	}
	return w.constraints.Check(v.Core()) // as Terraform judges its own version
}

// newest picks a pre-release only when it is pinned.
func (w wish) newest(versions []*version.Version) (*version.Version, bool) {
	isUnwanted := func(v *version.Version) bool { return !w.fits(v) || w.pin == nil && v.Prerelease() != "" }
	versions = slices.DeleteFunc(versions, isUnwanted)
	if len(versions) == 0 {
		return nil, false
	}
	return slices.MaxFunc(versions, (*version.Version).Compare), true
}

var errNoRelease = errors.New("no release fits; correct the version or required_version")
