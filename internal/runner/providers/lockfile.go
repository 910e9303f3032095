package providers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclwrite"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/atomicfile"
	"github.com/terrace/terrace/internal/tfconfig"
)

// LockFile is in a root module's directory.
const LockFile = ".terraform.lock.hcl"

var lockLimits = tfconfig.Limits{Size: 4 << 20, Nesting: 100}

// A lock is a selected version, and the checksums that its package may have. With none, any package will do.
type lock struct {
	version  string
	chosenBy string // the constraint that the tool chose the version by
	hashes   []string
}

// locks are the entries of a lock file, by source.
type locks map[string]lock

type lockDocument struct {
	Providers []lockBlock `hcl:"provider,block"`
	Rest      hcl.Body    `hcl:",remain"`
}

type lockBlock struct {
	Source     string   `hcl:"source,label"`
	Version    string   `hcl:"version"`
	Constraint string   `hcl:"constraints,optional"`
	Hashes     []string `hcl:"hashes,optional"`
	Rest       hcl.Body `hcl:",remain"`
}

// Locked returns the version of each provider in a root module's lock file, by source.
// After init, these are all the providers that the unit uses.
func Locked(dir string) (map[string]string, error) {
	locks, err := readLocks(dir)
	selected := make(map[string]string, len(locks))
	for source, lock := range locks {
		selected[source] = lock.version
	}
	return selected, err
}

func readLocks(dir string) (locks, error) {
	file, err := lockLimits.Parse(os.DirFS(dir), LockFile)
	if errors.Is(err, fs.ErrNotExist) {
		return locks{}, nil
	}
	var found locks
	if err == nil {
		found, err = decodeLocks(file.Body)
	}
	if err != nil {
		const remedy = "write it again with `terraform providers lock`"
		return nil, fmt.Errorf("%s cannot be read (%w); %s", LockFile, withoutText(err), remedy)
	}
	return found, nil
}

// withoutText says where a problem is without quoting the file, which may be a link to one the job cannot read.
func withoutText(err error) error {
	var diagnostics hcl.Diagnostics
	if !errors.As(err, &diagnostics) {
		return err
	}
	first := diagnostics[0]
	if first.Subject == nil {
		return errors.New(first.Summary)
	}
	return fmt.Errorf("line %d: %s", first.Subject.Start.Line, first.Summary)
}

func decodeLocks(body hcl.Body) (locks, error) {
	var document lockDocument
	if diagnostics := gohcl.DecodeBody(body, nil, &document); diagnostics.HasErrors() {
		return nil, diagnostics
	}
	found := locks{}
	for i, block := range document.Providers {
		address, err := tfaddr.ParseProviderSource(block.Source)
		if err != nil || !address.HasKnownNamespace() || address.IsLegacy() || address.String() != block.Source {
			return nil, fmt.Errorf("entry %d does not name a provider as host/namespace/type, in lower case", i+1)
		}
		if _, repeated := found[block.Source]; repeated {
			return nil, fmt.Errorf("%s is listed twice", block.Source)
		}
		if !isVersion(block.Version) {
			return nil, fmt.Errorf("%s has no exact version", block.Source)
		}
		slices.Sort(block.Hashes)
		found[block.Source] = lock{block.Version, block.Constraint, block.Hashes}
	}
	return found, nil
}

func isVersion(text string) bool {
	version, err := parseVersion(text)
	return err == nil && version.String() == text
}

// find returns the lock for a source. OpenTofu keeps the versions that Terraform selected for
// hashicorp's providers, but not the checksums, since its registry has builds of its own.
func (l locks) find(source string, openTofu bool) lock {
	found, ok := l[source]
	if !ok && openTofu && strings.HasPrefix(source, OpenTofuRegistry+"/hashicorp/") {
		return lock{version: l[TerraformRegistry+"/"+withoutHost(source)].version}
	}
	return found
}

func withoutHost(source string) string {
	_, rest, _ := strings.Cut(source, "/")
	return rest
}

// add records verified packages, and reports whether any was new.
func (l locks) add(installed []Provider) (changed bool) {
	for _, provider := range installed {
		if hashes := l[provider.Source].hashes; !slices.Contains(hashes, provider.Hash) {
			hashes = append(slices.Clone(hashes), provider.Hash)
			slices.Sort(hashes)
			l[provider.Source] = lock{provider.Version, l[provider.Source].chosenBy, hashes}
			changed = true
		}
	}
	return changed
}

// write replaces the lock file. It never writes through the old one, which may be a link to a shared file.
func (l locks) write(dir string) error {
	file := hclwrite.NewEmptyFile()
	for _, source := range slices.Sorted(maps.Keys(l)) {
		entry := l[source]
		written := lockBlock{Source: source, Version: entry.version, Constraint: entry.chosenBy, Hashes: entry.hashes}
		block := gohcl.EncodeAsBlock(written, "provider")
		// Terraform refuses empty values.
		if len(entry.hashes) == 0 {
			block.Body().RemoveAttribute("hashes")
		}
		if entry.chosenBy == "" {
			block.Body().RemoveAttribute("constraints")
		}
		file.Body().AppendBlock(block)
	}
	return atomicfile.Replace(filepath.Join(dir, LockFile), file.Bytes())
}

// longNumber matches what go-versions panics on: a number that overflows.
var longNumber = regexp.MustCompile(`\d{20}`)

func parseVersion(text string) (versions.Version, error) {
	if longNumber.MatchString(text) {
		return versions.Unspecified, errors.New("a number in the version is too large")
	}
	return versions.ParseVersion(text)
}
