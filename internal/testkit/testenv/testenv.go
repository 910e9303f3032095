// Package testenv gives tests the real programs they run against, cut off from the network.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// Tool returns the path of a program that the tests need.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is not on PATH; run the tests with `make test`, which installs it", name)
	}
	return path
}

// ProviderMirror returns the filesystem mirror that holds the test providers.
func ProviderMirror(t testing.TB) string {
	t.Helper()
	mirror := os.Getenv("TEST_PROVIDER_MIRROR")
	if mirror == "" {
		t.Fatal("TEST_PROVIDER_MIRROR is not set; run the tests with `make test`, which sets it")
	}
	return mirror
}

// CLIConfig returns the path of a configuration that takes providers only from these filesystem mirrors.
func CLIConfig(t testing.TB, mirrors ...string) string {
	t.Helper()
	text := "disable_checkpoint = true\nprovider_installation {\n"
	for _, mirror := range mirrors {
		text += fmt.Sprintf("  filesystem_mirror {\n    path = %q\n  }\n", mirror)
	}
	return filepath.Join(Files(t, map[string]string{"terraformrc": text + "}\n"}), "terraformrc")
}

// Environ returns an environment in which Terraform and OpenTofu find providers only in the mirror.
func Environ(t testing.TB) []string {
	t.Helper()
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TF_CLI_CONFIG_FILE=" + CLIConfig(t, ProviderMirror(t)),
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Ports come in turn from below the range that systems give to connections and to ":0", where any process could
// take one before its server starts, or while that is down.
const firstPort, ports = 10_000, 20_000

var (
	portOffset = rand.Int64N(ports)
	portsTried atomic.Int64
)

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for tries := 1; ; tries++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%ports)
		listener, err := net.Listen("tcp", address)
		if err == nil {
			Must(t, listener.Close())
			return address
		}
		if tries == 100 {
			t.Fatal(err)
		}
	}
}

// Eventually waits until a condition holds. The deadline only keeps a broken test from hanging.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
