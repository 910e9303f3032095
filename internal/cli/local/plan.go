package local

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/runner/preview"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/plan"
)

// A step is the plan or the preview of one unit. It begins when those of its upstreams are done.
type step struct {
	changeset.Change
	changed bool
	after   map[string]*step // by unit
	done    chan struct{}

	report  *summarizer.Unit // nil if the change does not reach the unit
	outputs plan.Outputs
}

// Plan plans every change and previews the readers of the outputs that change, some at a time. It tells progress
// of each reader that it adds, and of each unit that it has done. A unit that fails is part of the result.
func (c *Comparison) Plan(
	ctx context.Context, units *runner.Runner, atOnce int, progress func(added, done int),
) (summarizer.Input, error) {
	input := summarizer.Input{Risks: c.Config.Risks, Noise: c.Config.Noise, Units: []summarizer.Unit{}}
	if len(c.Changes) == 0 {
		return input, nil
	}
	if err := c.SeeIgnored(ctx, c.tree); err != nil {
		return input, err
	}
	c.tree.Cache = units.DataDir()
	steps, shared, slots := c.steps(), jobIn(c.tree), make(chan struct{}, atOnce)
	var group sync.WaitGroup
	for _, s := range steps {
		group.Go(func() {
			defer close(s.done)
			job := shared
			job.Unit, job.Upstreams = s.Unit, s.awaitUpstreams()
			if !s.changed && !slices.ContainsFunc(job.Upstreams, func(u preview.Upstream) bool { return !u.Unforeseen }) {
				return
			}
			if !s.changed {
				progress(1, 0)
			}
			slots <- struct{}{}
			defer func() { <-slots; progress(0, 1) }()
			s.run(ctx, units, job)
		})
	}
	group.Wait()
	for _, s := range steps {
		if s.report != nil {
			input.Units = append(input.Units, *s.report)
		}
	}
	for _, name := range c.Environments {
		if slices.ContainsFunc(input.Units, func(unit summarizer.Unit) bool { return unit.Environment == name }) {
			input.Environments = append(input.Environments, summarizer.Environment{Name: name})
		}
	}
	return input, context.Cause(ctx)
}

// steps orders the units as the gate does: none waits for a later environment, and a cycle is broken where it closes.
// Without a base there is no change to follow, and each unit is planned as it stands.
func (c *Comparison) steps() (steps []*step) {
	byID := map[string]*step{}
	for i, change := range slices.Concat(c.Changes, c.Readers) {
		steps = append(steps, &step{Change: change, changed: i < len(c.Changes), done: make(chan struct{})})
		byID[change.Unit.ID] = steps[i]
	}
	rank := func(s *step) int { return slices.Index(c.Environments, s.Unit.Environment) }
	placed := map[*step]bool{}
	var place func(*step)
	place = func(s *step) {
		if s.after != nil || c.Base == "" {
			return
		}
		s.after = map[string]*step{}
		for _, read := range s.Reads {
			if upstream := byID[read.Upstream]; upstream != nil && rank(upstream) <= rank(s) {
				if place(upstream); placed[upstream] {
					s.after[read.Upstream] = upstream
				}
			}
		}
		placed[s] = true
	}
	for _, s := range steps {
		place(s)
	}
	return steps
}

// awaitUpstreams returns those that change what the unit reads, or may.
func (s *step) awaitUpstreams() (upstreams []preview.Upstream) {
	for _, read := range s.Reads {
		before := s.after[read.Upstream]
		if before == nil || !read.All && len(read.Outputs) == 0 {
			continue
		}
		<-before.done
		upstream := preview.Upstream{Unit: read.Upstream, Sites: read.Sites, Outputs: before.outputs}
		if !read.All {
			upstream.Outputs = before.outputs.Only(read.Outputs)
		}
		upstream.Unforeseen = before.report != nil && before.report.Status == summarizer.Waiting
		if upstream.Unforeseen || upstream.Outputs.Change() {
			upstreams = append(upstreams, upstream)
		}
	}
	return upstreams
}

func (s *step) run(ctx context.Context, units *runner.Runner, job runner.Job) {
	unit := s.Report
	var found runner.Findings
	var err error
	switch {
	case s.Removed:
		unit.Status, unit.Note = summarizer.Removed, "Its code is gone, but whatever it deployed keeps running."
	case s.Unit.Dormant:
		unit.Status, unit.Note = summarizer.Skipped, "It was never deployed."
	case len(job.Upstreams) > 0:
		var previewed runner.Previewed
		previewed, err = units.Preview(ctx, job)
		if found, unit.Status = previewed.Findings, summarizer.Previewed; previewed.Obstacle != "" {
			unit.Status, unit.Note = summarizer.Waiting, whyWaiting(job.Upstreams, previewed.Obstacle)
		}
	default:
		var planned runner.Planned
		planned, err = units.Plan(ctx, job)
		if found, unit.Status = planned.Findings, summarizer.Planned; planned.Mocked {
			unit.Note = "This plan rests on Terragrunt's mock outputs."
		}
	}
	if unit.Plan = found.Summary; err != nil {
		unit.Status, unit.Error = summarizer.Failed, err.Error()
	}
	s.report, s.outputs = &unit, found.Outputs
}

func whyWaiting(upstreams []preview.Upstream, obstacle string) string {
	var names []string
	for _, upstream := range upstreams {
		names = append(names, upstream.Unit)
	}
	return "It can be planned once " + strings.Join(names, ", ") + " is applied. " + summarizer.NoPreview(obstacle)
}
