package local

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/summarizer"
)

// Plan plans every change, some at a time, and calls done after each. A unit that fails is part of the result.
func (c *Comparison) Plan(
	ctx context.Context, units *runner.Runner, atOnce int, done func(),
) (summarizer.Input, error) {
	input := summarizer.Input{Risks: c.Config.Risks, Noise: c.Config.Noise}
	input.Units = make([]summarizer.Unit, len(c.Changes))
	if len(c.Changes) == 0 {
		return input, nil
	}
	if err := c.SeeIgnored(ctx, c.tree); err != nil {
		return input, err
	}
	c.tree.Cache = units.DataDir()
	shared := jobIn(c.tree)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, change := range c.Changes {
		job := shared
		job.Unit = change.Unit
		group.Go(func() error {
			defer done()
			input.Units[i] = planUnit(ctx, units, job, change)
			return context.Cause(ctx)
		})
	}
	for _, name := range c.Environments {
		isThere := func(change changeset.Change) bool { return change.Unit.Environment == name }
		if slices.ContainsFunc(c.Changes, isThere) {
			input.Environments = append(input.Environments, summarizer.Environment{Name: name})
		}
	}
	return input, group.Wait()
}

func planUnit(ctx context.Context, units *runner.Runner, job runner.Job, change changeset.Change) summarizer.Unit {
	unit := change.Report
	switch {
	case change.Removed:
		unit.Status, unit.Note = summarizer.Removed, "Its code is gone, but whatever it deployed keeps running."
		return unit
	case change.Unit.Dormant:
		unit.Status, unit.Note = summarizer.Skipped, "It was never deployed."
		return unit
	}
	planned, err := units.Plan(ctx, job)
	unit.Status, unit.Plan = summarizer.Planned, planned.Summary
	if err != nil {
		unit.Status, unit.Error = summarizer.Failed, err.Error()
	} else if planned.Mocked {
		unit.Note = "This plan rests on Terragrunt's mock outputs."
	}
	return unit
}
