package runner_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestPlanCodeReachesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	host := testenv.Files(
		t,
		files{
			"app.pem":     "key",
			"prod.json":   "prod",
			"dev.json":    "dev",
			"apply.json":  "apply",
			"ca.pem":      "ca",
			"public":      "public",
			"cache/.keep": "",
		},
	)
	operator := withOperator(t, fmt.Sprintf(`
readable: [%[1]s]
rules:
  - environments: [prod]
    files: {PROD_FILE: %[1]s/prod.json}
    writable: [%[1]s/cache]
    apply: {files: {APPLY_FILE: %[1]s/apply.json}}
  - environments: [dev]
    files: {DEV_FILE: %[1]s/dev.json}
    secrets: {TF_VAR_password: {env: TF_VAR_dev_password}}
`, host))
	f := setUp(
		t,
		operator,
		withVariables(
			"TERRACE_STORE_KEY=k",
			"REDIS_PASSWORD=p",
			"TF_VAR_dev_password=d",
			"AWS_REGION=eu",
			"SSL_CERT_FILE="+host+"/ca.pem",
		),
		func(o *runner.Options) {
			o.Contain, o.Hidden, o.DataDir = true, []string{host + "/app.pem"}, host+"/data"
		},
	)
	testenv.WriteFiles(t, host, files{"data/work/bb/saved.tfplan": "other", "data/sources/cached": "module"})
	job := f.job(reporting, files{"app/probe.sh": fmt.Sprintf(`
		for file in public prod.json ca.pem app.pem dev.json apply.json data/work/bb/saved.tfplan data/sources/cached; do
			cat %[1]s/$file >/dev/null 2>&1 && echo "read:$file"
		done
		for file in environ mem cmdline; do
			(: </proc/%[2]d/$file) 2>/dev/null && echo "read:$file"
		done
		for file in ./own "$HOME/own" "$TMPDIR/own" %[1]s/cache/own %[1]s/data/sources/new %[1]s/public \
			"$(cat ../.git/objects/info/alternates)/new" ../../../saved.tfplan ../../../gitconfig; do
			(: >>"$file") 2>/dev/null && echo "wrote:${file##*/}"
		done
		env | cut -d= -f1 | sed 's/^/has:/'`, host, os.Getpid())})
	text := f.planError(
		job,
		"read:public",
		"read:prod.json",
		"read:ca.pem",
		"wrote:own",
		"has:AWS_REGION",
		"has:PROD_FILE",
	).Error()
	if strings.Count(text, "read:") != 3 || strings.Count(text, "wrote:") != 4 {
		t.Errorf("plan code reached too much:\n%s", text)
	}
	lacks(t, text, "has:TERRACE", "has:REDIS", "has:TF_VAR", "has:DEV_FILE", "has:APPLY_FILE")
}

func TestLinksLeftByPlanCodeAreNotFollowed(t *testing.T) {
	t.Parallel()
	key := testenv.Files(t, files{"app.pem": "the-private-key"}) + "/app.pem"
	f := setUp(t)
	job := f.job(
		oneResource + fmt.Sprintf(`data "external" "link" { program = ["sh", "-c", "ln -s %s made; mkfifo pipe; echo {}"] }
		resource "terraform_data" "b" {
			provisioner "local-exec" { command = "test -L made && ln -s %[1]s errored.tfstate && cat made" }
		}`, key),
	)
	applied, err := f.Apply(t.Context(), job, f.plan(job).Bundle, granted)
	mustFail(t, err, "Permission denied", "readable or writable")
	lacks(t, err.Error()+string(applied.ErroredState), "the-private-key")
}

func TestCancellingAnApplySavesStateAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(oneResource + `resource "terraform_data" "b" {
			depends_on = [terraform_data.a]
			provisioner "local-exec" { command = "setsid sleep 300 >/dev/null 2>&1 & echo $! >new; mv new pid; sleep 300" }
		}`)
	planned := f.plan(job)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var applied runner.Applied
	result := make(chan error)
	go func() {
		var err error
		applied, err = f.Apply(ctx, job, planned.Bundle, granted)
		result <- err
	}()
	var pid []byte
	testenv.Eventually(t, "the provisioner", func() bool {
		for _, name := range f.inClone("app/pid") {
			pid, _ = os.ReadFile(name)
		}
		return len(pid) > 0
	})
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) ||
		fmt.Sprint(applied.Done, applied.Failed) != "[terraform_data.a] [terraform_data.b]" {
		t.Errorf("applied %+v, %v", applied, err)
	}
	if f.states.LockID("app") != "" || !strings.Contains(string(f.states.State("app")), `"one"`) {
		t.Errorf("lock %q, state %s", f.states.LockID("app"), f.states.State("app"))
	}
	testenv.Eventually(t, "the daemon's end", func() bool {
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		return len(command) == 0
	})
}
