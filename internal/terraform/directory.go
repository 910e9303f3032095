package terraform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/terrace/terrace/internal/overlay"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/tfcode"
)

// A job's directory holds its view of the repository and its home, which its programs can write, and these files,
// which they can only read.
const (
	homeName     = "home"
	planName     = "saved.tfplan"
	planJSONName = "plan.json"
	applyingName = "applying" // there once an apply may have left state behind

	erroredStateName = "errored.tfstate"
)

// How many entries are copied beyond a unit's inputs, so that its code can write there.
const (
	nearEntries  = 500
	applyEntries = 2000 // a plan that is denied a write is run again, but an apply cannot be
	allEntries   = 1 << 30
)

// lay makes the job's view of the repository, with a budget for copies far from its inputs.
func (r *run) lay(far int, also ...string) (err error) {
	tree, err := filepath.Abs(r.job.Tree)
	if err != nil {
		return err
	}
	unit := r.job.Unit
	spec := overlay.Spec{Tree: tree, Homes: []string{path.Clean(unit.Dir)}, Near: nearEntries, Far: far}
	for _, names := range [][]string{r.job.Inputs, unit.VarFiles, unit.BackendFiles, also} {
		spec.Inputs = append(spec.Inputs, names...)
	}
	for _, name := range r.job.Inputs {
		if tfcode.IsCode(name) {
			spec.Homes = append(spec.Homes, path.Dir(name))
		}
	}
	if len(r.job.Inputs) == 0 {
		spec.Far = allEntries
	}
	if r.view, err = overlay.Lay(r.dir, spec); err != nil {
		return fmt.Errorf("copy the unit's files: %w", err)
	}
	r.policy = r.policy.Reading(tree)
	r.policy.Write = append(r.policy.Write, r.view.Dir)
	if r.root, err = os.OpenRoot(r.view.Dir); err != nil {
		return err
	}
	if _, err := r.root.Stat(unit.Dir); err != nil {
		return fmt.Errorf("directory %s is not in the repository", unit.Dir)
	}
	return nil
}

// removeJob ends a job's processes and deletes its directory, unless state in it cannot be moved to safety.
func (r *Runner) removeJob(id string) error {
	dir := r.path("jobs", id)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	sandbox.Kill(dir)
	if work, err := os.ReadFile(filepath.Join(dir, applyingName)); err == nil {
		if err := r.rescue(id, string(work)); err != nil {
			return fmt.Errorf("%s holds state that was never saved, and it cannot be moved: %w", dir, err)
		}
	}
	return removeAll(dir)
}

// rescue moves errored.tfstate to where nothing cleans up.
func (r *Runner) rescue(id, work string) error {
	root, err := os.OpenRoot(r.options.DataDir)
	if err != nil {
		return err
	}
	defer root.Close()
	source := path.Join("jobs", id, overlay.Name, work, erroredStateName)
	resolved, err := filepath.EvalSymlinks(r.path(source))
	if errors.Is(err, fs.ErrNotExist) || err == nil && resolved != r.path(source) { // a link is not Terraform's doing
		return nil
	}
	target := path.Join("errored", fmt.Sprintf("%s-%d.tfstate", id, time.Now().UnixNano()))
	if err := errors.Join(root.MkdirAll("errored", 0o700), root.Rename(source, target)); err != nil {
		return err
	}
	r.options.Logger.Error("an apply could not save its state; a copy is kept", "file", r.path(target))
	return nil
}

// removeAll also removes directories that a program made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // the second try reports what remains
		}
		return nil
	})
	return os.RemoveAll(dir)
}
