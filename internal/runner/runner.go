package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/terrace/terrace/internal/keylock"
	"github.com/terrace/terrace/internal/runner/modules"
	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/internal/runner/sandbox"
	"github.com/terrace/terrace/internal/runner/tools"
)

// Options configure a Runner.
type Options struct {
	DataDir  string
	Environ  []string // this process's own; units get only what the allow-list and Operator pass
	Contain  bool
	Hidden   []string // files such as the App's key, kept from units even inside a readable directory, as DataDir is
	AsUser   bool     // for the command line: units get all of Environ, with its HOME, and plans are not saved
	NoRelay  bool
	Operator Operator
	Logger   *slog.Logger // may be nil

	PlanTimeout  time.Duration // default one hour
	ApplyTimeout time.Duration // default six hours
	LockTimeout  time.Duration // how long an apply waits for the state's lock; default 20 seconds
}

// Runner runs units. It is safe for concurrent use.
type Runner struct {
	options Options
	host    host
	temp    string // short, because socket paths are

	tools     *tools.Finder
	modules   *modules.Cache
	providers *providers.Store
	relay     *relay.Relay
	backends  *lru.Cache[string, backendRecord]
	drivers   sync.Map      // version → idle instances of terraform-exec
	busy      keylock.Locks // by job id
}

// NewRunner prepares DataDir. It fails if containment is asked for and the machine cannot give it.
func NewRunner(options Options) (_ *Runner, err error) {
	if err := sandbox.Available(); options.Contain && err != nil {
		return nil, fmt.Errorf("cannot contain Terraform: %w", err)
	}
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.PlanTimeout = cmp.Or(options.PlanTimeout, time.Hour)
	options.ApplyTimeout = cmp.Or(options.ApplyTimeout, 6*time.Hour)
	options.LockTimeout = cmp.Or(options.LockTimeout, 20*time.Second)
	if options.DataDir, err = makeDataDir(options.DataDir); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	r := &Runner{options: options}
	if r.modules, err = modules.NewCache(r.path("modules")); err != nil {
		return nil, err
	}
	if r.providers, err = providers.NewStore(r.path("providers"), environ(userVariables(options.Environ))); err != nil {
		return nil, err
	}
	if r.backends, err = lru.New[string, backendRecord](1024); err != nil {
		return nil, err
	}
	if r.temp, err = os.MkdirTemp("", "tr"); err != nil {
		return nil, err
	}
	r.host = newHost(options, r.temp)
	r.tools = tools.NewFinder(r.path("tools"), r.host.variables["PATH"], options.Operator.Downloads)
	r.relay = relay.New(relay.Options{Isolate: r.isolate, Logger: options.Logger})
	return r, nil
}

// makeDataDir returns the real path, which is the one that Terraform sees.
func makeDataDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("none is set")
	}
	dir, err := filepath.Abs(dir)
	if err := errors.Join(err, os.MkdirAll(filepath.Join(dir, "jobs"), 0o700)); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func (r *Runner) path(elements ...string) string {
	return filepath.Join(r.options.DataDir, filepath.Join(elements...))
}

// isolate prepares a provider that belongs to no job, for the answers that the relay shares.
func (r *Runner) isolate(provider providers.Provider, dir string, variables []string) (*exec.Cmd, error) {
	policy := r.host.policy.Reading(providerPaths(provider)...).Reading(r.host.readable(operator.Paths(variableMap(variables)))...)
	policy.Write = []string{dir}
	return policy.Command(context.Background(), slices.Concat(collectorSettings, variables), provider.Program), nil
}

// Close removes temporary files. Call it when no job is running.
func (r *Runner) Close() error { return removeAll(r.temp) }

// Clean removes the modules and providers, and the directories left by a crash, that are older than maxAge.
// That must be longer than any job runs. It never removes state that could not be saved.
func (r *Runner) Clean(maxAge time.Duration) error {
	entries, err := os.ReadDir(r.path("jobs"))
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr != nil || time.Since(info.ModTime()) < maxAge {
			continue
		}
		if unlock, free := r.busy.TryLock(entry.Name()); free {
			err = errors.Join(err, r.removeJob(entry.Name()))
			unlock()
		}
	}
	return errors.Join(err, r.modules.Clean(maxAge), r.providers.Clean(maxAge))
}
