// Package providers fetches and verifies each provider version once, and lets jobs use it in one of two ways.
//
// With [Store.FillCache] the tool's own init decides everything, and finds the packages in its plugin cache.
// [Store.Install] is a short cut: it reads the code's needs, and leaves the directory as init would have.
package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// The registries that each tool takes a source without a host from.
const (
	TerraformRegistry = "registry.terraform.io"
	OpenTofuRegistry  = "registry.opentofu.org"
)

const (
	platform        = runtime.GOOS + "_" + runtime.GOARCH
	parallelFetches = 4
	maxProviders    = 200
)

// A Request describes the root module that needs providers.
type Request struct {
	Tool     string // path of terraform or tofu
	OpenTofu bool
	Dir      string // the root module, in the job's own writable copy
	Needs    Needs  // without any, the lock file alone counts
	Pins     Pins   // holds versions that no lock file fixes; may be nil

	// Allow may refuse a source that the code or the lock file names. Then nothing is fetched. It may be nil.
	Allow func(source string) error
}

// A Provider is a verified package in the store.
type Provider struct {
	Source  string // host/namespace/type
	Version string // exact
	Hash    string // the package's h1: checksum
	Dir     string // the package, with links resolved; jobs must be able to read it, and never write it
	Program string // the executable in Dir

	// Of the code that it was installed for:
	Types     []string // the provider's resource, data and ephemeral types that it names
	LocalExec bool     // whether any of its modules has a local-exec provisioner
}

// Provide returns the packages of a root module's providers, ordered by source. It changes nothing in the job.
func (s *Store) Provide(ctx context.Context, request Request) ([]Provider, error) {
	if VendorsProviders(request.Dir) {
		return nil, nil
	}
	locks, err := readLocks(request.Dir)
	if err != nil {
		return nil, err
	}
	provided, err := s.provideAll(ctx, request, wishes(request.Needs.bySource, locks, request.OpenTofu))
	for i, provider := range provided {
		provided[i].Types, provided[i].LocalExec = request.Needs.bySource[provider.Source].types, request.Needs.localExec
	}
	return provided, err
}

// Install is Provide, and also writes the lock file and the links that init would.
func (s *Store) Install(ctx context.Context, request Request) ([]Provider, error) {
	installed, err := s.Provide(ctx, request)
	if err != nil || len(installed) == 0 {
		return nil, err
	}
	locks, err := readLocks(request.Dir)
	if err == nil && locks.add(installed) {
		err = locks.write(request.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("write the lock file: %w", err)
	}
	for _, provider := range installed {
		if err := linkPackage(filepath.Join(request.Dir, ".terraform"), "providers", provider); err != nil {
			return nil, fmt.Errorf("link %s into the job: %w", provider.Source, err)
		}
	}
	return installed, nil
}

// Check refuses a request that names too many providers, or one that is not allowed. It fetches nothing.
func (request Request) Check() error {
	locks, _ := readLocks(request.Dir) // the tool reports a faulty one
	return request.check(wishes(request.Needs.bySource, locks, request.OpenTofu))
}

func (request Request) check(wishes []wish) error {
	if len(wishes) > maxProviders {
		const problem = "the layer and its lock file name %d providers, and the limit is %d; split the layer"
		return fmt.Errorf(problem, len(wishes), maxProviders)
	}
	for i := 0; request.Allow != nil && i < len(wishes); i++ {
		if err := request.Allow(wishes[i].source); err != nil {
			return err
		}
	}
	return nil
}

// VendorsProviders reports whether the module has a mirror of its own, which nobody else may be served from.
func VendorsProviders(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "terraform.d", "plugins"))
	return err == nil
}

// A wish is a provider to install: the locked version if there is one, else the newest that fits.
type wish struct {
	source string
	need
	lock
	optional bool // only the lock file names it; the state may still need it
}

func wishes(needs map[string]need, locks locks, openTofu bool) []wish {
	var all []wish
	named := map[string]bool{}
	for _, source := range slices.Sorted(maps.Keys(needs)) {
		all = append(all, wish{source: source, need: needs[source], lock: locks.find(source, openTofu)})
		named[withoutHost(source)] = true
	}
	for source, lock := range locks {
		if !named[withoutHost(source)] {
			all = append(all, wish{source: source, lock: lock, optional: true})
		}
	}
	slices.SortFunc(all, func(a, b wish) int { return strings.Compare(a.source, b.source) })
	return all
}

func (s *Store) provideAll(ctx context.Context, request Request, wishes []wish) ([]Provider, error) {
	if err := request.check(wishes); err != nil {
		return nil, err
	}
	provided := make([]Provider, len(wishes))
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, wish := range wishes {
		group.Go(func() error {
			provider, err := s.provide(ctx, request, wish)
			switch {
			case err == nil:
				provided[i] = provider
			case !wish.optional && !errors.Is(err, errOverridden):
				return fmt.Errorf("provider %s: %w", wish.source, err)
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(provided, func(p Provider) bool { return p.Source == "" }), err
}

func (s *Store) provide(ctx context.Context, request Request, wish wish) (Provider, error) {
	if wish.version == "" {
		version, err := s.pinnedVersion(ctx, request, wish)
		if err != nil {
			return Provider{}, err
		}
		wish.version = version
	}
	if err := wish.allows(wish.version); err != nil {
		return Provider{}, err
	}
	return s.exact(ctx, request.Tool, wish.source, wish.lock)
}

// linkPackage puts a link to a package where Terraform looks for it, in base/under.
// A job's files are not trusted, so no link is followed out of base.
func linkPackage(base, under string, provider Provider) error {
	if err := os.MkdirAll(base, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(base); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is a link; remove it from the repository", filepath.Base(base))
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Join(under, packagePath(provider.Source, provider.Version))
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.RemoveAll(name), root.Symlink(provider.Dir, name))
}

func packagePath(source, version string) string { return filepath.Join(source, version, platform) }
