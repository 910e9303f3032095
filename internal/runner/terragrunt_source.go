package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/terrace/terrace/internal/runner/modules"
	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/providers"
	"github.com/terrace/terrace/internal/runner/workspace"
	"github.com/terrace/terrace/internal/tfconfig"
)

const (
	terragruntCache = ".terragrunt-cache"
	// Terragrunt puts one of these at the top of a download, and the other where it runs the tool.
	sourceMarker = ".terragrunt-source-version"
	workMarker   = ".terragrunt-module-manifest"
)

var remoteSource = regexp.MustCompile(`^([a-z0-9]+::|[a-z0-9+]+://|[^/@]+@[^/]+:|[\w-]+(\.[\w-]+)+/)`)

// isTerragruntCopy holds for the files that Terragrunt may write again at every command.
func isTerragruntCopy(name string) bool {
	return workspace.IsIn(name, terragruntCache) && !workspace.IsIn(name, ".terraform") && !workspace.IsIn(name, ".git")
}

// installWithTerragrunt lets Terragrunt download, generate and initialise. Only then can the code be read.
func (r *run) installWithTerragrunt(ctx context.Context, create workspaceCreation) error {
	source, unitDir := r.terragrunt.config.Terraform.Source, r.abs(r.job.Unit.Dir)
	isRemote := remoteSource.MatchString(source)
	locked, _ := providers.Locked(unitDir) // init reports a faulty lock file
	if isRemote {
		if err := r.admitSource(ctx, source); err != nil {
			return err
		}
	} else if ofSource, _ := providers.Locked(within(unitDir, source)); len(locked) == 0 {
		locked = ofSource
	}
	if !filepath.IsLocal(r.downloadDir()) {
		r.terragrunt.config.DownloadDir = ""
		r.terragrunt.variables = append(r.terragrunt.variables, "TG_DOWNLOAD_DIR="+r.abs(r.downloadDir()))
	}
	return r.installPlainly(ctx, locked, func() error {
		if err := r.init(ctx, create); err != nil || !isRemote {
			return err
		}
		return r.identifySource(ctx, source)
	})
}

// admitSource holds the operator's list against a remote source, and keeps its branch still for the pull request.
func (r *run) admitSource(ctx context.Context, source string) error {
	address := source
	if registry, ok := strings.CutPrefix(source, "tfr://"); ok {
		address = strings.TrimPrefix(registry, "/")
	}
	if err := r.options.Operator.Allow.Module(address); err != nil || r.proxy == nil {
		return err
	}
	return r.proxy.Hold(ctx, operator.Location(address), modules.Ref(source), r.job.Pins)
}

// downloadDir is where Terragrunt keeps its copies, from the repository's root.
func (r *run) downloadDir() string {
	dir := r.terragrunt.config.DownloadDir
	if dir == "" {
		dir = terragruntCache
	}
	relative, _ := filepath.Rel(r.space.Repo, within(r.abs(r.job.Unit.Dir), dir)) // both are absolute
	return filepath.ToSlash(relative)
}

// findWorkingCopy looks for Terragrunt's marks. "terragrunt info" would say where they are, but it reads the unit's
// dependencies once more, and fails if their mocks are only for some commands.
func (r *run) findWorkingCopy(mustExist bool) error {
	files := r.space.Root.FS()
	cache, err := fs.Sub(files, r.downloadDir())
	if err != nil {
		return err
	}
	downloads, _ := fs.Glob(cache, "*/*/"+sourceMarker) // the pattern is valid
	_, subdirectory, _ := strings.Cut(schemeOf.ReplaceAllString(r.terragrunt.config.Terraform.Source, ""), "//")
	subdirectory, _, _ = strings.Cut(subdirectory, "?")
	for _, marker := range downloads {
		download := path.Join(r.downloadDir(), path.Dir(marker))
		work := path.Join(download, subdirectory)
		if _, err := fs.Stat(files, path.Join(work, workMarker)); err == nil && r.isRealDirectory(work) {
			r.terragrunt.download, r.work = download, work
			return nil
		}
	}
	if !mustExist {
		return nil
	}
	return errors.New("the unit got no working copy from Terragrunt, which must be of version 1.0 or later")
}

var schemeOf = regexp.MustCompile(`^([a-z0-9]+::)?[a-z0-9+]+:///?`)

// identifySource goes by the commit, or else by the code that came from the source.
func (r *run) identifySource(ctx context.Context, source string) error {
	gitDir := path.Join(r.terragrunt.download, ".git")
	if _, err := r.space.Root.Stat(gitDir); err != nil {
		digest, err := pack.Digest(r.space.Root, r.terragrunt.download, r.isNotSourceCode)
		r.terragrunt.source = fmt.Sprintf("%x", digest)
		return err
	}
	commit, err := r.git(ctx, "", "--git-dir="+r.abs(gitDir), "rev-parse", "HEAD")
	if r.terragrunt.source = strings.TrimSpace(string(commit)); err != nil || r.job.Pins == nil {
		return err
	}
	// A branch on GitHub is held still. Any other ref that moves must not give one environment what another lacks.
	pinned, err := r.job.Pins.Keep(ctx, "source "+source, []byte(r.terragrunt.source))
	if err == nil && string(pinned) != r.terragrunt.source {
		r.fallback = nil
		return errors.New("the unit's source has moved since this pull request was first planned; " +
			"comment /plan to take the new commit in every environment")
	}
	return err
}

func (r *run) isNotSourceCode(name string) bool {
	name = path.Join(r.terragrunt.download, name)
	if info, err := r.space.Root.Lstat(name); err == nil && info.IsDir() {
		return strings.HasPrefix(path.Base(name), ".")
	}
	config := r.terragrunt.config
	isGenerated := name == path.Join(r.work, config.RemoteState.Generate.Path)
	for _, block := range config.Generate {
		isGenerated = isGenerated || name == path.Join(r.work, block.Path)
	}
	return isGenerated || !tfconfig.IsCode(path.Base(name))
}

// shareLockFile copies the working copy's lock file to the unit, from where Terragrunt copies it back at each command.
func (r *run) shareLockFile() error {
	own := path.Join(r.job.Unit.Dir, providers.LockFile)
	text, err := pack.ReadFile(r.space.Root, path.Join(r.work, providers.LockFile), maxOutput)
	switch {
	case r.terragrunt.download == "":
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return r.space.Root.RemoveAll(own)
	case err != nil:
		return err
	}
	return pack.Restore(r.space.Root, pack.Entry{Name: own, Mode: 0o644, Data: text})
}
