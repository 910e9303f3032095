package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

const token = "ghs_readOnlyModuleToken"

// A gitHost serves private repositories.
type gitHost struct {
	t        *testing.T
	url, dir string
	requests atomic.Int32
}

func newGitHost(t *testing.T) *gitHost {
	h := &gitHost{t: t, dir: t.TempDir()}
	backend := &cgi.Handler{Path: testenv.Tool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + h.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		if _, password, _ := r.BasicAuth(); password != token {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

// publish commits to main, and moves the tag v1.0.0 there.
func (h *gitHost) publish(repository string, tree files) (source string) {
	dir := testenv.WriteFiles(h.t, filepath.Join(h.dir, repository), tree)
	for _, arguments := range []string{"init -q -b main", "add .", "-c user.name=a -c user.email=a@example.com commit -qm change", "tag -f v1.0.0"} {
		git := exec.Command("git", strings.Fields(arguments)...)
		git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
		must(h.t, git.Run())
	}
	return "git::" + h.url + "/" + repository
}

func (h *gitHost) open(job runner.Job) runner.Job {
	job.GitHost, job.GitToken = h.url, func(context.Context) (string, error) { return token, nil }
	return job
}

func call(name, source string) string {
	return fmt.Sprintf("module %q { source = %q }\noutput %[1]q { value = module.%[1]s }\n", name, source)
}

func TestPinnedPrivateModulesAreFetchedOnce(t *testing.T) {
	forBothTools(t, func(t *testing.T, f *fixture) {
		host := newGitHost(t)
		inner := host.publish("acme/inner", files{"main.tf": `output "path" { value = path.module }`})
		outer := host.publish("acme/outer", files{"a/main.tf": call("b", "../b"), "b/main.tf": call("c", inner+"?ref=v1.0.0")})
		code := call("one", outer+"//a?ref=v1.0.0") + call("two", outer+"//a?ref=v1.0.0")
		f.planFails(f.job(code), "module one", "not found")

		// It looks for the token, and spoils its copy of the module.
		job := host.open(f.job(code+`data "external" "look" { program = ["sh", "look.sh"] }`, files{"app/look.sh": `
			if env | grep -i 'GIT_CONFIG\|ghs_' >&2 || grep -rl 'extraHeader' "$HOME" .terraform/modules >&2; then exit 1; fi
			echo spoilt >.terraform/modules/one/spoilt.txt; echo {}`}))
		planned := f.plan(job)
		requests := host.requests.Load()
		entries, err := pack.Decode(planned.Bundle)
		must(t, err)
		lacks(t, fmt.Sprintf("%s", entries)+logOf(job), token, "Authorization")
		f.plan(host.open(f.job(code + `locals { fails = fileexists(".terraform/modules/one/spoilt.txt") ? file("none") : "" }`)))
		f.otherWorker().apply(job, planned)
		contains(t, f.states.Output("app", "two"), `".terraform/modules/two.b.c"`)
		if host.requests.Load() != requests {
			t.Error("a module was fetched again")
		}
	})
}

func TestFloatingModulesHoldStillForOnePullRequest(t *testing.T) {
	t.Parallel()
	f, host := setUp(t), newGitHost(t)
	inner := host.publish("acme/inner", files{"main.tf": `output "v" { value = "old" }`})
	outer := host.publish("acme/outer", files{"main.tf": call("inner", inner+"?ref=main")})
	job := host.open(f.job(call("m", outer+"?ref=v1.0.0")))
	job.Pins = &runner.MemoryPins{}
	staging := f.plan(job)
	host.publish("acme/inner", files{"main.tf": `output "v" { value = "new" }`})
	if prod := f.otherWorker().plan(job); prod.Resolved != staging.Resolved || prod.Summary.Digest != staging.Summary.Digest {
		t.Error("the same pull request got another module")
	}
	job.Pins = &runner.MemoryPins{}
	if next := f.plan(job); next.Resolved == staging.Resolved {
		t.Error("the next pull request got the old module")
	}
}

func TestModulesThatNeedProvidersPassedOrComputeTheirSource(t *testing.T) {
	t.Parallel()
	f, host := setUp(t), newGitHost(t)
	f.tool = "tofu"
	source := host.publish("acme/m", files{"main.tf": `terraform {
			required_providers { random = { source = "hashicorp/random", configuration_aliases = [random.other] } }
		}
		resource "random_pet" "a" { provider = random.other }`})
	for _, ref := range []string{"v1.0.0", "${var.ref}"} {
		job := host.open(f.job(fmt.Sprintf(`variable "ref" {}
			provider "random" {}
			module "m" {
				source    = "%s?ref=%s"
				providers = { random.other = random }
			}`, source, ref)))
		job.Unit.Vars = map[string]string{"ref": "main"}
		planned := f.plan(job)
		if planned.Summary.Counts.Create != 1 {
			t.Errorf("%s: counts %+v", ref, planned.Summary.Counts)
		}
		if ref != "v1.0.0" {
			f.apply(job, planned)
		}
	}
}

func TestAForbiddenProviderIsNotFetched(t *testing.T) {
	t.Parallel()
	f := setUp(t, withOperator(t, "allow:\n  providers: [hashicorp/random]\n"))
	const refusal = `provider "hashicorp/external" is not allowed`
	f.planFails(f.job(`data "external" "a" { program = ["true"] }`), refusal)
	f.planFails(f.job("", files{"app/.terraform.lock.hcl": `provider "registry.terraform.io/hashicorp/external" { version = "2.4.0" }`}), refusal)
	if fetched, err := os.ReadDir(filepath.Join(f.options.DataDir, "providers")); err != nil || len(fetched) > 0 {
		t.Errorf("the store holds %v: %v", fetched, err)
	}
}

func TestAllowListsComeBeforeInit(t *testing.T) {
	t.Parallel()
	host := newGitHost(t)
	stranger := host.publish("stranger/m", files{"main.tf": ""})
	nesting := host.publish("acme/nesting", files{"main.tf": call("m", stranger)})
	running := host.publish("acme/running", files{"main.tf": `data "external" "a" { program = ["true"] }`})
	f := setUp(t, withOperator(t, fmt.Sprintf("allow:\n  providers: [hashicorp/random]\n  modules: ['%s/acme/*']", strings.TrimPrefix(host.url, "http://"))))
	for code, want := range map[string]string{
		call("m", stranger): `stranger/m" is not allowed`,
		call("m", nesting):  `stranger/m" is not allowed`,
		call("m", running):  `provider "hashicorp/external" is not allowed`,
	} {
		job := host.open(f.job(code))
		f.planFails(job, want)
		lacks(t, logOf(job), "Initialising")
	}
	f.planFails(f.job("", files{"app/terraform.d/plugins/x": ""}), "terraform.d/plugins")
	f.plan(f.job(`resource "random_pet" "a" {}`))
}
