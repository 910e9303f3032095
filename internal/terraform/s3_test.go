package terraform_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/terraform"
	"github.com/terrace/terrace/internal/testenv"
)

// startS3 runs a real server with the bucket "states", and returns the backend's settings and credentials.
func startS3(t *testing.T) (settings string, credentials []string) {
	dir, address := t.TempDir(), testenv.FreeAddress(t)
	must(t, os.Mkdir(filepath.Join(dir, "states"), 0o755))
	server := exec.CommandContext(t.Context(), testenv.Tool(t, "minio"), "server", "--quiet", "--address", address, dir)
	server.Env = []string{"HOME=" + t.TempDir(), "MINIO_ROOT_USER=terrace", "MINIO_ROOT_PASSWORD=terrace-test", "MINIO_BROWSER=off", "MINIO_UPDATE=off"}
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	testenv.Eventually(t, "the S3 server", func() bool {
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

func TestWorkspacesAndLocksOnS3(t *testing.T) {
	settings, credentials := startS3(t)
	forBothTools(t, func(t *testing.T, f *fixture) {
		f = f.otherWorker(withVariables(credentials...), func(o *terraform.Options) { o.LockTimeout = 100 * time.Millisecond })
		unit := func(key, workspace, code string) terraform.Job {
			job := f.job(code, files{"app/backend.tf": "terraform {\n backend \"s3\" {}\n}", "app/prod.tfbackend": settings})
			job.Unit.Workspace, job.Unit.BackendConfig = workspace, map[string]string{"key": f.tool + "/" + key}
			return job
		}
		version := func(job terraform.Job) string {
			version, err := f.StateVersion(t.Context(), job)
			must(t, err)
			return version
		}
		dev := unit("app", "dev", oneResource)
		applied := f.otherWorker().apply(dev, f.plan(dev))
		if applied.Version != version(dev) || version(unit("app", "default", oneResource)) != "" {
			t.Error("the plan was applied to another workspace")
		}

		prod := unit("app", "prod", oneResource)
		first := f.plan(prod)
		if first.Summary.Counts.Create != 1 || f.apply(prod, first).Version == applied.Version || version(dev) != applied.Version {
			t.Error("a second workspace shares the state of the first")
		}
		contains(t, logOf(prod), "Creating workspace prod")

		// This apply holds its lock until it is cancelled.
		slow := unit("slow", "", `resource "terraform_data" "a" {
			provisioner "local-exec" { command = "touch started; sleep 300" }
		}`)
		planned := f.plan(slow)
		lacks(t, logOf(slow), "Initialising")
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan struct{})
		go func() { defer close(ended); _, _ = f.Apply(ctx, slow, planned.Bundle, granted) }()
		defer func() { cancel(); <-ended }()
		testenv.Eventually(t, "the first apply", func() bool {
			_, err := os.Stat(filepath.Join(f.options.DataDir, "jobs", slow.ID, "repo/app/started"))
			return err == nil
		})
		second := unit("slow", "", oneResource)
		_, err := f.Apply(t.Context(), second, f.plan(second).Bundle, granted)
		var lock *terraform.LockError
		if !errors.As(err, &lock) || lock.Who == "" || lock.Created.IsZero() {
			t.Fatalf("got %#v in %v", lock, err)
		}
		mustFail(t, f.ForceUnlock(t.Context(), second, "another-id"), "does not match")
		must(t, f.ForceUnlock(t.Context(), second, lock.ID))
	})
}
