package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/runner/modules"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/tfconfig"
)

// Terragrunt's copies go to the top of the view, since the directories of a unit's dependencies may be read-only.
const (
	terragruntCache  = ".terragrunt-cache"
	terragruntSource = terragruntCache + "/source.tar"
)

type terragruntState struct {
	program  string
	redirect string // the variable that sends Terragrunt to terragruntSource, if the unit's source is remote
	config   terragruntConfig

	warnedOfMocks bool
}

// terragruntConfig is the output of "terragrunt render".
type terragruntConfig struct {
	Terraform  struct{ Source string }
	Dependency map[string]terragruntDependency
	Inputs     object
	Locals     any
}

func (r *run) throughTerragrunt(dir string, arguments ...string) invocation {
	in := r.direct(nil).setting(
		"TG_TF_PATH="+r.tool.Path, "TG_DOWNLOAD_DIR="+r.abs(terragruntCache), "TG_NON_INTERACTIVE=true", "TG_NO_AUTO_RETRY=true",
		"TG_NO_AUTO_PROVIDER_CACHE_DIR=true", "TG_TF_FORWARD_STDOUT=true", "TG_NO_COLOR=true", "TG_NO_TIPS=true",
		"TG_LOG_LEVEL=error", "TG_LOG_CUSTOM_FORMAT=%msg",
	)
	if r.terragrunt.redirect != "" {
		in = in.setting(r.terragrunt.redirect)
	}
	in.program.Dir, in.program.Path, in.program.Args = r.abs(dir), r.terragrunt.program, arguments
	return in
}

func askTerragrunt[T any](ctx context.Context, r *run, in invocation, answer *T, arguments ...string) error {
	output, err := r.output(ctx, in, maxPlanJSON, arguments...)
	if err != nil {
		return err
	}
	return decodeAmongText(output, answer)
}

// startTerragrunt also makes the view look like a git repository, which is how get_repo_root() finds its root.
func (r *run) startTerragrunt() (err error) {
	if r.terragrunt.program, err = r.find("terragrunt"); err != nil {
		return err
	}
	r.openMirrors() // it may initialise dependencies
	return pack.Restore(r.root,
		pack.Entry{Name: ".git/HEAD", Mode: 0o644, Data: []byte("ref: refs/heads/main\n")},
		pack.Entry{Name: ".git/objects", Mode: fs.ModeDir}, pack.Entry{Name: ".git/refs", Mode: fs.ModeDir})
}

// prepareTerragrunt has Terragrunt make its working copy, and returns the digest of the source if that is remote.
func (r *run) prepareTerragrunt(ctx context.Context) (digest []byte, err error) {
	if err := r.startTerragrunt(); err != nil {
		return nil, err
	}
	in := r.throughTerragrunt(r.job.Unit.Dir).setting("TG_LOG_LEVEL=warn")
	in.stderr = &capped{limit: maxOutput}
	if err := askTerragrunt(ctx, r, in, &r.terragrunt.config, "render", "--json"); err != nil {
		return nil, err
	}
	r.terragrunt.warnedOfMocks = strings.Contains(in.stderr.buffer.String(), mockWarning)
	if source := r.terragrunt.config.Terraform.Source; isRemote(source) {
		if digest, err = r.fetchSource(ctx, source); err != nil {
			return nil, fmt.Errorf("the unit's source: %w", err)
		}
	}
	return digest, r.makeWorkingCopy(ctx)
}

func (r *run) resumeTerragrunt(ctx context.Context, b bundle) error {
	r.terragrunt.redirect = b.Redirect
	if err := r.startTerragrunt(); err != nil {
		return err
	}
	if err := r.makeWorkingCopy(ctx); err != nil {
		return err
	}
	if r.work != b.Work {
		return fmt.Errorf("%w: Terragrunt now works in another directory", ErrStale)
	}
	return r.restore(b) // Terragrunt has just copied the source over it
}

func (r *run) makeWorkingCopy(ctx context.Context) error {
	var info struct {
		Dir string `json:"working_dir"`
	}
	if err := askTerragrunt(ctx, r, r.throughTerragrunt(r.job.Unit.Dir), &info, "info", "print"); err != nil {
		return err
	}
	work, _ := filepath.Rel(r.view.Dir, info.Dir)
	if r.work = filepath.ToSlash(work); strings.HasPrefix(r.work, terragruntCache+"/") {
		return nil
	}
	// When "info" fails it names the unit's own directory and says nothing more. A real command tells why.
	r.work = path.Clean(r.job.Unit.Dir)
	if _, err := r.output(ctx, r.throughTerragrunt(r.work), maxOutput, "run", "--no-auto-init", "--", "workspace", "show"); err != nil {
		return err
	}
	return errors.New("the unit got no working copy from Terragrunt, which must be of version 1.0 or later; if it is, plan again")
}

// inputs returns the strings within one of the unit's inputs.
func (c terragruntConfig) inputs(name string) []string {
	var value ctyjson.SimpleJSONValue
	if json.Unmarshal(c.Inputs[name], &value) != nil {
		return nil
	}
	return tfconfig.Strings(value.Value)
}

var remoteSource = regexp.MustCompile(`^([a-z0-9]+::|[a-z0-9+]+://|[^/@]+@[^/]+:|[\w-]+(\.[\w-]+)+/)`)

func isRemote(source string) bool { return remoteSource.MatchString(source) }

// fetchSource goes through the module cache, since Terragrunt runs the unit's code and so may not have the token.
func (r *run) fetchSource(ctx context.Context, source string) (digest []byte, err error) {
	files, err := r.modules.Download(ctx, r.origin(), asCall(source))
	if err != nil {
		return nil, err
	}
	archive, err := pack.Tar(withoutLinks(files))
	if err != nil {
		return nil, err
	}
	r.terragrunt.redirect = redirect(source, r.abs(terragruntSource))
	return modules.Digest(files), pack.Restore(r.root, pack.Entry{Name: terragruntSource, Mode: 0o644, Data: archive})
}

// asCall spells a Terragrunt source as a module call.
func asCall(source string) tfconfig.Call {
	address, isRegistry := strings.CutPrefix(source, "tfr://")
	if !isRegistry {
		return tfconfig.Call{Source: source}
	}
	address, query, _ := strings.Cut(strings.TrimPrefix(address, "/"), "?")
	values, _ := url.ParseQuery(query) // without a version, the newest is taken
	return tfconfig.Call{Source: address, Version: values.Get("version")}
}

var packageAndSubdirectory = regexp.MustCompile(`^((?:[^/]*://)?[^?]+?)(?://([^?]*))?(?:\?.*)?$`)

// redirect prefers a source map, which leaves the sources of dependencies alone, but takes only well-formed URLs.
func redirect(source, archive string) string {
	match := packageAndSubdirectory.FindStringSubmatch(source)
	if _, err := url.Parse(source); err != nil {
		return "TG_SOURCE=" + archive + "//" + match[2]
	}
	if match[2] == "" {
		archive += "?" // or Terragrunt would append a subdirectory named after the URL
	}
	return "TG_SOURCE_MAP=" + match[1] + "=" + archive
}

// withoutLinks puts copies in the place of links, which Terragrunt does not unpack.
func withoutLinks(files []pack.Entry) (plain []pack.Entry) {
	for _, file := range files {
		if file.Mode.Type() != fs.ModeSymlink {
			plain = append(plain, file)
			continue
		}
		target := path.Join(path.Dir(file.Name), string(file.Data))
		for _, original := range files {
			if rest, ok := strings.CutPrefix(original.Name+"/", target+"/"); ok && original.Mode.Type() != fs.ModeSymlink && len(plain) < pack.MaxEntries {
				plain = append(plain, pack.Entry{Name: path.Join(file.Name, rest), Mode: original.Mode, Data: original.Data})
			}
		}
	}
	return plain
}
