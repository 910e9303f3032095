package sandbox_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/terrace/terrace/internal/runner/sandbox"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func contained() sandbox.Policy {
	return sandbox.Policy{Contain: true, Read: sandbox.SystemPaths("/usr/bin:/bin")}
}

func shell(t *testing.T, policy sandbox.Policy, script string, environ ...string) (string, error) {
	output, err := policy.Command(
		t.Context(),
		append([]string{"PATH=/usr/bin:/bin"}, environ...),
		"/bin/sh",
		"-c",
		script,
	).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func TestOnlyListedFilesAreReached(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, name := range []string{"own/a", "shared/a", "shared/keys/app.pem", "shared/keys/public", "other/a"} {
		write(t, filepath.Join(dir, name), "text")
	}
	policy := contained().Reading(sandbox.Without([]string{dir + "/shared"}, []string{dir + "/shared/keys/app.pem"})...)
	policy.Write = []string{dir + "/own"}
	for script, allowed := range map[string]bool{
		"cat own/a shared/a shared/keys/public >/dev/null": true,
		"mkdir own/d && echo >own/d/b && mv own/d/b own/c": true,
		"cat other/a":                          false,
		"ls other":                             false,
		"cat shared/keys/app.pem":              false,
		"echo >>shared/a":                      false,
		"truncate -s 0 shared/a":               false,
		"rm shared/a":                          false,
		"ln other/a own/hard":                  false,
		"ln -s ../other/a own/l && cat own/l ": false,
	} {
		if output, err := shell(t, policy, `cd "$DIR" && `+script, "DIR="+dir); (err == nil) != allowed {
			t.Errorf("%s: allowed should be %v, got %v: %s", script, allowed, err, output)
		}
	}
}

func TestTheParentProcessIsOutOfReach(t *testing.T) {
	for _, name := range []string{"environ", "mem", "maps", "cmdline"} {
		script := fmt.Sprintf(": </proc/%d/%s", os.Getpid(), name)
		if output, err := shell(t, contained(), script); err == nil {
			t.Errorf("%s worked: %s", script, output)
		}
		if output, err := shell(t, contained().Reading("/proc"), script); err == nil && name != "cmdline" {
			t.Errorf("%s worked once /proc was readable: %s", script, output)
		}
	}
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if _, err := shell(t, contained(), fmt.Sprint("kill -0 ", os.Getpid())); (err != nil) != (version >= 6) {
		t.Errorf("signalling the parent under Landlock %d: %v", version, err)
	}
	output, err := shell(t, contained().Reading("/proc"), "grep CapEff /proc/self/status")
	if err != nil || !strings.HasSuffix(output, "0000000000000000") {
		t.Errorf("capabilities remain: %s, %v", output, err)
	}
}

func TestTheEnvironmentIsExactlyTheGivenOne(t *testing.T) {
	output, err := contained().Command(t.Context(), []string{"A=1", "TF_VAR_b=x=y", "A=2"}, "/usr/bin/env").Output()
	if got := string(output); err != nil || got != "A=2\nTF_VAR_b=x=y\n" && got != "TF_VAR_b=x=y\nA=2\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestProgramsAnywhereOnPathRun(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/app/lib/greeting", "hello")
	write(t, dir+"/bin/other", "")
	program := write(t, dir+"/app/bin/greet", "#!/bin/sh\ncat "+dir+"/app/lib/greeting")
	if err := os.Symlink(program, dir+"/bin/greet"); err != nil {
		t.Fatal(err)
	}
	path := dir + "/bin:/usr/bin:/bin"
	if output, err := shell(
		t,
		sandbox.Policy{Contain: true, Read: sandbox.SystemPaths(path)},
		"greet",
		"PATH="+path,
	); output != "hello" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	output, err := contained().Command(t.Context(), nil, "/usr/bin/no-such-program").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "/usr/bin/no-such-program: no such file") {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestKillEndsDaemonsOfItsGroupOnly(t *testing.T) {
	start := func(group string) (io.Writer, *bufio.Reader) {
		policy := contained()
		policy.Group = group
		t.Cleanup(func() { sandbox.Kill(group) })
		cmd := policy.Command(
			t.Context(),
			[]string{"PATH=/usr/bin:/bin"},
			"/bin/sh",
			"-c",
			"exec 3<&0; setsid env -i cat <&3 &",
		)
		stdin, input, _ := os.Pipe()
		output, stdout, _ := os.Pipe()
		t.Cleanup(func() { input.Close(); output.Close() })
		cmd.Stdin, cmd.Stdout = stdin, stdout
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		stdin.Close()
		stdout.Close()
		return input, bufio.NewReader(output)
	}
	doomed := t.TempDir()
	_, doomedOutput := start(doomed)
	input, output := start(t.TempDir())
	sandbox.Kill(doomed)
	if _, err := doomedOutput.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("the daemon's output should have ended, got %v", err)
	}
	fmt.Fprintln(input, "alive")
	if line, err := output.ReadString('\n'); line != "alive\n" {
		t.Errorf("the other group's daemon answered %q, %v", line, err)
	}
}

func TestSemaphoresWorkAndShowNothingOfOthers(t *testing.T) {
	others, err := os.CreateTemp("/dev/shm", "others")
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(others.Name())
	defer others.Close()
	if sandbox.SharedMemoryIsFree() {
		t.Error("a file of this user's was overlooked")
	}
	policy := contained()
	policy.Semaphores = true
	const asTheCLibraryDoes = `cd /dev/shm && echo a >sem.$$ && ln sem.$$ sem.$$.b && cat sem.$$.b && rm sem.$$ sem.$$.b`
	if output, err := shell(t, policy, asTheCLibraryDoes); output != "a" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
	if output, _ := shell(t, policy, "ls /dev/shm"); strings.Contains(output, "others") {
		t.Errorf("it lists %q", output)
	}
	if _, err := shell(t, contained(), "cat "+others.Name()); err == nil {
		t.Error("it reads the machine's file")
	}
}
