package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/github/owners"
	"github.com/terrace/terrace/internal/storage/record"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// maxUnits is how many units one pull request may change.
const maxUnits = 5000

// surveyor turns commits into surveys. A survey depends on nothing but its commits, so it is kept.
type surveyor struct {
	mirrors     *git.Mirrors
	parsed      *planner.Cache
	surveys     *unitCache[surveyed]      // the last one of each mailbox
	discoveries *unitCache[*planner.Repo] // by tree and config
}

type surveyed struct {
	commits record.Commits
	survey  *deploy.Survey
}

func newSurveyor(mirrors *git.Mirrors) *surveyor {
	return &surveyor{
		mirrors: mirrors, parsed: planner.NewCache(),
		surveys:     newUnitCache(func(s surveyed) int { return len(s.survey.Candidates) }),
		discoveries: newUnitCache(func(r *planner.Repo) int { return len(r.Units) }),
	}
}

// place is a repository, as git and the API reach it.
type place struct {
	*github.Repo
	cloneURL string
}

func (p place) remote() git.Remote { return git.Remote{URL: p.cloneURL, Token: p.GitToken} }

// obstacle is something in the repository that only its people can put right. Its text is Markdown.
type obstacle string

func (o obstacle) Error() string { return string(o) }

// survey fails only for what may work next time. Anything else is the survey's Obstacle.
func (s *surveyor) survey(ctx context.Context, mailbox string, repo place, commits record.Commits) (*deploy.Survey, error) {
	if last, ok := s.surveys.Get(mailbox); ok && last.commits == commits {
		return last.survey, nil
	}
	survey := &deploy.Survey{Source: deploy.Source{Base: commits.Base, Head: commits.Head}}
	err := s.fill(ctx, repo, commits, survey)
	if conflict, ok := errors.AsType[*git.Conflict](err); ok {
		err = obstacle(fmt.Sprintf("This pull request conflicts with its base in %s. Merge or rebase, and push.", summarizer.Code(strings.Join(conflict.Files[:min(len(conflict.Files), 5)], ", "))))
	}
	if errors.Is(err, git.ErrTooLarge) || errors.Is(err, git.ErrUnrelated) {
		err = obstacle("This pull request cannot be planned: " + summarizer.Code(err.Error()))
	}
	if found, ok := errors.AsType[obstacle](err); ok {
		survey.Obstacle = string(found)
	} else if err != nil {
		return nil, err
	}
	s.surveys.add(mailbox, surveyed{commits, survey})
	return survey, nil
}

// snapshot is a tree with its own terrace.yaml.
type snapshot struct {
	id     string
	tree   *watchedTree
	config config.Config
	broken error // what is wrong with its config
}

func (s *surveyor) open(ctx context.Context, repo place, base, head string) (snapshot, error) {
	mirror := s.mirrors.Of(repo.ID().ID)
	id, err := mirror.Resolve(ctx, repo.remote(), base, head)
	if err != nil {
		return snapshot{}, err
	}
	tree, err := mirror.Tree(ctx, id)
	if err != nil {
		return snapshot{}, err
	}
	opened := snapshot{id: id, tree: &watchedTree{Tree: tree}}
	if opened.config, opened.broken = config.Load(opened.tree); opened.tree.err() != nil {
		return snapshot{}, errors.Join(opened.tree.err(), tree.Close())
	}
	return opened, nil
}

func (s *surveyor) fill(ctx context.Context, repo place, commits record.Commits, survey *deploy.Survey) (err error) {
	wanted := slices.DeleteFunc([]string{commits.Default, commits.Base, commits.Head}, func(commit string) bool { return commit == "" })
	if err := s.mirrors.Of(repo.ID().ID).Fetch(ctx, repo.remote(), slices.Compact(wanted)...); err != nil {
		return err
	}
	home, err := s.open(ctx, repo, commits.Default, "")
	if err != nil {
		return err
	}
	defer home.tree.Close()
	survey.Config = home.config
	base := home
	if commits.Base != commits.Default {
		if base, err = s.open(ctx, repo, commits.Base, ""); err != nil {
			return err
		}
		defer base.tree.Close()
	}
	merged, err := s.open(ctx, repo, commits.Base, commits.Head)
	if err != nil {
		return err
	}
	defer merged.tree.Close()
	survey.Source.Tree = merged.id
	if merged.broken != nil {
		return obstacle("`terrace.yaml` is not valid:\n\n" + summarizer.Fence(merged.broken.Error()))
	}
	return s.discoverAll(home, base, merged, survey)
}

func (s *surveyor) discoverAll(home, base, merged snapshot, survey *deploy.Survey) error {
	rules := home.config
	if home.broken != nil {
		rules = merged.config // only to learn whether this pull request does more than repair it
	}
	codeOwners, err := owners.Load(home.tree)
	if err != nil {
		return err
	}
	found := deploy.Discoveries{Owners: codeOwners.Of, Blob: merged.tree.BlobID}
	for _, view := range []struct {
		into   **planner.Repo
		of     snapshot
		config config.Config
	}{{&found.Default, home, rules}, {&found.Base, base, rules}, {&found.Ruled, merged, rules}, {&found.Proposed, merged, merged.config}} {
		if *view.into, err = s.discover(view.of, view.config); err != nil {
			return err
		}
	}
	survey.Candidates = found.Candidates()
	changed := 0
	var environments []string
	for _, candidate := range survey.Candidates {
		environments = append(environments, candidate.Spec.Environment)
		if candidate.Changed {
			changed++
		}
	}
	survey.Environments, survey.Warnings = planner.Order(environments, rules), found.Warnings(survey.Candidates)
	if home.broken != nil && changed == 0 {
		if changed, err = s.changedWithoutConfig(base, merged); err != nil {
			return err
		}
	}
	switch {
	case changed > maxUnits:
		return obstacle(fmt.Sprintf("This pull request changes %d units, and Terrace takes at most %d. Split it.", changed, maxUnits))
	case changed > 0 && home.broken != nil:
		return obstacle("The default branch's `terrace.yaml` is not valid, so its gates are unknown. Repair it in a pull request of its own.\n\n" +
			summarizer.Fence(home.broken.Error()))
	}
	survey.Policies, err = policiesOf(home)
	return err
}

// changedWithoutConfig keeps a pull request from hiding a change in the config that it repairs.
func (s *surveyor) changedWithoutConfig(base, merged snapshot) (int, error) {
	before, err := s.discover(base, config.Config{})
	if err != nil {
		return 0, err
	}
	after, err := s.discover(merged, config.Config{})
	if err != nil {
		return 0, err
	}
	return len(planner.Compare(before, after)), nil
}

func (s *surveyor) discover(of snapshot, cfg config.Config) (*planner.Repo, error) {
	settings, err := json.Marshal(cfg)
	if err != nil {
		return nil, err
	}
	key := of.id + string(settings)
	if repo, ok := s.discoveries.Get(key); ok {
		return repo, nil
	}
	repo, err := planner.Discover(of.tree, cfg, s.parsed)
	if fault := of.tree.err(); fault != nil {
		return nil, fault
	}
	if err != nil {
		return nil, obstacle("The layers cannot be discovered:\n\n" + summarizer.Fence(err.Error()))
	}
	s.discoveries.add(key, repo)
	return repo, nil
}

// policiesOf hashes the default branch's policies.
func policiesOf(home snapshot) (string, error) {
	dir := home.config.Policies.Dir
	if dir == "" {
		return "", nil
	}
	var parts []string
	err := fs.WalkDir(home.tree, dir, func(name string, _ fs.DirEntry, err error) error {
		blob, _ := home.tree.BlobID(name)
		parts = append(parts, name, blob)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return "missing", nil // each plan then fails and says so, but a pull request that adds them can merge
	}
	return hash(parts...), err
}
