package main

import (
	"context"
	"encoding/json"
	"os"
)

func init() {
	register("audit", "Print who approved and applied what in a repository, as JSON lines.", &auditCmd{})
}

type auditCmd struct {
	Repository string         `arg:"" help:"OWNER/NAME"`
	Servers    runningServers `embed:""`
}

func (*auditCmd) Help() string {
	return `It takes the settings of "terrace serve". Example:

	terrace audit acme/infra | jq 'select(.action == "grant")'`
}

func (c *auditCmd) Run(ctx context.Context) error {
	admin, err := c.Servers.join(ctx)
	if err != nil {
		return err
	}
	defer admin.Close()
	repo, err := admin.Repository(ctx, c.Repository)
	if err != nil {
		return err
	}
	entries, err := admin.Records.Audit(ctx, repo.ID, 0)
	for _, entry := range entries {
		if err := json.NewEncoder(os.Stdout).Encode(entry); err != nil {
			return err
		}
	}
	return err
}
