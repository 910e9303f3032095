// Package e2e drives the built binary through the GitHub stand-in, with real Terraform, git and Redis. A state server
// sees what was really planned and applied.
package e2e

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var terrace string // the binary

func TestMain(m *testing.M) {
	// Much of each test is waiting for another process.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "terrace-e2e")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	terrace = filepath.Join(dir, "bin", "terrace")
	if out, err := exec.Command("go", "build", "-o", terrace, "../cmd/terrace").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}
