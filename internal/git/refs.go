package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// Branches and Tags start the full names of refs.
	Branches = "refs/heads/"
	Tags     = "refs/tags/"

	// remoteBranches is where a mirror keeps the remote's branches.
	remoteBranches = "refs/remotes/origin/"
	// roundLife is how long one fetch of all refs serves the jobs of a round.
	roundLife = 15 * time.Minute
)

// Refs are a repository's branches and tags.
type Refs struct {
	Default string            // the branch that a clone checks out; may be empty
	Objects map[string]string // ids, by the ref's full name
}

// With returns a copy in which a branch is at a commit. Branches that git could not hold beside it are left out.
func (r Refs) With(branch, commit string) Refs {
	name := Branches + branch
	objects := map[string]string{name: commit}
	for other, id := range r.Objects {
		if !strings.HasPrefix(name+"/", other+"/") && !strings.HasPrefix(other, name+"/") {
			objects[other] = id
		}
	}
	return Refs{Default: r.Default, Objects: objects}
}

// Sync fetches every branch and tag with all its history. Callers that name the same round share one fetch.
func (m *Mirror) Sync(ctx context.Context, remote Remote, round string) (Refs, error) {
	isFresh := func() bool {
		synced, ok := m.rounds.Get(round)
		return ok && time.Since(synced) < roundLife
	}
	if isFresh() {
		return *m.refs.Load(), nil
	}
	err := m.exclusively(ctx, func() error {
		if isFresh() {
			return nil
		}
		refs, err := m.fetchRefs(ctx, remote)
		if err != nil {
			m.removeRefLocks()
			return fmt.Errorf("fetch %s: %w", remote.URL, err)
		}
		m.refs.Store(&refs)
		m.rounds.Add(round, time.Now())
		return os.Chtimes(m.dir, time.Time{}, time.Now())
	})
	if err != nil {
		return Refs{}, err
	}
	return *m.refs.Load(), nil
}

// Forget makes the next Sync of a round fetch again.
func (m *Mirror) Forget(round string) { m.rounds.Remove(round) }

func (m *Mirror) fetchRefs(ctx context.Context, remote Remote) (refs Refs, err error) {
	git, secrets, err := m.authorize(ctx, remote)
	if err != nil {
		return refs, err
	}
	m.sweep()
	args := append(slices.Clone(fetchCommand), "--prune")
	if cuts, _ := m.cuts(); len(cuts) > 0 {
		args = append(args, "--unshallow")
	}
	args = append(args, "--", remote.URL, "+"+Branches+"*:"+remoteBranches+"*", "+"+Tags+"*:"+Tags+"*")
	if _, err := git.run(ctx, args...); err != nil {
		return refs, explainFetch(err, secrets)
	}
	if remote.Foreign {
		head, err := git.run(ctx, "ls-remote", "--symref", "--", remote.URL, "HEAD")
		if err != nil {
			return refs, explainFetch(err, secrets)
		}
		if branch, named := strings.CutPrefix(head, "ref: "+Branches); named {
			refs.Default, _, _ = strings.Cut(branch, "\t")
		}
	}
	listing, err := m.git.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", remoteBranches, Tags)
	refs.Objects = map[string]string{}
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if branch, ok := strings.CutPrefix(name, remoteBranches); ok {
			name = Branches + branch
		}
		refs.Objects[name] = id
	}
	return refs, err
}

// removeRefLocks clears what a killed fetch leaves in the way of the next. It needs the mirror's turn.
func (m *Mirror) removeRefLocks() {
	_ = filepath.WalkDir(m.path("git", "refs"), func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".lock") {
			return os.Remove(name)
		}
		return err
	})
}

// Objects returns the directory that clones and views of the mirror read.
func (m *Mirror) Objects() string { return m.path("git", "objects") }

// WriteView makes dir a bare repository that has exactly these refs, and borrows the mirror's objects.
// Later fetches do not change what it shows.
func (m *Mirror) WriteView(dir string, refs Refs) error {
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs.Objects)) {
		fmt.Fprintln(&packed, refs.Objects[name], name)
	}
	head := "ref: " + Branches + refs.Default + "\n"
	if refs.Default == "" {
		head = "ref: " + Branches + "main\n"
	}
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects", "info"), 0o755),
		os.MkdirAll(filepath.Join(dir, "refs"), 0o755),
		os.WriteFile(filepath.Join(dir, "objects", "info", "alternates"), []byte(m.Objects()+"\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "packed-refs"), []byte(packed.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte(head), 0o644),
	)
}
