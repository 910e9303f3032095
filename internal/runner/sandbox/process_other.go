//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
)

func self() string {
	path, _ := os.Executable() // starting an empty path reports the failure
	return path
}

func tieToParent(*exec.Cmd) {}

// Kill does nothing here: only Linux lets a group's processes be found.
func Kill(string) {}
