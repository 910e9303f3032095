package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/cli/atlantis"
)

func init() { register("import", "Write a terrace.yaml from an Atlantis configuration.", &importCmd{}) }

type importCmd struct {
	configTarget
	From      string `arg:"" enum:"atlantis" help:"The tool to import from: atlantis."`
	File      string `help:"The repository's Atlantis file. The default is atlantis.yaml at its root." type:"existingfile" placeholder:"FILE"`
	ReposYAML string `name:"repos-yaml" help:"The Atlantis server's repos.yaml." type:"existingfile" placeholder:"FILE"`
	Repo      string `help:"This repository as repos.yaml names it, such as github.com/acme/infra." placeholder:"ID"`
}

func (*importCmd) Help() string {
	return `Writes only what discovery does not find by itself.
What cannot be carried over is listed on standard error and at the top of the file.

Examples:

  terrace import atlantis
  terrace import atlantis --repos-yaml ../atlantis/repos.yaml --repo github.com/acme/infra --print`
}

func (c *importCmd) Run(context.Context) error {
	if c.File == "" {
		if found, _ := fs.Glob(os.DirFS(c.Dir), "atlantis.y*ml"); len(found) > 0 {
			c.File = filepath.Join(c.Dir, found[0])
		} else if c.ReposYAML == "" {
			return usagef("there is no atlantis.yaml in %s; name it with --file, or give the server's with --repos-yaml", c.Dir)
		}
	}
	in := atlantis.Input{Tree: os.DirFS(c.Dir), RepoID: c.Repo}
	for name, into := range map[*string]*atlantis.File{&c.File: &in.Repo, &c.ReposYAML: &in.Server} {
		if *name == "" {
			continue
		}
		data, err := os.ReadFile(*name)
		if err != nil {
			return err
		}
		*into = atlantis.File{Name: filepath.Base(*name), Data: data}
	}
	result, err := atlantis.Import(in)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		fmt.Fprintln(os.Stderr, "note:", note)
	}
	return c.write(result.YAML)
}
