// Package local plans what a working tree changes, on the user's own machine, and never writes to that tree.
package local

import (
	"context"
	"fmt"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/planner"
)

// Comparison is a working tree set against its base.
type Comparison struct {
	Base     string
	Changes  []planner.Change
	Warnings []string // of discovery in the working tree

	tree   *git.Local
	config config.Config
	head   *planner.Repo
}

// Compare finds the units that differ between the working tree around dir and the commit where it left base.
// An empty base means the default branch.
func Compare(ctx context.Context, dir, base string) (*Comparison, error) {
	tree, err := git.Open(dir)
	if err == nil && base == "" {
		base, err = tree.DefaultBase(ctx)
	}
	if err != nil {
		return nil, err
	}
	before, err := tree.BaseTree(ctx, base)
	if err != nil {
		return nil, err
	}
	defer before.Close()
	after, err := tree.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer after.Close()

	c, cache := &Comparison{Base: base, tree: tree}, planner.NewCache()
	if c.config, err = config.Load(after); err != nil {
		return nil, err
	}
	if c.head, err = planner.Discover(after, c.config, cache); err != nil {
		return nil, err
	}
	oldConfig, err := config.Load(before)
	if err != nil { // this may be the very change that repairs it
		oldConfig = c.config
	}
	old, err := planner.Discover(before, oldConfig, cache)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", base, err)
	}
	c.Changes, c.Warnings = planner.Compare(old, c.head), c.head.Warnings
	for i := range c.Changes {
		unit := &c.Changes[i].Unit
		if err := after.Check(c.head.Inputs(unit.ID)...); err != nil && unit.Problem == "" {
			unit.Problem = err.Error()
		}
	}
	return c, nil
}
