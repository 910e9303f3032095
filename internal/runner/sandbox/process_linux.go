package sandbox

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/terrace/terrace/internal/runner/sandbox/wrapper"
)

// self names the running binary even after an upgrade has replaced its file.
func self() string { return "/proc/self/exe" }

func tieToParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Kill ends every process started under a policy of this group, and all their descendants, daemons included.
func Kill(group string) {
	if group == "" {
		return
	}
	killed := map[int]bool{}
	for again := true; again; { // a process may fork between the listing and its end
		again = false
		for _, pid := range marked(mark(group)) {
			if !killed[pid] {
				killed[pid], again = true, true
				_ = unix.Kill(pid, unix.SIGKILL) // it may have ended by itself
			}
		}
	}
}

func marked(mark uint64) (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		var limit unix.Rlimit
		pid, err := strconv.Atoi(name)
		if err == nil && unix.Prlimit(pid, wrapper.MarkLimit, nil, &limit) == nil && limit.Max == mark {
			pids = append(pids, pid)
		}
	}
	return pids
}
