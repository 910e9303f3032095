// Package testenv gives tests the real programs they run against, cut off from the network.
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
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

// Environ returns an environment in which Terraform and OpenTofu find providers only in the mirror.
func Environ(t testing.TB) []string {
	t.Helper()
	config := filepath.Join(t.TempDir(), "terraformrc")
	text := fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", ProviderMirror(t))
	if err := os.WriteFile(config, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TF_CLI_CONFIG_FILE=" + config,
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
	}
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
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
