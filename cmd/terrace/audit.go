package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/terrace/terrace/internal/server"
)

func init() {
	register("audit", "Print who approved and applied what in a repository, as JSON lines.", &auditCmd{})
}

type auditCmd struct {
	Repository string         `arg:"" help:"OWNER/NAME"`
	App        server.App     `embed:""`
	Storage    server.Storage `embed:""`
	Flags      operatorFlags  `embed:""`
}

func (*auditCmd) Help() string {
	return `It takes the settings of "terrace serve". Example:

	terrace audit acme/infra | jq 'select(.action == "grant")'`
}

func (c *auditCmd) Run(ctx context.Context) error {
	app, backend, err := joinServers(ctx, c.App, c.Storage, c.Flags)
	if err != nil {
		return err
	}
	defer backend.Close()
	repo, err := findRepository(ctx, app, c.Repository)
	if err != nil {
		return err
	}
	entries, err := backend.Records(app).Audit(ctx, repo.ID, 0)
	for _, entry := range entries {
		if err := json.NewEncoder(os.Stdout).Encode(entry); err != nil {
			return err
		}
	}
	return err
}
