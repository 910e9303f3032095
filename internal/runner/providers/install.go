// Package providers fetches and verifies each provider version once, and links it into jobs.
//
// Call [Store.Install] once the modules are in place and before init, for a plan and again for its apply:
//
//	installed, err := store.Install(ctx, providers.Request{Tool: binary, Dir: dir, DataDir: dataDir, Pins: job.Pins})
//	// Let the job read and execute each installed[i].Dir, then run init, with the relay or without.
//	locked, err := providers.Locked(dir) // after init: what the unit resolved to
//
// Install leaves the directory as init would have: a lock file, and links under DataDir/providers.
// What it cannot be sure of (code that does not parse, a provider that only the state names) it leaves
// to init, which installs into the job's own directory. A saved plan must travel with the lock file and
// without DataDir/providers.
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

const (
	terraformRegistry = "registry.terraform.io"
	openTofuRegistry  = "registry.opentofu.org"
	platform          = runtime.GOOS + "_" + runtime.GOARCH
	parallelFetches   = 4
	maxProviders      = 200
)

// Pins keeps the choices made for one pull request. The first value kept under a key wins and is returned.
type Pins interface {
	Get(ctx context.Context, key string) ([]byte, bool, error)
	Keep(ctx context.Context, key string, value []byte) ([]byte, error)
}

// A Request describes the root module that needs providers.
type Request struct {
	Tool     string // path of terraform or tofu
	OpenTofu bool
	Dir      string // the root module, in the job's own writable copy
	DataDir  string // its TF_DATA_DIR, or Dir/.terraform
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

// Install makes the providers of a root module available to it, and returns them ordered by source.
func (s *Store) Install(ctx context.Context, request Request) ([]Provider, error) {
	code, sure := scan(request)
	if !sure || vendorsProviders(request.Dir) {
		return nil, ctx.Err()
	}
	locks, err := readLocks(request.Dir)
	if err != nil {
		return nil, err
	}
	installed, err := s.provideAll(ctx, request, wishes(code.needs, locks, request.OpenTofu))
	if err != nil || len(installed) == 0 {
		return nil, err
	}
	if locks.add(installed) {
		if err := locks.write(request.Dir); err != nil {
			return nil, fmt.Errorf("write the lock file: %w", err)
		}
	}
	for i, provider := range installed {
		installed[i].Types, installed[i].LocalExec = code.needs[provider.Source].types, code.localExec
		if err := linkPackage(request.DataDir, "providers", provider); err != nil {
			return nil, fmt.Errorf("link %s into the job: %w", provider.Source, err)
		}
	}
	return installed, nil
}

// vendorsProviders reports whether the module has a mirror of its own, which nobody else may be served from.
func vendorsProviders(dir string) bool {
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
	if len(wishes) > maxProviders {
		return nil, fmt.Errorf("the layer and its lock file name %d providers, and the limit is %d; split the layer", len(wishes), maxProviders)
	}
	for _, wish := range wishes {
		if request.Allow != nil {
			if err := request.Allow(wish.source); err != nil {
				return nil, err
			}
		}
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

// pinnedVersion chooses a floating version once per pull request, so that all its units and pushes agree.
func (s *Store) pinnedVersion(ctx context.Context, request Request, wish wish) (string, error) {
	if request.Pins == nil {
		return s.newest(ctx, request.Tool, wish.source, wish.constraint())
	}
	key := "provider " + wish.source + " " + wish.constraint()
	pinned, found, err := request.Pins.Get(ctx, key)
	if err != nil || found {
		return string(pinned), err
	}
	version, err := s.newest(ctx, request.Tool, wish.source, wish.constraint())
	if err != nil {
		return "", err
	}
	pinned, err = request.Pins.Keep(ctx, key, []byte(version))
	return string(pinned), err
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
