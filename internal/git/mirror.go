package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"
)

// lockPoll is how often a lock that another process holds is tried.
const lockPoll = 10 * time.Millisecond

var mirrorSettings = []setting{
	{"core.fsync", "objects,reference"},
	{"gc.packRefs", "false"}, // a ref's file says that its commit is whole, and when it was last used
	{"gc.autoDetach", "false"},
	{"merge.directoryRenames", "false"}, // a new file stays where its author put it
	{"merge.renameLimit", "7000"},
}

// passed are the variables that git gets from Terrace's environment.
var passed = []string{
	"PATH", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "GIT_EXEC_PATH",
	"SSL_CERT_FILE", "SSL_CERT_DIR",
	"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_PROXY_SSL_CAINFO",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
}

// A Mirror holds the commits of one repository that were asked for, with as much history as merging them needs,
// or after Sync with all of it. Goroutines and processes may share one.
type Mirror struct {
	dir  string
	git  runner
	turn chan struct{} // held to change the history, or to reason about it

	remote atomic.Pointer[Remote]        // from the last Fetch, for more history
	trees  *lru.Cache[string, string]    // of commits, and of merges as "base head"
	rounds *lru.Cache[string, time.Time] // when each was last synced
	refs   atomic.Pointer[Refs]          // from the last Sync
}

// NewMirror returns the mirror in a directory, which is made on first use.
func NewMirror(dir string) *Mirror {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	environ := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(passed, strings.ToUpper(name))
	})
	repo := filepath.Join(dir, "git")
	environ = append(environ, "GIT_DIR="+repo)
	environ = append(environ, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ATTR_NOSYSTEM=1")
	trees, _ := lru.New[string, string](1024) // fails only for a size below one
	rounds, _ := lru.New[string, time.Time](1024)
	git := runner{dir, environ, mirrorSettings}
	return &Mirror{dir: dir, git: git, turn: make(chan struct{}, 1), trees: trees, rounds: rounds}
}

func (m *Mirror) path(parts ...string) string {
	return filepath.Join(m.dir, filepath.Join(parts...))
}

// exclusively runs work while no other goroutine or process changes the repository.
func (m *Mirror) exclusively(ctx context.Context, work func() error) error {
	if _, err := Version(); err != nil {
		return err
	}
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := os.MkdirAll(m.path("locks"), 0o755); err != nil {
		return err
	}
	lock := flock.New(m.path("locks", "git"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	if err := m.create(ctx); err != nil {
		return err
	}
	return work()
}

func (m *Mirror) create(ctx context.Context) error {
	if _, err := os.Stat(m.path("git")); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	draft := m.path("git.new")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	cmd := m.git.command(ctx, "init", "--quiet", "--bare", "--template=")
	// Later releases of git default to other formats, in which refs are not files.
	cmd.Env = append(cmd.Env, "GIT_DIR="+draft, "GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files")
	if _, err := output(ctx, cmd); err != nil {
		return err
	}
	return os.Rename(draft, m.path("git"))
}

// TreeOf returns the tree of a fetched commit.
func (m *Mirror) TreeOf(ctx context.Context, commit string) (string, error) {
	if err := m.require(commit); err != nil {
		return "", err
	}
	if tree, ok := m.trees.Get(commit); ok {
		return tree, nil
	}
	out, err := m.git.run(ctx, "rev-parse", "--verify", commit+"^{tree}")
	if err != nil {
		return "", err
	}
	tree := strings.TrimSpace(out)
	m.trees.Add(commit, tree)
	return tree, nil
}

// Tree returns the files of a tree. It must be closed.
func (m *Mirror) Tree(ctx context.Context, tree string) (*Tree, error) {
	if err := checkIDs(tree); err != nil {
		return nil, err
	}
	return readTree(ctx, m.git, tree)
}

func (m *Mirror) require(commits ...string) error {
	if err := checkIDs(commits...); err != nil {
		return err
	}
	if missing := m.missing(commits); len(missing) > 0 {
		return fmt.Errorf("commit %s has not been fetched", missing[0])
	}
	return nil
}
