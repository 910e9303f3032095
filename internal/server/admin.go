package server

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/server/reconcile"
)

// Admin is an operator's hold on running servers. Its Reconciler leaves requests for them, and is not to be run.
type Admin struct {
	*reconcile.Reconciler
	backend *Backend
}

// JoinAsAdmin connects to the servers that have these settings. The Admin must be closed.
func JoinAsAdmin(ctx context.Context, settings App, storage Storage, log *slog.Logger) (*Admin, error) {
	app, err := settings.Open()
	if err != nil {
		return nil, err
	}
	backend, err := storage.Join(ctx, 0, log)
	if err != nil {
		return nil, err
	}
	options := reconcile.Options{App: app, Queue: backend.Queue, Records: backend.Records(app), Log: log}
	return &Admin{reconcile.New(options), backend}, nil
}

// Repository finds one of the App's by its OWNER/NAME.
func (a *Admin) Repository(ctx context.Context, name string) (github.RepoID, error) {
	repos, err := a.App.Repositories(ctx)
	hasName := func(repo github.RepoID) bool { return strings.EqualFold(repo.String(), name) }
	if i := slices.IndexFunc(repos, hasName); i >= 0 {
		return repos[i], nil
	}
	if err == nil {
		err = badSetting("the App is not installed on %q. Give the repository as OWNER/NAME, or install the App there", name)
	}
	return github.RepoID{}, err
}

// Close disconnects.
func (a *Admin) Close() error { return a.backend.Close() }
