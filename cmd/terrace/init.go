package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/starter"
)

func init() {
	register("init", "Write a terrace.yaml from the repository's code and pipelines.", &initCmd{})
}

// configTarget is shared by the commands that write a terrace.yaml.
type configTarget struct {
	repositoryFlag
	Print bool `help:"Print the file instead of writing it."`
}

func (t configTarget) write(content string) error {
	if t.Print {
		_, err := fmt.Print(content)
		return err
	}
	file, err := os.OpenFile(filepath.Join(t.Dir, config.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s already exists; use --print to see what would be written", config.File)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Printf("Wrote %s. Check it with \"terrace layers\".\n", config.File)
	}
	return err
}

type initCmd struct {
	configTarget
	Probe bool `help:"List workspaces from the backends, with your own credentials. This runs terraform init on a copy."`
}

func (*initCmd) Help() string {
	return `Proposes what discovery cannot know from the repository's workflows, Makefiles and scripts, which it reads and
never runs, and names the line that each value came from. It never replaces a file that is there.

Examples:

  terrace init
  terrace init --probe --print
  terrace plan --all`
}

func (c *initCmd) Run(ctx context.Context) error {
	var probe starter.Probe
	if c.Probe {
		tree, err := git.Open(c.Dir)
		if err != nil {
			return usageError{err}
		}
		runs, err := usersRunner(false)
		if err != nil {
			return err
		}
		defer runs.Close()
		probe = func(units []planner.Unit) map[string][]string {
			listed, failures := local.Workspaces(ctx, tree, runs, units, defaultJobs())
			for _, failure := range failures {
				fmt.Fprintln(os.Stderr, "warning:", failure)
			}
			return listed
		}
	}
	result, err := starter.Write(os.DirFS(c.Dir), probe)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := c.write(result.YAML); err != nil || c.Print {
		return err
	}
	ready := slices.DeleteFunc(slices.Clone(result.Repo.Units), func(u planner.Unit) bool { return u.Problem != "" })
	_, err = fmt.Printf("With it, %s of %s can be planned.\n",
		english.Number(len(ready)), english.Plural(len(result.Repo.Units), "unit"))
	return err
}
