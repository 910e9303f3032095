package runner_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/testkit/stateserver"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func (f *fixture) wantStale(job runner.Job, bundle []byte, why string) {
	f.t.Helper()
	writes := f.states.Count(stateserver.Write, "")
	_, err := f.Apply(f.t.Context(), job, bundle, granted)
	mustFail(f.t, err, why)
	if !errors.Is(err, runner.ErrStale) || f.states.Count(stateserver.Write, "") != writes {
		f.t.Errorf("want ErrStale and no write, got %v", err)
	}
}

func TestStalePlansChangeNothing(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		job := f.job(oneResource)
		planned := f.plan(job)
		f.wantStale(job, planned.Bundle[:20], "damaged")
		elsewhere := job
		elsewhere.Unit.Workspace = "dev"
		f.wantStale(elsewhere, planned.Bundle, "another workspace")
		f.apply(job, planned)
		f.wantStale(job, planned.Bundle, "Terraform says")
	})
}

func TestAPlanNeedsItsToolAndMayNeedItsPath(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(o *runner.Options) { o.Operator.Downloads.Terraform.URL = stateserver.New(t).URL })
	job := f.job(`output "path" { value = md5(abspath(path.root)) }`)
	planned := f.plan(job)
	f.otherWorker().wantStale(job, planned.Bundle, "same data directory")
	f.otherWorker(withVariables("PATH="+t.TempDir()), func(o *runner.Options) { o.DataDir = f.options.DataDir }).wantStale(job, planned.Bundle, "lacks the tool")
	f.apply(job, planned)
}

func TestNothingIsAppliedWithoutAGrant(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job, refused, asked := f.job(oneResource), errors.New("refused"), 0
	_, err := f.Apply(t.Context(), job, f.plan(job).Bundle, func(context.Context) error { asked++; return refused })
	if !errors.Is(err, refused) || asked != 1 || f.states.Count(stateserver.Lock, "") != 0 {
		t.Errorf("asked %d times, %v, requests %v", asked, err, f.states.Requests())
	}
}

func TestAHeldLockIsReportedAndCanBeFreed(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		f = f.otherWorker(func(o *runner.Options) { o.LockTimeout = 100 * time.Millisecond })
		f.states.Hold("app", "lock-1", "ann@laptop")
		job := f.job(oneResource)
		planned := f.plan(job)
		_, err := f.Apply(t.Context(), job, planned.Bundle, granted)
		var lock *runner.LockError
		if !errors.As(err, &lock) || lock.ID != "lock-1" || lock.Who != "" && (lock.Who != "ann@laptop" || lock.Created.IsZero()) {
			t.Fatalf("got %#v in %v", lock, err)
		}
		must(t, f.ForceUnlock(t.Context(), job, lock.ID))
		f.apply(job, planned)
	})
}

func TestAFailedApplySaysHowFarItCame(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		job := f.job(oneResource+`resource "terraform_data" "b" {
				depends_on = [terraform_data.a]
				provisioner "local-exec" { command = "cat word; exit 3" }
			}
			resource "terraform_data" "c" {
				depends_on = [terraform_data.b]
				input      = sensitive(file("word"))
			}`, files{"app/word": "hunter2-hunter2", "app/errored.tfstate": "committed"})
		applied, err := f.Apply(t.Context(), job, f.plan(job).Bundle, granted)
		mustFail(t, err, "terraform_data.b", "exit status 3")
		lacks(t, err.Error()+logOf(job), "hunter2")
		if fmt.Sprint(applied.Done, applied.Failed) != "[terraform_data.a] [terraform_data.b]" || applied.Version == "" || applied.ErroredState != nil {
			t.Errorf("applied %+v", applied)
		}
	})
}

func TestStateThatCannotBeSavedIsKept(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		job := f.job(oneResource)
		planned := f.plan(job)
		f.states.Fail(stateserver.Write, "app", http.StatusForbidden)
		applied, err := f.Apply(t.Context(), job, planned.Bundle, granted)
		mustFail(t, err, "errored.tfstate")
		contains(t, string(applied.ErroredState), `"terraform_data"`)
		must(t, f.Clean(0))
		kept, _ := filepath.Glob(filepath.Join(f.options.DataDir, "errored", "*"))
		if len(kept) != 1 {
			t.Fatalf("kept %v", kept)
		}
		if state, err := os.ReadFile(kept[0]); !bytes.Equal(state, applied.ErroredState) {
			t.Errorf("the copy differs: %v", err)
		}
	})
}

func TestCleaningAfterACrashKeepsState(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	testenv.WriteFiles(t, f.options.DataDir, files{"jobs/aa/applying": "app", "jobs/aa/repo/app/errored.tfstate": "state", "jobs/bb/repo/app/main.tf": ""})
	must(t, f.Clean(time.Hour))
	if left, _ := filepath.Glob(f.options.DataDir + "/jobs/*"); len(left) != 2 {
		t.Errorf("young directories were removed: %v remain", left)
	}
	must(t, f.Clean(0))
	if left, _ := filepath.Glob(f.options.DataDir + "/*/[ab][ab]*"); len(left) != 1 || filepath.Base(filepath.Dir(left[0])) != "errored" {
		t.Errorf("%v remain", left)
	}
}

func TestATimeLimitStopsAPlan(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(o *runner.Options) { o.PlanTimeout = 300 * time.Millisecond })
	blocked := f.states.Block(stateserver.Read, "app")
	time.AfterFunc(time.Second, blocked.End)
	if err := f.planError(f.job(oneResource), "time limit of 300ms"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
