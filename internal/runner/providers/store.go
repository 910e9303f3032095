package providers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/atomicfile"
	"github.com/terrace/terrace/internal/keylock"
)

// newestFor is how long the answer to "which is the newest version" is reused.
const newestFor = 5 * time.Minute

// A Store holds provider packages on disk. It is safe for concurrent use, also by several processes.
// Only a source and a version decide what is fetched, so a pull request cannot choose what others are served.
//
// Each source has a directory, and in it each verified package a directory with a receipt.
type Store struct {
	dir      string
	environ  []string
	fetching keylock.Locks // by source

	mu      sync.Mutex
	choices map[[2]string]choice // by source and constraint
}

type choice struct {
	version string
	at      time.Time
}

// A receipt says what was verified. Its file's time is when the package was last used.
type receipt struct {
	Source   string
	Version  string
	Hash     string
	Stamp    string   // names, sizes and times of the files: a package in the operator's mirror can change
	Accepted []string // digests of lock entries that lack Hash, and that Terraform found to match the archive
	Fetched  time.Time

	entry string // the directory that holds the receipt
}

const (
	receiptFile = "receipt.json"
	packageDir  = "package"
)

// NewStore opens the store in dir. Fetching runs in environ, which is the operator's and no job's: it brings
// TF_CLI_CONFIG_FILE, HOME, registry tokens, certificates and proxies.
func NewStore(dir string, environ []string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("create the provider store: %w", err)
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return &Store{dir: dir, environ: environ, choices: map[[2]string]choice{}}, err
}

// exact returns a version's package, if the lock's checksums allow it.
func (s *Store) exact(ctx context.Context, tool, source string, want lock) (Provider, error) {
	if provider, ok := s.find(source, want); ok {
		return provider, nil
	}
	release, err := s.fetching.Lock(ctx, source)
	if err != nil {
		return Provider{}, err
	}
	defer release()
	if provider, ok := s.find(source, want); ok {
		return provider, nil
	}
	return s.fetch(ctx, order{tool: tool, source: source, constraint: want.version, lock: want})
}

// newest returns the newest version that meets a constraint.
func (s *Store) newest(ctx context.Context, tool, source, constraint string) (string, error) {
	release, err := s.fetching.Lock(ctx, source)
	if err != nil {
		return "", err
	}
	defer release()
	key := [2]string{source, constraint}
	s.mu.Lock()
	maps.DeleteFunc(s.choices, func(_ [2]string, c choice) bool { return time.Since(c.at) > newestFor })
	chosen, ok := s.choices[key]
	s.mu.Unlock()
	if ok {
		return chosen.version, nil
	}
	provider, err := s.fetch(ctx, order{tool: tool, source: source, constraint: constraint})
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.choices[key] = choice{provider.Version, time.Now()}
	return provider.Version, nil
}

func (s *Store) find(source string, want lock) (Provider, bool) {
	for _, r := range s.receipts(source) {
		if r.Version == want.version && r.satisfies(want) {
			provider, err := r.use()
			return provider, err == nil
		}
	}
	return Provider{}, false
}

func (r receipt) satisfies(want lock) bool {
	wasAccepted := slices.Contains(r.Accepted, digest(want.hashes...))
	return len(want.hashes) == 0 || slices.Contains(want.hashes, r.Hash) || wasAccepted
}

func (s *Store) sourceDir(source string) string {
	return filepath.Join(s.dir, filepath.Base(source)+"-"+digest(source))
}

// receipts lists a source's packages that are still as they were verified, the last fetched first.
func (s *Store) receipts(source string) []receipt { return receiptsIn(s.sourceDir(source)) }

func receiptsIn(dir string) []receipt {
	entries, _ := os.ReadDir(dir)
	var intact []receipt
	for _, entry := range entries {
		r := receipt{entry: filepath.Join(dir, entry.Name())}
		text, err := os.ReadFile(filepath.Join(r.entry, receiptFile))
		if err != nil || json.Unmarshal(text, &r) != nil || r.Source == "" {
			continue
		}
		if now, err := stamp(filepath.Join(r.entry, packageDir)); err == nil && now == r.Stamp {
			intact = append(intact, r)
		}
	}
	slices.SortFunc(intact, func(a, b receipt) int { return b.Fetched.Compare(a.Fetched) })
	return intact
}

func (r receipt) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Replace(filepath.Join(r.entry, receiptFile), text)
}

// use hands the package out, and keeps it from being cleaned.
func (r receipt) use() (Provider, error) {
	provider, err := r.provider()
	now := time.Now()
	return provider, errors.Join(err, os.Chtimes(filepath.Join(r.entry, receiptFile), now, now))
}

func (r receipt) provider() (Provider, error) {
	dir, err := filepath.EvalSymlinks(filepath.Join(r.entry, packageDir))
	if err != nil {
		return Provider{}, err
	}
	program, err := findProgram(dir, "terraform-provider-"+filepath.Base(r.Source))
	return Provider{Source: r.Source, Version: r.Version, Hash: r.Hash, Dir: dir, Program: program}, err
}

// findProgram picks the file that Terraform would run.
func findProgram(dir, name string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), name)
		if ok && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf("its package holds no program named %s", name)
}

func stamp(dir string) (string, error) {
	var facts []string
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := fs.Stat(files, name)
		if err == nil {
			facts = append(facts, fmt.Sprint(name, " ", info.Size(), info.ModTime().UnixNano()))
		}
		return err
	})
	return digest(facts...), err
}

func digest(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return fmt.Sprintf("%x", sum[:16])
}

// Clean removes the packages that no job has asked for within maxAge, and what unfinished fetches left.
// maxAge must be longer than any job runs.
func (s *Store) Clean(maxAge time.Duration) error {
	entries, err := fs.Glob(os.DirFS(s.dir), "*/*")
	for _, name := range entries {
		entry := filepath.Join(s.dir, name)
		info, statErr := os.Stat(filepath.Join(entry, receiptFile))
		if statErr != nil {
			info, statErr = os.Stat(entry)
		}
		if statErr == nil && time.Since(info.ModTime()) > maxAge {
			err = errors.Join(err, os.RemoveAll(entry))
		}
	}
	return err
}
