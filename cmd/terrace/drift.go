package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/server"
)

func init() {
	register("drift", "Have the workers plan a repository's default branch, and update its drift issue.", &driftCmd{})
}

type driftCmd struct {
	Repository string         `arg:"" help:"OWNER/NAME"`
	App        server.App     `embed:""`
	Storage    server.Storage `embed:""`
	Flags      operatorFlags  `embed:""`
}

func (*driftCmd) Help() string {
	return `It takes the settings of a running "terrace serve", waits for the plans, and exits with 1 if anything differs.

Example:

	terrace drift acme/infra`
}

func (c *driftCmd) Run(ctx context.Context) error {
	app, backend, err := joinServers(ctx, c.App, c.Storage, c.Flags)
	if err != nil {
		return err
	}
	defer backend.Close()
	repo, err := findRepository(ctx, app, c.Repository)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Planning the default branch of %s, behind any pull request's work…\n", repo)
	drift, err := backend.Reviewer(app, c.Flags.process().Log).CheckDrift(ctx, repo)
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

// joinServers connects an operator's command to the App and the Redis of the running servers.
func joinServers(ctx context.Context, settings server.App, storage server.Storage, flags operatorFlags) (*github.App, *server.Backend, error) {
	app, err := settings.Open()
	if err != nil {
		return nil, nil, err
	}
	backend, err := storage.Join(ctx, 0, flags.process().Log)
	return app, backend, err
}

func findRepository(ctx context.Context, app *github.App, name string) (github.RepoID, error) {
	repos, err := app.Repositories(ctx)
	if i := slices.IndexFunc(repos, func(repo github.RepoID) bool { return strings.EqualFold(repo.String(), name) }); i >= 0 {
		return repos[i], nil
	}
	if err == nil {
		err = usagef("the App is not installed on %q. Give the repository as OWNER/NAME, or install the App there", name)
	}
	return github.RepoID{}, err
}
