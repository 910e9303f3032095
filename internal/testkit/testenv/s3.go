package testenv

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartS3 runs a real server with the bucket "states", and returns the backend's settings and credentials.
func StartS3(t testing.TB) (settings string, credentials []string) {
	dir, address := t.TempDir(), FreeAddress(t)
	server := exec.CommandContext(t.Context(), Tool(t, "minio"), "server", "--quiet", "--address", address, dir)
	server.Env = []string{
		"HOME=" + t.TempDir(), "MINIO_ROOT_USER=terrace", "MINIO_ROOT_PASSWORD=terrace-test", "MINIO_BROWSER=off",
		"MINIO_UPDATE=off",
	}
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "states"), 0o755), server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	Eventually(t, "the S3 server", func() bool {
		response, err := http.Get("http://" + address + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return fmt.Sprintf(`bucket = "states"
		region = "us-east-1"
		endpoints = { s3 = "http://%s", sts = "http://%[1]s", iam = "http://%[1]s" }
		use_path_style = true
		use_lockfile = true
		skip_credentials_validation = true
		skip_requesting_account_id = true
		skip_metadata_api_check = true
		skip_s3_checksum = true`, address), []string{"AWS_ACCESS_KEY_ID=terrace", "AWS_SECRET_ACCESS_KEY=terrace-test"}
}
