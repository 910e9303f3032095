package runner_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestWorkspacesAndLocksOnS3(t *testing.T) {
	settings, credentials := testenv.StartS3(t)
	forBothTools(t, func(t *testing.T, f *fixture) {
		f = f.otherWorker(withVariables(credentials...), func(o *runner.Options) { o.LockTimeout = 100 * time.Millisecond })
		unit := func(key, workspace, code string) runner.Job {
			job := f.job(code, files{"app/backend.tf": "terraform {\n backend \"s3\" {}\n}", "app/prod.tfbackend": settings})
			job.Unit.Workspace, job.Unit.BackendConfig = workspace, map[string]string{"key": f.tool + "/" + key}
			return job
		}
		version := func(job runner.Job) string {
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
		if first.Summary.Counts.Create != 1 || f.apply(prod, first).Version == applied.Version ||
			version(dev) != applied.Version {
			t.Error("a second workspace shares the state of the first")
		}
		contains(t, logOf(prod), "Creating workspace prod")
		if names, err := f.Workspaces(t.Context(), prod); err != nil || strings.Join(names, " ") != "default dev prod" {
			t.Errorf("the workspaces are %q, %v", names, err)
		}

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
			return len(f.inClone("app/started")) > 0
		})
		second := unit("slow", "", oneResource)
		other := f.otherWorker()
		_, err := other.Apply(t.Context(), second, other.plan(second).Bundle, granted)
		var lock *runner.LockError
		if !errors.As(err, &lock) || lock.Who == "" || lock.Created.IsZero() {
			t.Fatalf("got %#v in %v", lock, err)
		}
		mustFail(t, other.ForceUnlock(t.Context(), second, "another-id"), "does not match")
		must(t, other.ForceUnlock(t.Context(), second, lock.ID))
	})
}
