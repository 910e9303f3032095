package runner

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/terrace/terrace/internal/runner/modules"
	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner"
)

// dependencies are what a unit uses from outside the repository.
type dependencies struct {
	modules.Installed
	source    []byte            // the digest of a Terragrunt unit's remote source
	providers map[string]string // versions, by full source address
}

// prepare brings a unit to where init has nothing left to download.
func (r *run) prepare(ctx context.Context) (d dependencies, err error) {
	if err := r.useTool(ctx, r.job.Unit.Tool); err != nil {
		return d, err
	}
	if err := r.lay(); err != nil {
		return d, err
	}
	if err := r.beforeInit(ctx); err != nil {
		return d, err
	}
	if r.job.Unit.Terragrunt {
		if d.source, err = r.prepareTerragrunt(ctx); err != nil {
			return d, err
		}
	}
	if err := r.readCode(); err != nil {
		return d, err
	}
	if d.Installed, err = r.installModules(ctx); err != nil {
		return d, err
	}
	d.providers, err = r.installProviders(ctx)
	return d, err
}

func (r *run) useTool(ctx context.Context, tool planner.Tool) (err error) {
	if r.tool, err = r.tools.Find(ctx, tool); err != nil {
		return err
	}
	r.policy = r.policy.Reading(r.tool.Path)
	return nil
}

func (r *run) readCode() (err error) {
	if r.code, err = tfconfig.Load(r.root.FS(), r.work, r.isTofu()); err != nil {
		return err
	}
	r.hideSensitiveVariables()
	return nil
}

func (r *run) origin() modules.Origin {
	return modules.Origin{Repository: r.job.Repo, Tofu: r.isTofu(), Pins: r.job.Pins, Allow: r.options.Operator.Allow.Module, Get: r.fetchModule}
}

func (r *run) installModules(ctx context.Context) (modules.Installed, error) {
	installed, err := r.modules.Install(ctx, r.origin(), r.root, r.work)
	if err != nil || installed.Complete || r.job.Unit.Terragrunt {
		return installed, err
	}
	// Only Terraform can work out these sources. It runs none of the unit's code for that, so it may have the token.
	if err := r.get(ctx, r.direct(nil)); err != nil {
		return installed, err
	}
	_, err = modules.Verify(r.root, r.work, r.options.Operator.Allow.Module)
	return installed, err
}

// fetchModule runs in dir, and shares no writable place with the job.
func (r *run) fetchModule(ctx context.Context, dir string) error {
	in := r.direct(nil).setting(r.ownVariables(dir, dir)...).setting("TF_CLI_ARGS_get=")
	in.program.Dir, in.policy.Write = dir, []string{dir}
	err := r.get(ctx, in)
	if d := (*Diagnostic)(nil); errors.As(err, &d) { // its position is in a file of ours
		return fmt.Errorf("%s\n%s", d.summary, d.detail)
	}
	return err
}

func (r *run) get(ctx context.Context, in invocation) error {
	settings, err := r.gitSettings(ctx)
	if err != nil {
		return fmt.Errorf("get a token for modules: %w", err)
	}
	count, _ := strconv.Atoi(r.grant.Variables["GIT_CONFIG_COUNT"]) // ours go after the operator's
	for _, setting := range settings {
		in = in.setting(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting[1]))
		count++
	}
	return r.terraform(ctx, in.setting(fmt.Sprint("GIT_CONFIG_COUNT=", count)), func(tf *tfexec.Terraform) error { return tf.Get(ctx) })
}

// gitSettings give git the token through its environment, which leaves no trace in a clone, and for one host only.
func (r *run) gitSettings(ctx context.Context) ([][2]string, error) {
	settings := [][2]string{{"safe.bareRepository", "explicit"}} // or a committed directory could pose as git's configuration
	if r.job.GitToken == nil || r.job.GitHost == "" {
		return settings, nil
	}
	site := &url.URL{Scheme: "https", Host: r.job.GitHost}
	if parsed, err := url.Parse(r.job.GitHost); err == nil && parsed.Host != "" {
		site = parsed
	}
	token, err := r.job.GitToken(ctx)
	if err != nil {
		return nil, err
	}
	credentials := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	r.log.hide(token, credentials)
	base := site.Scheme + "://" + site.Host + "/"
	settings = append(settings, [2]string{"http." + base + ".extraHeader", "Authorization: Basic " + credentials})
	if r.grant.Variables["GIT_SSH_COMMAND"] == "" {
		for _, ssh := range []string{"git@" + site.Hostname() + ":", "ssh://git@" + site.Hostname() + "/"} {
			settings = append(settings, [2]string{"url." + base + ".insteadOf", ssh})
		}
	}
	return settings, nil
}

// installProviders links the shared packages into the job, and opens its session with the relay.
func (r *run) installProviders(ctx context.Context) (map[string]string, error) {
	if _, err := r.root.Lstat(path.Join(r.work, "terraform.d/plugins")); err == nil && r.options.Operator.Allow.Providers != nil {
		return nil, errors.New("this server allows only listed providers, so it cannot use those in terraform.d/plugins; remove that directory")
	}
	dir, err := filepath.EvalSymlinks(r.abs(r.work))
	if err != nil || !strings.HasPrefix(dir, r.view.Dir) {
		return nil, fmt.Errorf("directory %s leads out of the repository", r.work)
	}
	if err := r.root.MkdirAll(path.Join(r.work, ".terraform"), 0o755); err != nil {
		return nil, err
	}
	installed, err := r.providers.Install(ctx, providers.Request{
		Tool: r.tool.Path, OpenTofu: r.isTofu(), Dir: dir, DataDir: filepath.Join(dir, ".terraform"), Pins: r.job.Pins,
		Allow: r.options.Operator.Allow.Provider,
	})
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, provider := range installed {
		versions[provider.Source] = provider.Version
		r.policy = r.policy.Reading(providerPaths(provider)...)
	}
	// Terragrunt can give Terraform other credentials than the job's, which providers started by the relay would lack.
	if r.options.NoRelay || r.job.Unit.Terragrunt {
		installed = nil
	}
	r.session = r.relay.Open(relay.Job{
		Providers: installed, Dir: dir, TempDir: r.scratch, Variables: environ(r.grant.Variables),
		Command: func(program string) (*exec.Cmd, error) {
			return r.policy.Command(context.Background(), r.direct(nil).program.Environ, program), nil
		},
	})
	return versions, nil
}

func (r *run) allowProviders(versions map[string]string) error {
	for _, source := range slices.Sorted(maps.Keys(versions)) {
		if err := r.options.Operator.Allow.Provider(source); err != nil {
			return err
		}
	}
	return nil
}

// resolve checks what init may have added, such as providers that only the state names, before any of it runs.
// It returns the providers' versions by namespace and type, and a hash of all dependencies.
func (r *run) resolve(d dependencies) (versions map[string]string, digest string, err error) {
	all, err := providers.Locked(r.abs(r.work))
	if err != nil {
		return nil, "", err
	}
	code, err := modules.Verify(r.root, r.work, r.options.Operator.Allow.Module)
	if err := errors.Join(err, r.allowProviders(all)); err != nil {
		return nil, "", err
	}
	versions = map[string]string{}
	for _, known := range []map[string]string{all, d.providers} { // init drops unused entries, but it does not always run
		for source, version := range known {
			_, name, _ := strings.Cut(source, "/")
			versions[name] = version
		}
	}
	return versions, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %x %q", d.source, code, environ(versions)))), nil
}
