package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/atomicfile"
)

// depths are how many commits of history are fetched at first, and then each time that is not enough.
var depths = []int{32, 256, 2048, 16384, math.MaxInt32}

// ErrNoCommit means that the remote does not have a commit, as after a force push.
var ErrNoCommit = errors.New("the repository does not have that commit")

// A Remote is where commits come from.
type Remote struct {
	URL   string                                    // http, https, or a path
	Token func(ctx context.Context) (string, error) // may be nil

	// Foreign is for a repository that is known only by its URL: it may have been renamed, and its default branch has
	// to be asked for.
	Foreign bool
}

var fetchCommand = []string{
	"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-maintenance",
}

var fetchSettings = []setting{
	{"protocol.https.allow", "always"},
	{"protocol.http.allow", "always"},
	{"protocol.file.allow", "always"},
	{"http.followRedirects", "false"}, // the token would follow
	{"http.lowSpeedLimit", "1"},
	{"http.lowSpeedTime", "120"},
	{"fetch.unpackLimit", "1"}, // a pack arrives whole or not at all
}

// Fetch gets commits by id. If all are present it does nothing, and asks for no token.
func (m *Mirror) Fetch(ctx context.Context, remote Remote, commits ...string) error {
	if err := checkIDs(commits...); err != nil {
		return err
	}
	if u, err := url.Parse(remote.URL); strings.Contains(remote.URL, "://") && (err != nil || u.User != nil) {
		return errors.New("a repository's URL must be valid, and hold no credentials")
	}
	m.remote.Store(&remote)
	if len(m.missing(commits)) == 0 {
		return nil
	}
	return m.exclusively(ctx, func() error {
		if missing := m.missing(commits); len(missing) > 0 {
			return m.fetch(ctx, remote, depths[0], missing)
		}
		return nil
	})
}

// refFile is under refs/heads because git lets only commits in there, and only once all their objects have arrived
// and been hashed.
func (m *Mirror) refFile(commit string) string { return m.path("git", "refs", "heads", commit) }

// missing returns the commits that are not here, and marks the others as used.
func (m *Mirror) missing(commits []string) []string {
	var missing []string
	for _, commit := range commits {
		if text, _ := os.ReadFile(m.refFile(commit)); string(text) == commit+"\n" {
			_ = os.Chtimes(m.refFile(commit), time.Time{}, time.Now())
		} else if !slices.Contains(missing, commit) {
			missing = append(missing, commit)
		}
	}
	return missing
}

// fetch needs the mirror's turn.
func (m *Mirror) fetch(ctx context.Context, remote Remote, depth int, commits []string) error {
	git, secrets, err := m.authorize(ctx, remote)
	if err != nil {
		return err
	}
	m.sweep()
	before, err := m.history(ctx)
	if err != nil {
		return err
	}
	args := slices.Clone(fetchCommand)
	if !before.complete {
		args = append(args, fmt.Sprint("--depth=", depth))
	}
	args = append(args, "--", remote.URL)
	for _, commit := range commits {
		args = append(args, "+"+commit+":refs/heads/"+commit)
	}
	if _, err := git.run(ctx, args...); err != nil {
		return fmt.Errorf("fetch %s from %s: %w", strings.Join(commits, ", "), remote.URL, explainFetch(err, secrets))
	}
	return errors.Join(m.require(commits...), m.rejoin(before))
}

func (m *Mirror) authorize(ctx context.Context, remote Remote) (git runner, secrets []string, err error) {
	git = m.git.with(fetchSettings...)
	if remote.Foreign { // GitHub sends the old name of a repository on to the new one, on the same host
		git = git.with(setting{"http.followRedirects", "initial"})
	}
	if remote.Token == nil {
		return git, nil, nil
	}
	token, err := remote.Token(ctx)
	if err != nil {
		return git, nil, fmt.Errorf("get a token for %s: %w", remote.URL, err)
	}
	if token == "" {
		return git, nil, nil
	}
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	return git.with(setting{"http.extraHeader", "Authorization: Basic " + basic}), []string{basic, token}, nil
}

// explainFetch also hides the token, since git repeats what the server says.
func explainFetch(err error, secrets []string) error {
	var failed *failure
	if !errors.As(err, &failed) {
		return err
	}
	for _, secret := range secrets {
		failed.said = strings.ReplaceAll(failed.said, secret, "***")
	}
	switch {
	case strings.Contains(failed.said, "not our ref"):
		return ErrNoCommit
	case strings.Contains(failed.said, "could not read Username"):
		return errors.New(
			"the token was refused; check that the App is installed on the repository and may read its contents",
		)
	}
	return err
}

// sweep removes what a git that was killed or ran out of disk leaves in the way. It needs the mirror's turn.
func (m *Mirror) sweep() {
	for dir, patterns := range map[string][]string{
		m.path("git"):                    {"*.lock", "shallow_*", atomicfile.Drafts},
		m.path("git", "refs", "heads"):   {"*.lock"},
		m.path("git", "objects", "pack"): {"tmp_*", ".tmp-*", "*.keep"},
	} {
		for _, entry := range list(dir) {
			if slices.ContainsFunc(patterns, func(pattern string) bool {
				matched, _ := filepath.Match(pattern, entry.Name())
				return matched
			}) {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// list returns what can be read of a directory that may not exist.
func list(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

// history is what the mirror holds before a fetch.
type history struct {
	complete bool     // it has commits, and all their ancestors
	cuts     []string // commits whose parents are missing
	commits  string   // all, one on a line, unless complete
}

func (m *Mirror) history(ctx context.Context) (history, error) {
	cuts, err := m.cuts()
	if err != nil || len(cuts) == 0 {
		hasCommits := len(list(m.path("git", "refs", "heads"))) > 0 || len(list(m.path("git", remoteBranches))) > 0
		return history{complete: hasCommits}, err
	}
	commits, err := m.git.run(ctx, "rev-list", "--branches")
	return history{cuts: cuts, commits: commits}, err
}

func (m *Mirror) cuts() ([]string, error) {
	text, err := os.ReadFile(m.path("git", "shallow"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// rejoin undoes the cuts that a fetch to some depth makes in history that was already here, which would otherwise be
// downloaded again.
func (m *Mirror) rejoin(before history) error {
	cuts, err := m.cuts()
	if err != nil {
		return err
	}
	needed := slices.DeleteFunc(slices.Clone(cuts), func(cut string) bool {
		return !slices.Contains(before.cuts, cut) && strings.Contains(before.commits, cut)
	})
	switch len(needed) {
	case len(cuts):
		return nil
	case 0:
		return os.Remove(m.path("git", "shallow"))
	}
	return atomicfile.ReplaceSynced(m.path("git", "shallow"), []byte(strings.Join(needed, "\n")+"\n"))
}
