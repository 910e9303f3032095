package runner_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/runner/pack"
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
	onlyGit := withVariables("PATH=" + testenv.Files(t, files{"git": "-> " + testenv.Tool(t, "git")}))
	sameDir := func(o *runner.Options) { o.DataDir = f.options.DataDir }
	f.otherWorker(onlyGit, sameDir).wantStale(job, planned.Bundle, "lacks the tool")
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
		if !errors.As(err, &lock) || lock.ID != "lock-1" ||
			lock.Who != "" && (lock.Who != "ann@laptop" || lock.Created.IsZero()) {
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
		if fmt.Sprint(applied.Done, applied.Failed) != "[terraform_data.a] [terraform_data.b]" || applied.Version == "" ||
			applied.ErroredState != nil {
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
	const state = "files/infra/app/errored.tfstate"
	testenv.WriteFiles(
		t,
		f.options.DataDir+"/work",
		files{"aa/applying": state, "aa/" + state: "state", "bb/" + state: ""},
	)
	must(t, f.Clean(time.Hour))
	left, _ := filepath.Glob(f.options.DataDir + "/work/*")
	if kept, _ := filepath.Glob(f.options.DataDir + "/errored/*"); len(left) != 0 || len(kept) != 1 {
		t.Errorf("%v remain, and %v are kept", left, kept)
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

func TestAPlanSavedInFormat1IsApplied(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	source := f.host.publish("acme/m", files{"main.tf": ""}) + "?ref=v1.0.0"
	job := f.job(call("m", source)+`resource "terraform_data" "a" {
		provisioner "local-exec" { command = "test -s built -a ! -e removed -a -e .terraform/modules/m/kept" }
	}`, files{"app/removed": "x"})
	current, err := pack.Decode(f.plan(job).Bundle)
	must(t, err)
	var made struct{ Tool json.RawMessage }
	must(t, json.Unmarshal(current[0].Data, &made))
	label := fmt.Sprintf(
		`{"Format": 1, "Platform": "%s/%s", "Tool": %s, "Workspace": "", "Dir": "", "Work": "app", "Far": 0,
		"Mode": "", "LockFile": null, "Deleted": ["app/removed"], "Secrets": null, "Redirect": ""}`,
		runtime.GOOS,
		runtime.GOARCH,
		made.Tool,
	)
	manifest := fmt.Sprintf(`{"Modules": [{"Key": "", "Source": "", "Dir": "."},
		{"Key": "m", "Source": %q, "Dir": ".terraform/modules/m"}]}`, source)
	old, err := pack.Encode([]pack.Entry{
		{Name: "label", Data: []byte(label)}, current[1],
		{Name: "app/.terraform/modules/m/kept", Mode: 0o644},
		{Name: "app/.terraform/modules/m/main.tf", Mode: 0o644},
		{Name: "app/.terraform/modules/modules.json", Mode: 0o644, Data: []byte(manifest)},
		{Name: "app/built", Mode: 0o644, Data: []byte("x")},
	})
	must(t, err)
	if applied := f.apply(job, runner.Planned{Bundle: old}); len(applied.Done) != 1 {
		t.Errorf("applied %+v", applied)
	}
}

func TestAPlanGivesWayToAnApplyOfItsState(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(oneResource)
	planned := f.plan(job)
	// It hangs until the apply is done, so it can only end if it is started again.
	other := f.job(oneResource + fmt.Sprintf(`data "external" "wait" {
		program = ["sh", "-c", "touch started; git ls-remote %s applied | grep -q . || exec sleep 300; echo {}"]
	}`, f.host.cloneURL("acme/signal")))
	f.host.commit("acme/signal", nil)
	replanned := make(chan error)
	go func() {
		_, err := f.Plan(t.Context(), other)
		replanned <- err
	}()
	testenv.Eventually(
		t,
		"the plan",
		func() bool { return len(f.inClone("app/started")) > 0 && f.host.requests.Load() > 0 },
	)
	waits := 0
	job.Waiting = func() func() { return func() { waits++ } }
	_, err := f.Apply(t.Context(), job, planned.Bundle, func(context.Context) error {
		f.host.git("acme/signal", "tag", "applied")
		return nil
	})
	must(t, errors.Join(err, <-replanned))
	if waits != 1 {
		t.Errorf("the apply waited %d times", waits)
	}
}
