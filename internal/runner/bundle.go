package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"

	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/runner/relay"
	"github.com/terrace/terrace/internal/runner/sandbox"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

const (
	bundleFormat = 1
	platform     = runtime.GOOS + "/" + runtime.GOARCH
	lockFileName = ".terraform.lock.hcl"
)

// A bundle is a saved plan with all that a fresh checkout lacks to apply it. As an archive it holds the label, the
// plan file, and then the files made while planning, modules among them.
type bundle struct {
	label
	plan  []byte
	files []pack.Entry
}

type label struct {
	Format    int
	Platform  string
	Tool      planner.Tool
	Workspace string
	Dir       string // the job's directory, if the plan depends on where that is
	Work      string
	Far       int
	Mode      relay.Mode
	LockFile  []byte
	Deleted   []string
	Secrets   []string
	Redirect  string // see terragruntState
}

func (r *run) bundle(made draft, anchored bool) ([]byte, error) {
	sandbox.Kill(r.dir) // so that the files hold still
	l := label{
		Format: bundleFormat, Platform: platform, Tool: planner.Tool{Name: r.tool.Name, Version: r.tool.Version.String()},
		Workspace: r.job.workspace(), Work: r.work, Far: r.far, Mode: made.mode, Redirect: r.terragrunt.redirect, Secrets: summarizer.Secrets(made.json),
	}
	if anchored {
		l.Dir = r.dir
	}
	written, deleted, err := r.view.Changes(r.root.FS(), r.madeAfresh)
	if err != nil {
		return nil, err
	}
	l.Deleted = deleted
	if l.LockFile, err = pack.ReadFile(r.root, path.Join(r.work, lockFileName), maxOutput); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files, err := pack.Collect(r.root, written)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	return pack.Encode(append([]pack.Entry{{Name: "label", Data: text}, {Name: planName, Data: made.file}}, files...))
}

// madeAfresh holds for what the apply's own init makes, and for what belongs to other units.
func (r *run) madeAfresh(name string) bool {
	if path.Base(name) == ".git" {
		return true
	}
	if path.Dir(name) == terragruntCache {
		return name != terragruntSource && !strings.HasPrefix(r.work+"/", name+"/")
	}
	return path.Dir(name) == path.Join(r.work, ".terraform") && path.Base(name) != "modules"
}

func openBundle(data []byte) (b bundle, err error) {
	entries, err := pack.Decode(data)
	if err != nil || len(entries) < 2 || json.Unmarshal(entries[0].Data, &b.label) != nil || b.Format != bundleFormat || len(entries[1].Data) == 0 {
		return b, fmt.Errorf("%w: it is damaged, or from another version of Terrace", ErrStale)
	}
	b.plan, b.files = entries[1].Data, entries[2:]
	return b, nil
}

// fits says why a bundle cannot be applied in this run.
func (b bundle) fits(r *run) error {
	switch {
	case b.Platform != platform:
		return fmt.Errorf("%w: it was made on %s, and this worker is %s", ErrStale, b.Platform, platform)
	case b.Workspace != r.job.workspace():
		return fmt.Errorf("%w: it was made for another workspace", ErrStale)
	case b.Dir != "" && b.Dir != r.dir:
		return fmt.Errorf("%w: it depends on the path it was made at; give all workers the same data directory", ErrStale)
	}
	return nil
}

func (b bundle) names() (names []string) {
	for _, file := range b.files {
		names = append(names, file.Name)
	}
	return append(names, b.Deleted...)
}

func (r *run) restore(b bundle) error {
	for _, name := range b.Deleted {
		if err := r.root.RemoveAll(name); err != nil {
			return err
		}
	}
	return pack.Restore(r.root, b.files...)
}

// restoreLockFile undoes init's tidying, since Terraform refuses a plan after any change to that file.
func (r *run) restoreLockFile(b bundle) error {
	name := path.Join(r.work, lockFileName)
	if b.LockFile == nil {
		return r.root.RemoveAll(name)
	}
	return pack.Restore(r.root, pack.Entry{Name: name, Mode: 0o644, Data: b.LockFile})
}
