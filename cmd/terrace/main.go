// Command terrace plans and applies Terraform and OpenTofu layers from pull requests.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/terrace/terrace/internal/server"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const description = `Plans what a pull request affects, says what matters in one comment,
and applies what was approved, environment by environment.

New here? "terrace demo" plays the whole story on this machine.

Exit codes: 0 success; 1 the work failed (a plan, a check, unreadable input); 2 wrong usage or settings.`

// A command is a subcommand's flags and what it does with them.
type command interface {
	Run(ctx context.Context) error
}

var commands []kong.Option

func register(name, help string, cmd command) {
	commands = append(commands, kong.DynamicCommand(name, help, "", cmd))
}

// usageError is a mistake in flags or settings, as opposed to work that failed.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	os.Exit(run(os.Args[1:]))
}

func newParser() *kong.Kong {
	return kong.Must(&struct{}{}, append([]kong.Option{
		kong.Name("terrace"),
		settingDefaults(),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 110}),
	}, commands...)...)
}

// parse parses the arguments, and parses them again if they name a file of settings that had to be loaded first.
func parse(args []string) (*kong.Context, error) {
	parsed, err := newParser().Parse(args)
	if err != nil {
		return nil, err
	}
	if loaded, err := loadEnvFile(parsed); !loaded {
		return parsed, err
	}
	return newParser().Parse(args)
}

func run(args []string) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "terrace: %v\nRun \"terrace --help\" for usage.\n", err)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "terrace:", err)
		if errors.As(err, &usageError{}) || errors.As(err, &server.SettingError{}) {
			return exitUsage
		}
		return exitFailure
	}
	return 0
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func useColour() bool { return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" }
