package runner

import (
	"cmp"
	"errors"
	"path"
	"path/filepath"
)

func (r *run) readsUsersState() bool { return r.job.WorkingTree != "" && !r.job.Unit.Terragrunt }

// dropCopiedState keeps init from asking whether it should migrate the copy. The original is read in its place.
func (r *run) dropCopiedState() error {
	if !r.readsUsersState() {
		return nil
	}
	state := path.Join(r.work, "terraform.tfstate")
	return errors.Join(r.space.Root.RemoveAll(state), r.space.Root.RemoveAll(state+".d"))
}

// usersState returns the local state file in the user's working tree. A plan without a lock only reads it.
func (r *run) usersState() string {
	if !r.readsUsersState() {
		return ""
	}
	backend := r.configuredBackend()
	file, _ := backend.text("path")
	if workspace := r.job.workspace(); workspace != "" {
		workspaces, _ := backend.text("workspace_dir")
		file = path.Join(cmp.Or(workspaces, "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	if !backend.local() || filepath.IsAbs(file) {
		return ""
	}
	return filepath.Join(r.job.WorkingTree, r.work, cmp.Or(file, "terraform.tfstate"))
}
