package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"

	"github.com/alecthomas/kong"
	"github.com/subosito/gotenv"

	"github.com/terrace/terrace/internal/server"
)

const defaultEnvFile = "terrace.env"

func settingDefaults() kong.Vars {
	home, _ := os.UserHomeDir() // without one, the data goes under the working directory
	return kong.Vars{"data_dir": filepath.Join(home, ".terrace"), "workers": strconv.Itoa(server.DefaultWorkers())}
}

// operatorFlags are shared by the commands that take the server's settings.
type operatorFlags struct {
	EnvFile  string     `env:"TERRACE_ENV_FILE" placeholder:"FILE" help:"A file of NAME=value settings; terrace.env if there is one. Flags and the environment win."`
	LogLevel slog.Level `env:"TERRACE_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
}

// runningServers holds the settings that an operator's command needs to reach the running servers' data.
type runningServers struct {
	App     server.App     `embed:""`
	Storage server.Storage `embed:""`
	Flags   operatorFlags  `embed:""`
}

func (s runningServers) join(ctx context.Context) (*server.Admin, error) {
	return server.JoinAsAdmin(ctx, s.App, s.Storage, s.Flags.process().Log)
}

// loadEnvFile adds a parsed command's env file to the environment, and says whether there was one.
func loadEnvFile(parsed *kong.Context) (bool, error) {
	for _, flag := range parsed.Flags() {
		if flag.Name != "env-file" {
			continue
		}
		name := flag.Target.String()
		if name == "" {
			if _, err := os.Stat(defaultEnvFile); errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			name = defaultEnvFile
		}
		file, err := os.Open(name)
		if err != nil {
			return false, err
		}
		defer file.Close()
		// The parser's errors quote the line, which may be a secret.
		if err := gotenv.Apply(file); err != nil {
			return false, errors.New(name + ": every line must be NAME=value, a comment or blank, with its quotes closed")
		}
		return true, nil
	}
	return false, nil
}

// process logs as text on a terminal, and as JSON anywhere else.
func (f operatorFlags) process() server.Process {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewJSONHandler(os.Stderr, options)
	if isTerminal(os.Stderr) {
		handler = slog.NewTextHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
	return server.Process{Log: slog.Default(), Environ: os.Environ(), Secrets: []string{cmp.Or(f.EnvFile, defaultEnvFile)}}
}
