package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/terrace/terrace/internal/cli/demo"
	"github.com/terrace/terrace/internal/server"
)

func init() {
	register("demo", "Play a pull request from plan to prod on this machine. Needs no account.", &demoCmd{})
}

type demoCmd struct {
	Serve bool   `help:"Stay up with a page on which you approve, push and type the commands yourself."`
	Port  uint16 `help:"That page's port on 127.0.0.1 (default: a free one)." placeholder:"N"`
}

func (*demoCmd) Help() string {
	return `It runs the real server and workers against a stand-in GitHub, all on loopback, and leaves nothing behind.
It needs git, and downloads Terraform if neither it nor OpenTofu is on PATH.

Examples:

	terrace demo
	terrace demo --serve`
}

func (c *demoCmd) Run(ctx context.Context) error {
	if c.Port != 0 && !c.Serve {
		return usagef("--port goes with --serve")
	}
	if !c.Serve {
		return c.tell(ctx, func(story demo.Story) error { return story.Play(ctx) })
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", c.Port))
	if err != nil {
		return usagef("--port: %w", err)
	}
	defer listener.Close()
	return c.tell(ctx, func(story demo.Story) error { return story.Serve(ctx, listener) })
}

func (c *demoCmd) tell(ctx context.Context, play func(demo.Story) error) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	world, err := demo.Start(ctx, server.Process{Log: log, Environ: os.Environ()}, c.Serve)
	if err != nil {
		return err
	}
	defer world.Close()
	return play(demo.Story{World: world, Out: os.Stdout, Colour: useColour()})
}
