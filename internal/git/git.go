// Package git reads repositories through the git binary: a Mirror of a remote for servers and workers, and a Local
// working tree for the command line. Nothing that a repository or its user configures is run.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A setting is one line of git's configuration.
type setting struct{ key, value string }

// inert turns off whatever would run other programs, or show other objects than those named.
var inert = []setting{
	{"core.hooksPath", os.DevNull},
	{"core.fsmonitor", "false"},
	{"core.useReplaceRefs", "false"},
	{"credential.helper", ""},
	{"protocol.allow", "never"},
	{"maintenance.auto", "false"},
	{"gc.auto", "0"},
}

// A runner runs git in one repository.
type runner struct {
	dir      string
	environ  []string
	settings []setting
}

func (r runner) with(settings ...setting) runner {
	r.settings = slices.Concat(r.settings, settings)
	return r
}

// command passes settings in the environment, where other users cannot see a token.
func (r runner) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = r.dir, time.Second
	settings := slices.Concat(inert, r.settings)
	cmd.Env = slices.Concat(r.environ, []string{
		"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)),
	})
	for i, s := range settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key))
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return cmd
}

// run returns git's output, also when it fails.
func (r runner) run(ctx context.Context, args ...string) (string, error) {
	return output(ctx, r.command(ctx, args...))
}

func output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if err == nil {
		return stdout.String(), nil
	}
	if ctx.Err() != nil {
		return "", fmt.Errorf("git %s: %w", cmd.Args[1], context.Cause(ctx))
	}
	return stdout.String(), &failure{cmd.Args[1], fmt.Sprintf("%.2000s", bytes.TrimSpace(stderr.Bytes())), err}
}

// A failure is a git command that did not succeed.
type failure struct {
	command, said string
	cause         error
}

func (f *failure) Unwrap() error { return f.cause }

func (f *failure) Error() string {
	if f.said == "" {
		return fmt.Sprintf("git %s: %v", f.command, f.cause)
	}
	return fmt.Sprintf("git %s: %s", f.command, f.said)
}

// saidNo reports exit code 1, by which several commands answer "no" or "none".
func saidNo(err error) bool {
	var exit *exec.ExitError
	return errors.As(err, &exit) && exit.ExitCode() == 1
}

// records splits the output of a command run with -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// Version returns the version of git on PATH, or says why that will not do.
var Version = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("git", "version").Output()
	if err != nil {
		return "", fmt.Errorf("cannot run git (%w); install git 2.38 or later, and put it on PATH", err)
	}
	return checkVersion(string(out))
})

// checkVersion asks for the release in which merge-tree learned to write a tree.
func checkVersion(out string) (string, error) {
	version := strings.TrimPrefix(strings.TrimSpace(out), "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 2 || (major == 2 && minor < 38) {
		return "", fmt.Errorf("git on PATH is version %q; install git 2.38 or later", version)
	}
	return version, nil
}

var objectID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// checkIDs keeps anything but an object's id out of arguments and paths.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !objectID.MatchString(id) {
			return fmt.Errorf("%.80q is not a full git object id", id)
		}
	}
	return nil
}
