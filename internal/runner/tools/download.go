package tools

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
	"github.com/opentofu/tofudl"
)

const downloadTimeout = 10 * time.Minute

// Mirrors replace the makers' download sites. The zero value uses those sites.
type Mirrors struct {
	Terraform Mirror `yaml:"terraform"` // laid out like releases.hashicorp.com
	OpenTofu  Mirror `yaml:"tofu"`      // api.json and v<version>/<file>, as tofudl serves them
}

// Mirror is a site with releases.
type Mirror struct {
	URL string `yaml:"url"`
	Key string `yaml:"key"` // an armoured PGP key that signs the checksums, in place of the maker's
}

// A site lists releases and installs one, after checking its checksum and the signature on that.
type site interface {
	list(ctx context.Context) ([]*version.Version, error)
	install(ctx context.Context, release *version.Version, dir string) error
}

func (f *Finder) download(ctx context.Context, want wish) (Binary, error) {
	select {
	case f.downloading <- struct{}{}:
		defer func() { <-f.downloading }()
	case <-ctx.Done():
		return Binary{}, context.Cause(ctx)
	}
	if binary, ok := f.downloaded(want); ok {
		return binary, nil
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	var from site = terraformSite(f.mirrors.Terraform)
	if want.name == OpenTofu {
		from = tofuSite(f.mirrors.OpenTofu)
	}
	available, err := from.list(ctx)
	if err != nil {
		return Binary{}, err
	}
	release, ok := want.newest(available)
	if !ok {
		return Binary{}, errNoRelease
	}
	err = install(ctx, from, release, filepath.Join(f.dir, want.name))
	if binary, ok := f.downloaded(want); ok { // ours, or that of another process which was quicker
		return binary, nil
	}
	return Binary{}, err
}

// install gives a release its directory only once it is whole and verified.
func install(ctx context.Context, from site, release *version.Version, parent string) error {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(parent, "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := from.install(ctx, release, partial); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(parent, release.String()))
}

type terraformSite Mirror

func (s terraformSite) list(ctx context.Context) (versions []*version.Version, err error) {
	sources, err := (&releases.Versions{Product: product.Terraform, ApiBaseURL: strings.TrimSuffix(s.URL, "/")}).List(ctx)
	for _, source := range sources {
		if release, ok := source.(*releases.ExactVersion); ok {
			versions = append(versions, release.Version)
		}
	}
	return versions, err
}

func (s terraformSite) install(ctx context.Context, release *version.Version, dir string) error {
	_, err := (&releases.ExactVersion{
		Product: product.Terraform, Version: release, InstallDir: dir, Timeout: downloadTimeout,
		ApiBaseURL: strings.TrimSuffix(s.URL, "/"), ArmoredPublicKey: s.Key,
	}).Install(ctx)
	// hc-install loses any error that follows the download, and then misses the binary or returns part of it.
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the archive is incomplete, or does not match its signed checksum")
	}
	if err == nil {
		_, err = askVersion(filepath.Join(dir, fileName(Terraform)))
	}
	return err
}

type tofuSite Mirror

func (s tofuSite) downloader() (tofudl.Downloader, error) {
	var options []tofudl.ConfigOpt
	if base := strings.TrimSuffix(s.URL, "/"); base != "" {
		options = append(options, tofudl.ConfigAPIURL(base+"/api.json"),
			tofudl.ConfigDownloadMirrorURLTemplate(base+"/v{{ .Version }}/{{ .Artifact }}"))
	}
	if s.Key != "" {
		options = append(options, tofudl.ConfigGPGKey(s.Key))
	}
	return tofudl.New(options...)
}

func (s tofuSite) list(ctx context.Context) (versions []*version.Version, err error) {
	downloader, err := s.downloader()
	if err != nil {
		return nil, err
	}
	listed, err := downloader.ListVersions(ctx)
	for _, release := range listed {
		if parsed, err := version.NewSemver(string(release.ID)); err == nil {
			versions = append(versions, parsed)
		}
	}
	return versions, err
}

func (s tofuSite) install(ctx context.Context, release *version.Version, dir string) error {
	downloader, err := s.downloader()
	if err != nil {
		return err
	}
	binary, err := downloader.Download(ctx, tofudl.DownloadOptVersion(tofudl.Version(release.String())))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, fileName(OpenTofu)), binary, 0o700)
}
