package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/git"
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
	changes, err := c.changes(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(listing.ChangesJSON(changes))
	}
	_, err = fmt.Print(listing.Changes(changes))
	return err
}

func (c *affectedCmd) changes(ctx context.Context) ([]planner.Change, error) {
	if len(c.Files) == 0 {
		return c.sinceBase(ctx)
	}
	if c.Base != "" {
		return nil, usagef("give --base or files, not both")
	}
	for i, file := range c.Files {
		if relative, err := filepath.Rel(c.Dir, file); filepath.IsAbs(file) && err == nil {
			file = relative
		}
		if !filepath.IsLocal(file) {
			return nil, usagef("%q is not inside %s; name files from the repository's root, and give the root with -C", c.Files[i], c.Dir)
		}
		c.Files[i] = filepath.ToSlash(file)
	}
	repo, err := c.discover()
	if err != nil {
		return nil, err
	}
	printDiscoveryWarnings(repo)
	return repo.Affected(c.Files), nil
}

func (c *affectedCmd) sinceBase(ctx context.Context) ([]planner.Change, error) {
	local, err := git.Open(c.Dir)
	if err == nil && c.Base == "" {
		c.Base, err = local.DefaultBase(ctx)
	}
	if err != nil {
		return nil, usageError{err}
	}
	baseTree, err := local.BaseTree(ctx, c.Base)
	if err != nil {
		return nil, usageError{err}
	}
	defer baseTree.Close()
	headTree, err := local.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer headTree.Close()
	cache := planner.NewCache()
	base, err := discoverTree(baseTree, cache)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", c.Base, err)
	}
	head, err := discoverTree(headTree, cache)
	if err != nil {
		return nil, err
	}
	printDiscoveryWarnings(head)
	return planner.Compare(base, head), nil
}

func printDiscoveryWarnings(repo *planner.Repo) {
	for _, warning := range repo.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
}
