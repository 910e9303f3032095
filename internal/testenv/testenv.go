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
