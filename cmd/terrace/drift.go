package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

func init() {
	register("drift", "Have the workers plan a repository's default branch, and update its drift issue.", &driftCmd{})
}

type driftCmd struct {
	Repository string         `arg:"" help:"OWNER/NAME"`
	Servers    runningServers `embed:""`
}

func (*driftCmd) Help() string {
	return `It takes the settings of a running "terrace serve", waits for the plans, and exits with 1 if anything differs.

Example:

	terrace drift acme/infra`
}

func (c *driftCmd) Run(ctx context.Context) error {
	admin, err := c.Servers.join(ctx)
	if err != nil {
		return err
	}
	defer admin.Close()
	repo, err := admin.Repository(ctx, c.Repository)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Planning the default branch of %s, behind any pull request's work…\n", repo)
	drift, err := admin.CheckDrift(ctx, repo)
	if err != nil {
		return err
	}
	fmt.Print(drift.Report)
	switch {
	case drift.Problem != "":
		return errors.New(drift.Problem)
	case drift.Drifted:
		return errors.New("the infrastructure differs from the default branch")
	}
	return nil
}
