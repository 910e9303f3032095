package changeset

import (
	"cmp"
	"context"
	"slices"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// Local is what a pull request of a working tree would change.
type Local struct {
	Changes      []Change
	Readers      []Change      // the other units that read outputs, which a change may reach
	Environments []string      // in promotion order
	Config       config.Config // the working tree's
	Warnings     []string      // of discovery in the working tree, as plain text
}

// A Change is a unit that is changed, added or removed.
type Change struct {
	planner.Change
	Inputs []string        // the files that it reads
	Report summarizer.Unit // all that the report says of it before it is planned
	Reads  []Read
}

// OfWorkingTree compares a working tree with the commit where it left base, which stands for the default branch.
func OfWorkingTree(ctx context.Context, working *git.Local, base string) (*Local, error) {
	before, err := working.BaseTree(ctx, base)
	if err != nil {
		return nil, err
	}
	defer before.Close()
	old, err := newSnapshot("base", before)
	if err != nil {
		return nil, err
	}
	return compareWorkingTree(ctx, working, &old)
}

// OfEverything lists every unit of a working tree as if it were changed, and as if it were on the default branch.
func OfEverything(ctx context.Context, working *git.Local) (*Local, error) {
	return compareWorkingTree(ctx, working, nil)
}

func compareWorkingTree(ctx context.Context, working *git.Local, base *snapshot) (*Local, error) {
	after, err := working.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer after.Close()
	now, err := newSnapshot("working tree", after)
	if now.configErr != nil {
		return nil, now.configErr
	} else if err != nil {
		return nil, err
	}
	var set deploy.ChangeSet
	old := *cmp.Or(base, &now)
	found, err := newDiscoverer().compare(snapshots{old, old, now}, &set)
	if err != nil {
		return nil, err
	}
	for _, candidate := range set.Candidates {
		candidate.Changed = candidate.Changed || base == nil
	}
	changes := listChanges(found, set.Candidates)
	for i, change := range changes {
		if err := after.Check(change.Inputs...); err != nil && !change.Removed && change.Unit.Problem == "" {
			changes[i].Unit.Problem = err.Error()
		}
	}
	return &Local{changes, listReaders(set.Candidates), set.Environments, now.config, found.Proposed.Warnings}, nil
}

// listChanges returns the changed candidates with their reasons, and then the changed units that were never deployed.
func listChanges(found deploy.Discoveries, candidates []*deploy.Candidate) []Change {
	type key struct {
		repo *planner.Repo
		id   string
	}
	compared := map[key]planner.Change{}
	var dormant []Change
	for _, repo := range []*planner.Repo{found.Merged, found.Proposed} {
		dormant = nil
		for _, change := range planner.Compare(found.Base, repo) {
			compared[key{repo, change.Unit.ID}] = change
			if change.Unit.Dormant {
				candidate := deploy.Candidate{Spec: change.Unit, Because: change.Files()}
				dormant = append(dormant, Change{Change: change, Report: candidate.Describe(nil)})
			}
		}
	}
	names := namesOf(candidates)
	var changes []Change
	for _, candidate := range candidates {
		if !candidate.Changed {
			continue
		}
		change, ok := compared[key{candidate.Repo, candidate.Spec.ID}]
		if !ok || candidate.Removed {
			change = planner.Change{Removed: candidate.Removed, Reasons: reasonsOf(candidate.Because)}
		}
		change.Unit = candidate.Spec
		change.Unit.ID = candidate.ID()
		report := candidate.Describe(names)
		changes = append(changes, Change{change, candidate.Inputs(), report, readsOf(candidate, report)})
	}
	return append(changes, dormant...)
}

func reasonsOf(files []string) []planner.Reason {
	reasons := make([]planner.Reason, len(files))
	for i, file := range files {
		reasons[i].File = file
	}
	return reasons
}

// SeeIgnored settles the problems of units that lack only files which git ignores, and which a plan here would have.
// Those files change nothing, so the same units stay affected.
func (l *Local) SeeIgnored(ctx context.Context, working *git.Local) error {
	hasProblem := func(change Change) bool { return change.Unit.Problem != "" && !change.Removed }
	if !slices.ContainsFunc(l.Changes, hasProblem) {
		return nil
	}
	tree, err := working.SnapshotWithIgnored(ctx)
	if err != nil {
		return err
	}
	defer tree.Close()
	found, err := planner.Discover(tree, l.Config, planner.NewCache())
	if err != nil {
		return err
	}
	for i, change := range l.Changes {
		if unit, ok := found.Unit(change.Unit.ID); ok && hasProblem(change) && unit.Problem == "" {
			l.Changes[i].Unit = unit
		}
	}
	return nil
}
