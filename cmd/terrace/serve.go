package main

import (
	"context"

	"github.com/terrace/terrace/internal/server"
)

func init() {
	register("serve", "Take GitHub's webhooks, serve the pages, and run workers.", &serveCmd{})
}

type serveCmd struct {
	Settings server.Settings `embed:""`
	Flags    operatorFlags   `embed:""`
}

func (*serveCmd) Help() string {
	return `Examples:

	terrace serve                  # one machine, with the terrace.env that "terrace setup" wrote
	terrace serve --workers 0      # beside separate workers, with TERRACE_REDIS_URL and TERRACE_STORE_KEY set

SIGTERM lets applies under way finish first.`
}

func (c *serveCmd) Run(ctx context.Context) error {
	return server.Serve(ctx, c.Settings, c.Flags.process())
}
