package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner/starter"
)

func init() {
	register("init", "Write a commented terrace.yaml from what the repository shows.", &initCmd{})
}

// configTarget is shared by the commands that write a terrace.yaml.
type configTarget struct {
	repositoryFlag
	Print bool `help:"Print the file instead of writing it."`
}

func (t configTarget) write(content string) error {
	if t.Print {
		_, err := fmt.Print(content)
		return err
	}
	file, err := os.OpenFile(filepath.Join(t.Dir, config.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s already exists; use --print to see what would be written", config.File)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err == nil {
		fmt.Printf("Wrote %s. Check it with \"terrace layers\".\n", config.File)
	}
	return err
}

type initCmd struct{ configTarget }

func (*initCmd) Help() string {
	return `The file is optional. It never replaces one that is there.

Examples:

  terrace init
  terrace init --print`
}

func (c *initCmd) Run(context.Context) error {
	result, err := starter.Write(os.DirFS(c.Dir), nil)
	if err != nil {
		return err
	}
	return c.write(result.YAML)
}
