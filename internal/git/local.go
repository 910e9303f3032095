package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A Local is someone's working tree. It is only read.
type Local struct {
	Cache string // a directory that copies leave out; may be empty

	git runner
}

// Open finds the working tree that holds a directory.
func Open(dir string) (*Local, error) {
	if _, err := Version(); err != nil {
		return nil, err
	}
	// The user's configuration is read, for what it ignores and which owners it trusts. An empty list of protocols
	// keeps a partial clone from fetching, which could run a helper.
	git := runner{dir: dir, environ: append(os.Environ(), "GIT_ALLOW_PROTOCOL=", "GIT_CONFIG_PARAMETERS=")}
	root, err := git.run(context.Background(), "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("%s is not in a git working tree: %w", dir, err)
	}
	git.dir = strings.TrimSuffix(root, "\n")
	return &Local{git: git}, nil
}

// Root returns the top directory of the working tree.
func (l *Local) Root() string { return l.git.dir }

// DefaultBase returns the branch that a pull request would most likely target.
func (l *Local) DefaultBase(ctx context.Context) (string, error) {
	candidates := []string{
		remoteBranches + "HEAD", remoteBranches + "main", remoteBranches + "master", Branches + "main", Branches + "master",
	}
	const format = "--format=%(refname) %(symref:short) %(refname:short)"
	out, err := l.git.run(ctx, append([]string{"for-each-ref", format}, candidates...)...)
	if err != nil {
		return "", err
	}
	names := map[string]string{}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		names[fields[0]] = fields[1] // what it points to, or else its own short name
	}
	if i := slices.IndexFunc(candidates, func(ref string) bool { return names[ref] != "" }); i >= 0 {
		return names[candidates[i]], nil
	}
	return "", errors.New("there is no origin/HEAD, main or master to compare with; name a branch with --base")
}

// BaseTree returns the files at the commit where HEAD left ref. The tree must be closed.
func (l *Local) BaseTree(ctx context.Context, ref string) (*Tree, error) {
	commit, err := l.git.run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if saidNo(err) {
		return nil, fmt.Errorf("there is no branch or commit %q; fetch it, or name another with --base", ref)
	} else if err != nil {
		return nil, err
	}
	base, err := l.git.run(ctx, "merge-base", strings.TrimSpace(commit), "HEAD")
	if saidNo(err) {
		return nil, fmt.Errorf(
			`compare HEAD with %s: %w; if this is a shallow clone, run "git fetch --unshallow"`,
			ref,
			ErrUnrelated,
		)
	} else if err != nil {
		return nil, err
	}
	return readTree(ctx, l.git, strings.TrimSpace(base))
}
