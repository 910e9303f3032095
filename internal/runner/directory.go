package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/runner/operator"
	"github.com/terrace/terrace/internal/runner/overlay"
	"github.com/terrace/terrace/internal/runner/sandbox"
	"github.com/terrace/terrace/internal/tfconfig"
)

// A job's directory holds its view of the repository and these. Its programs can write only the view, the home and
// what the scratch link leads to.
const (
	homeName     = "home"
	scratchName  = "tmp"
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

// withRoom is with, for work that is safe to repeat. If the code was denied a write, perhaps where the view only
// links to the checkout, it runs again in a whole copy.
func (r *Runner) withRoom(ctx context.Context, job Job, phase operator.Phase, work func(context.Context, *run) error) error {
	var linked bool
	err := r.with(ctx, job, phase, func(ctx context.Context, run *run) error {
		defer func() { linked = run.view != nil && run.view.Linked }()
		return work(ctx, run)
	})
	if err == nil || !linked || ctx.Err() != nil || !strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return err
	}
	return r.with(ctx, job, phase, func(ctx context.Context, run *run) error {
		run.far = allEntries
		run.log.print("Trying again with a writable copy of the whole repository")
		return work(ctx, run)
	})
}

// lay makes the job's view of the repository, with copies of its inputs and of the named files.
func (r *run) lay(also ...string) (err error) {
	tree, err := filepath.Abs(r.job.Tree)
	if err != nil {
		return err
	}
	unit := r.job.Unit
	spec := overlay.Spec{Tree: tree, Homes: []string{path.Clean(unit.Dir)}, Near: nearEntries, Far: r.far}
	for _, names := range [][]string{r.job.Inputs, unit.VarFiles, unit.BackendFiles, also} {
		spec.Inputs = append(spec.Inputs, names...)
	}
	for _, name := range r.job.Inputs {
		if tfconfig.IsCode(path.Base(name)) {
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

// makeScratch makes a job's TMPDIR, and links to it so that it is found after a crash.
func (r *Runner) makeScratch(id string) (string, error) {
	if err := os.MkdirAll(r.temp, 0o700); err != nil { // systems sweep their temporary files
		return "", err
	}
	scratch, err := os.MkdirTemp(r.temp, "")
	if err != nil {
		return "", err
	}
	return scratch, os.Symlink(scratch, r.path("jobs", id, scratchName))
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
	if scratch, err := os.Readlink(filepath.Join(dir, scratchName)); err == nil {
		return errors.Join(removeAll(scratch), removeAll(dir))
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
