package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/summarizer"
)

// cacheLife is how long the command line keeps modules and providers.
const cacheLife = 30 * 24 * time.Hour

func init() {
	register("plan", "Plan what the working tree changes, and print the report.", &planCmd{})
}

type planCmd struct {
	Dir     string `short:"C" help:"A directory in the repository." default:"." type:"existingdir"`
	Base    string `help:"Compare with the commit where the working tree left this branch (default: the default branch)." placeholder:"REF" xor:"scope"`
	All     bool   `help:"Plan every unit, and set apart those that would create everything." xor:"scope"`
	Format  string `help:"Output: text, markdown (the pull request comment), json, or html (one file that needs nothing else)." enum:"text,markdown,json,html" default:"text"`
	Full    bool   `help:"Print each plan's whole masked diff after the text report."`
	Jobs    uint   `short:"j" help:"Units to plan at once (default: twice the cores, at most 16)." placeholder:"N"`
	NoRelay bool   `help:"Let Terraform start the providers itself, which is slower." env:"TERRACE_NO_RELAY"`
}

func (*planCmd) Help() string {
	return `Runs with your own environment and credentials, on a copy of the working tree with its uncommitted changes.
It takes no state lock and applies nothing.

Examples:

  terrace plan
  terrace plan --all
  terrace plan --base origin/release --full
  terrace plan --format json | jq '.units[].counts'
  terrace plan --format html > report.html

Exits with 1 if a unit cannot be planned, or with --all if one finds an empty state.
The other units are reported all the same.`
}

func (c *planCmd) Run(ctx context.Context) error {
	if c.Full && c.Format != "text" {
		return usagef("--full goes with --format text")
	}
	comparison, err := c.compare(ctx)
	if err != nil {
		return usageError{err}
	}
	if len(comparison.Changes) == 0 && c.Format == "text" && !c.All {
		_, err := fmt.Printf("No layer is affected by the changes since %s.\n", comparison.Base)
		return err
	}
	input, err := c.plan(ctx, comparison)
	if err != nil {
		return err
	}
	report := summarizer.Build(input)
	if err := (&summarizeCmd{Format: c.Format, Full: c.Full}).print(report); err != nil {
		return err
	}
	failed := 0
	for _, unit := range input.Units {
		if unit.Status == summarizer.Failed {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d units could not be planned", failed, len(input.Units))
	}
	if empty := report.EmptyStates; c.All && empty != nil {
		return fmt.Errorf("%d of %d units would create everything", len(empty.Units), len(input.Units))
	}
	return nil
}

func (c *planCmd) compare(ctx context.Context) (*local.Comparison, error) {
	if c.All {
		return local.All(ctx, c.Dir)
	}
	return local.Compare(ctx, c.Dir, c.Base)
}

// usersRunner runs Terraform with the user's own environment and credentials.
func usersRunner(noRelay bool) (*runner.Runner, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, usageError{err}
	}
	return runner.NewRunner(runner.Options{
		DataDir: filepath.Join(cache, "terrace", "plan"), Environ: os.Environ(), AsUser: true, NoRelay: noRelay,
	})
}

func defaultJobs() int { return min(2*runtime.NumCPU(), 16) }

func (c *planCmd) plan(ctx context.Context, comparison *local.Comparison) (summarizer.Input, error) {
	units, err := usersRunner(c.NoRelay)
	if err != nil {
		return summarizer.Input{}, err
	}
	defer units.Close()
	defer func() { _ = units.Clean(cacheLife) }() // what cannot be removed is tried again next time
	if c.Jobs == 0 {
		c.Jobs = uint(defaultJobs())
	}
	bar := progressbar.NewOptions(max(1, len(comparison.Changes)),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription("Planning"), progressbar.OptionShowCount(),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	return comparison.Plan(ctx, units, int(c.Jobs), func(added, done int) {
		bar.AddMax(added)
		_ = bar.Add(done)
	})
}
