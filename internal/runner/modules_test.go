package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/runner/pack"
)

func TestPrivateModulesAreFetchedOnceAndNoJobSeesTheToken(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		inner := f.host.publish("acme/inner", files{"main.tf": `output "path" { value = path.module }`, "big": "not saved"})
		outer := f.host.publish("acme/outer", files{
			"a/main.tf": call("b", "../b"), "b/main.tf": call("c", inner+"?ref=v1.0.0"), ".hidden": "",
		})
		code := call("one", outer+"//a?ref=v1.0.0") + call("two", "git@127.0.0.1:acme/outer//a?ref=v1.0.0")
		f.planFails(f.job(call("m", "git::"+f.host.cloneURL("acme/typo"))), "App is installed", f.host.cloneURL("acme/typo"))

		// It looks for the token, tries to push, and writes beside its module.
		job := f.job(code+`data "external" "look" { program = ["sh", "look.sh"] }`, files{"app/look.sh": `
			{ env; git config --list; grep -r . "$HOME" ../.git/config .terraform/modules/*/.git/config; } >seen
			git -C .terraform/modules/one push -q origin HEAD:refs/heads/planted 2>/dev/null && exit 1
			echo made >.terraform/modules/one/made.txt; echo {}`})
		planned := f.plan(job)
		requests := f.host.requests.Load()
		entries, err := pack.Decode(planned.Bundle)
		must(t, err)
		saved := fmt.Sprintf("%s", entries)
		contains(t, saved, "insteadof", "made.txt")
		lacks(t, saved+logOf(job), token, basicCredentials, "not saved")
		for range 3 { // the call that gets the hidden files may differ each time
			if f.plan(job).Resolved != planned.Resolved {
				t.Error("the same modules resolved to something else")
			}
		}
		f.apply(job, planned)
		contains(t, f.states.Output("app", "two"), `".terraform/modules/two.b.c"`)
		if f.host.requests.Load() != requests {
			t.Error("a module was fetched again")
		}
	})
}

func TestATagThatWasMissingIsFoundByTheNextPlan(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(call("m", f.host.publish("acme/m", files{"main.tf": ""})+"?ref=v2.0.0"))
	f.planFails(job, "v2.0.0")
	f.host.git("acme/m", "tag", "v2.0.0")
	f.plan(job)
}

func TestAnApplyRefusesAModuleThatChangedUnderItsTag(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(call("m", f.host.publish("acme/m", files{"main.tf": oneResource, "run.sh": "true"})+"?ref=v1.0.0"))
	job.Pins = &runner.MemoryPins{}
	planned := f.plan(job)
	f.host.publish("acme/m", files{"run.sh": "false"})
	f.otherWorker().wantStale(job, planned.Bundle, "changed at its source")
}

func TestFloatingModulesHoldStillForOnePullRequest(t *testing.T) {
	t.Parallel()
	for name, unit := range map[string]func(f *fixture, source string) runner.Job{
		"a module": func(f *fixture, source string) runner.Job { return f.job(call("m", source) + call("n", source)) },
		"a Terragrunt source": func(f *fixture, source string) runner.Job {
			return f.terragruntJob("app", files{"live/app/terragrunt.hcl": include + sourceBlock(source)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			release := func(text string) string {
				inner := f.host.publish("acme/inner", files{"main.tf": fmt.Sprintf(`output "v" { value = %q }`, text)})
				code := call("inner", inner+"?ref=release/v1.2.0") + fmt.Sprintf(`output "v" { value = %q }`, text)
				f.host.git("acme/inner", "branch", "-f", "release/v1.2.0")
				return f.host.publish("acme/outer", files{"main.tf": code, ".hidden": text}) + "?ref=main"
			}
			job := unit(f, release("old"))
			job.Pins = &runner.MemoryPins{}
			staging := f.plan(job)
			release("new")
			other := f.otherWorker()
			prod := other.plan(job)
			if prod.Resolved != staging.Resolved || prod.Summary.Digest != staging.Summary.Digest {
				t.Error("the same pull request got another module")
			}
			other.apply(job, prod)
			lacks(t, string(f.states.State("app")), "new")
			job.Pins, job.Scope = &runner.MemoryPins{}, "the next"
			if next := f.plan(job); next.Resolved == staging.Resolved {
				t.Error("the next pull request got the old module")
			}
		})
	}
}

func TestAForbiddenProviderIsNotFetched(t *testing.T) {
	t.Parallel()
	f := setUp(t, withOperator(t, "allow:\n  providers: [hashicorp/random]\n"))
	const refusal = `provider "hashicorp/external" is not allowed`
	f.planFails(f.job(`data "external" "a" { program = ["true"] }`), refusal)
	f.planFails(
		f.job(
			"",
			files{"app/.terraform.lock.hcl": `provider "registry.terraform.io/hashicorp/external" { version = "2.4.0" }`},
		),
		refusal,
	)
	if fetched, err := os.ReadDir(filepath.Join(f.options.DataDir, "providers")); err != nil || len(fetched) > 0 {
		t.Errorf("the store holds %v: %v", fetched, err)
	}
}

func TestAllowListsComeBeforeInit(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	stranger := f.host.publish("public/m", files{"main.tf": ""})
	private := f.host.publish("stranger/m", files{"main.tf": ""})
	nesting := f.host.publish("acme/nesting", files{"main.tf": call("m", stranger)})
	running := f.host.publish("acme/running", files{"main.tf": `data "external" "a" { program = ["true"] }`})
	host := strings.TrimPrefix(f.host.url, "http://")
	f = f.otherWorker(withOperator(t, "allow:\n  providers: [hashicorp/random]\n  modules: ['"+host+"/acme/*']"))
	for code, want := range map[string]string{
		call("m", stranger): `public/m" is not allowed`,
		call("m", nesting):  `public/m" is not allowed`,
		call("m", running):  `provider "hashicorp/external" is not allowed`,
	} {
		job := f.job(code)
		f.planFails(job, want)
		lacks(t, logOf(job), "Initialising")
	}
	f.planFails(f.job("", files{"app/terraform.d/plugins/x": ""}), "terraform.d/plugins")
	f.plan(f.job(`resource "random_pet" "a" {}`))

	// A hook's own git gets no more than a module call would.
	clone := fmt.Sprintf(`locals { a = run_cmd("git", "clone", %q) }`, strings.TrimPrefix(private, "git::"))
	f.planFails(f.terragruntJob("app", files{"live/app/terragrunt.hcl": clone}), `stranger/m" is not allowed`)
}
