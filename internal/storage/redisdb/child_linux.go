package redisdb

import "syscall"

// The child has its own process group, so that Ctrl-C does not stop it while work drains. It is killed outright with
// its parent, which loses nothing, so that it is gone before the next parent opens its files.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
