package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/planner"
)

// All takes every unit of the working tree around dir for changed.
func All(ctx context.Context, dir string) (*Comparison, error) {
	tree, err := git.Open(dir)
	if err != nil {
		return nil, err
	}
	changes, err := changeset.OfEverything(ctx, tree)
	if err != nil {
		return nil, err
	}
	return &Comparison{Local: *changes, tree: tree}, nil
}

// Workspaces lists the workspaces in each unit's backend, by directory, and tells why for those that it cannot.
func Workspaces(
	ctx context.Context, tree *git.Local, runs *runner.Runner, units []planner.Unit, atOnce int,
) (listed map[string][]string, failures []error) {
	tree.Cache = runs.DataDir()
	listed, shared := map[string][]string{}, jobIn(tree)
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, unit := range units {
		job := shared
		job.Unit = unit
		group.Go(func() error {
			names, err := runs.Workspaces(ctx, job)
			mutex.Lock()
			defer mutex.Unlock()
			if listed[unit.Dir] = names; err != nil {
				failures = append(failures, fmt.Errorf("the workspaces of %s could not be listed: %w", unit.Dir, err))
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is in the list
	return listed, failures
}

// jobIn is what all jobs on a working tree have in common.
func jobIn(tree *git.Local) runner.Job {
	return runner.Job{
		Repo: tree.Root(), Source: tree, Scope: rand.Text(), WorkingTree: tree.Root(),
		Key: []byte(rand.Text()), Pins: &runner.MemoryPins{},
	}
}
