package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/listing"
)

func init() { register("affected", "List the units that some changes touch, and why.", &affectedCmd{}) }

type affectedCmd struct {
	repositoryFlag
	JSON  bool     `help:"Print the units as JSON."`
	Base  string   `help:"Compare the working tree with the commit where it left this branch. The default, if no file is given, is the default branch." placeholder:"REF"`
	Files []string `arg:"" optional:"" name:"file" help:"Changed files or directories, from the repository's root."`
}

func (*affectedCmd) Help() string {
	return `Examples:

  terrace affected modules/service/main.tf
  terrace affected --base origin/main --json

Only a comparison with a base sees layers that were removed.`
}

func (c *affectedCmd) Run(ctx context.Context) error {
	changes, warnings, err := c.changes(ctx)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	if c.JSON {
		return printJSON(listing.ChangesJSON(changes))
	}
	_, err = fmt.Print(listing.Changes(changes))
	return err
}

func (c *affectedCmd) changes(ctx context.Context) (changes []planner.Change, warnings []string, err error) {
	if len(c.Files) == 0 {
		comparison, err := local.Compare(ctx, c.Dir, c.Base)
		if err != nil {
			return nil, nil, usageError{err}
		}
		for _, change := range comparison.Changes {
			changes = append(changes, change.Change)
		}
		return changes, comparison.Warnings, nil
	}
	if c.Base != "" {
		return nil, nil, usagef("give --base or files, not both")
	}
	for i, file := range c.Files {
		if relative, err := filepath.Rel(c.Dir, file); filepath.IsAbs(file) && err == nil {
			file = relative
		}
		if !filepath.IsLocal(file) {
			return nil, nil,
				usagef("%q is not inside %s; name files from the repository's root, and give the root with -C", c.Files[i], c.Dir)
		}
		c.Files[i] = filepath.ToSlash(file)
	}
	repo, err := c.discover()
	if err != nil {
		return nil, nil, err
	}
	return repo.Affected(c.Files), repo.Warnings, nil
}
