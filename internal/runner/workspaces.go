package runner

import (
	"cmp"
	"context"
	"strings"
)

// Workspaces lists those in a unit's backend. It selects and creates none, and passes over the unit's problem.
func (r *Runner) Workspaces(ctx context.Context, job Job) (names []string, err error) {
	job.Unit.Problem, job.Unit.Workspace = "", ""
	err = r.with(ctx, job, planPhase, func(ctx context.Context, run *run) error {
		// Init sets up the backend first, so the list may be there although a module or a provider is not.
		failure := run.prepare(ctx, reportMissing)
		if failure != nil && run.configuredBackend().local() {
			return failure
		}
		listing, err := run.workspaceCommand(ctx, "list")
		if err != nil {
			return cmp.Or(failure, err)
		}
		for line := range strings.Lines(string(listing)) {
			if name := strings.Trim(line, "* \r\n"); workspaceName.MatchString(name) {
				names = append(names, name)
			}
		}
		return nil
	})
	return names, err
}
