package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/terrace/terrace/internal/demo"
	"github.com/terrace/terrace/internal/server"
)

func init() {
	register("demo", "Play a pull request from plan to prod on this machine. Needs no account.", &demoCmd{})
}

type demoCmd struct{}

func (*demoCmd) Help() string {
	return `It runs the real server and workers against a stand-in GitHub, all on loopback, and leaves nothing behind. It needs git, and downloads Terraform if neither it nor OpenTofu is on PATH.

Example:

	terrace demo`
}

func (c *demoCmd) Run(ctx context.Context) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	world, err := demo.Start(ctx, server.Process{Log: log, Environ: os.Environ()})
	if err != nil {
		return err
	}
	defer world.Close()
	return demo.Story{World: world, Out: os.Stdout, Colour: useColour()}.Play(ctx)
}
