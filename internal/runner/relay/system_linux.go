package relay

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// watchedPid is the process that Terraform is told is the provider. Terraform signals it every second and gives up
// when that fails, and old versions kill it if they cannot connect. So it cannot be ours, which a contained job may
// not signal. The kernel reads the low 32 bits of this one, zero: Terraform's own process group.
func watchedPid() int {
	ownGroup := int64(1) << 32
	return int(ownGroup)
}

// peerHas reports whether the process at the other end was started with a variable.
// Containment keeps other jobs from reading it, which cannot be said of the socket's name.
func peerHas(conn *net.UnixConn, variable string) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peer *syscall.Ucred
	if raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	}) != nil || err != nil {
		return false
	}
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", peer.Pid))
	return err == nil && slices.Contains(strings.Split(string(environ), "\x00"), variable)
}

// tieToParent makes a provider die with the worker, and keeps the terminal's interrupt for Terraform to pass on.
func tieToParent(command *exec.Cmd) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	command.SysProcAttr.Setpgid = !command.SysProcAttr.Setsid
}

func killGroup(command *exec.Cmd) {
	if command.Process != nil {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // fails only if all have exited
	}
}
