//go:build !linux

package relay

import (
	"net"
	"os"
	"os/exec"
)

// Jobs are not contained on these systems, so all that a user runs can reach all that the user has.
// The permissions of the job's directory keep other users from its socket.

func watchedPid() int { return os.Getpid() }

func peerHas(*net.UnixConn, string) bool { return true }

func tieToParent(*exec.Cmd) {}

func killGroup(command *exec.Cmd) {
	if command.Process != nil {
		_ = command.Process.Kill() // fails only if it has exited
	}
}
