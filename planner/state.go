package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/trace"
)

var workspaceName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]*$`)

// needsWorkspace reports whether the code expects a workspace that nothing names. A root that already has a state for
// each environment does not: its workspaces serve another purpose, such as a copy for each pull request.
func (u *draft) needsWorkspace(module *source.Module) bool {
	if u.Workspace != "" || module.Backend == nil || module.Backend.Type == backend.Local {
		return false
	}
	settings := module.Backend.Settings
	isNamed := settings["workspaces.name"] != nil
	hasSeveral := settings["workspaces.tags"] != nil || settings["workspaces.prefix"] != nil
	if hasSeveral || module.Backend.Type == backend.Cloud && !isNamed {
		return true
	}
	hasOwnKey := u.BackendConfig[backend.KeySetting(module.Backend.Type)] != ""
	hasOwnState := hasOwnKey || u.Label != "" && len(u.BackendFiles) > 0
	return (module.UsesWorkspace || settings["workspace_key_prefix"] != nil) && !isNamed && !hasOwnState
}

// locateState finds the unit's state, or says why it cannot. It never guesses.
func (d *discovery) locateState(u *draft, module *source.Module) {
	if u.Workspace != "" && !workspaceName.MatchString(u.Workspace) {
		u.needsConfig(fmt.Sprintf("%q is not a usable workspace name", u.Workspace), "workspace: ...")
		return
	}
	if module.Backend == nil || module.Backend.Type == backend.Local {
		u.LocalState = len(module.Faults) == 0 && !u.lacksCode
		u.address = backend.LocalAddress(path.Join(u.Dir, cmp.Or(u.code.Backend["path"], "terraform.tfstate")))
		return
	}
	typ, settings := module.Backend.Type, d.backendSettings(u)
	if !backend.Supported(typ) {
		u.inputs.Problem("%s uses the backend %q, whose states Terrace cannot tell apart; move the state to another backend",
			u.Dir, typ)
		return
	}
	workspace := u.Workspace
	if u.needsWorkspace(module) && settings["workspaces.name"] == "" {
		workspace = eval.Hole
	}
	var missing []string
	u.address, missing = backend.Locate(typ, settings, workspace)
	if workspace == eval.Hole {
		// OpenTofu lets the backend's own settings depend on the workspace.
		missing = slices.DeleteFunc(missing, func(name string) bool { return !eval.Exact(settings[name]) })
	}
	unconfigured := u.Label == "" && len(u.BackendFiles)+len(u.BackendConfig) == 0
	switch {
	case u.address.Known():
		u.State = u.address.String()
	case len(u.inputs.Problems) > 0: // a broken file explains it
	case len(missing) > 0 && unconfigured && d.inventory.PeersHaveBackendFiles(u.root):
		u.Dormant = true
	case len(missing) > 0:
		u.Lacks.Backend = missing
	default:
		u.lackWorkspace(typ, settings)
	}
}

func (d *discovery) backendSettings(u *draft) backend.Settings {
	settings := u.code.Backend
	for _, file := range u.BackendFiles {
		maps.Copy(settings, trace.Flatten(eval.Object(d.settingsOf(u, file).Values)))
	}
	maps.Copy(settings, u.BackendConfig)
	return settings
}

// lackWorkspace also notes the likely state, so that its readers are found.
func (u *draft) lackWorkspace(typ string, settings backend.Settings) {
	likely := eval.Hole
	if u.Label != "" {
		likely = strings.NewReplacer("{name}", path.Base(u.Dir), "{environment}", u.Label).Replace(usualWorkspace(typ))
	}
	u.likely, _ = backend.Locate(typ, settings, likely)
	u.Lacks.Workspace = true
}

func usualWorkspace(typ string) string {
	if typ == backend.Cloud {
		return "{name}-{environment}"
	}
	return "{environment}"
}

// locateTerragruntState never reports a problem, since Terragrunt itself decides which state is planned.
// If the address cannot be evaluated, the unit's directory stands for it.
func (u *draft) locateTerragruntState(typ string, settings backend.Settings) {
	if typ == "" || typ == backend.Local {
		u.LocalState = len(u.inputs.Problems) == 0
		return
	}
	u.address, _ = backend.Locate(typ, settings, u.Workspace)
	if u.State = u.address.String(); u.address.Type == "" || !eval.Exact(u.address.Key) || settings[""] != "" {
		u.State, u.address = "terragrunt://"+u.Dir, backend.Address{}
	}
}

// needsConfig notes a problem, with the lines of terrace.yaml that would settle it.
func (u *draft) needsConfig(why string, lines ...string) {
	dir := glob.Quote(u.Dir)
	if !plainScalar.MatchString(dir) {
		dir = strconv.Quote(dir)
	}
	if u.Label != "" && u.Label != u.root.Label && !strings.Contains(strings.Join(lines, ""), "{environment}") {
		lines = append([]string{"only: [" + u.Label + "]"}, lines...)
	}
	u.inputs.Problem("%s:\nlayers:\n  - dir: %s\n    %s", why, dir, strings.Join(lines, "\n    "))
}

var plainScalar = regexp.MustCompile(`^[\w./][\w./-]*$`)

// refuseSharedStates gives a problem to all units on one state: applying one would destroy what another made.
func refuseSharedStates(drafts []*draft) {
	byState := map[string][]*draft{}
	for _, u := range drafts {
		if u.State != "" && u.address.Known() && !u.Dormant {
			byState[u.State] = append(byState[u.State], u)
		}
	}
	for state, sharing := range byState {
		if len(sharing) == 1 {
			continue
		}
		var ids []string
		for _, u := range sharing {
			ids = append(ids, u.ID)
		}
		why := fmt.Sprintf("The %s have the same state, %s, and each would destroy what another made. ",
			nounWithNames("unit", ids), state)
		for _, u := range sharing {
			inOneDir := !slices.ContainsFunc(sharing, func(other *draft) bool { return other.Dir != u.Dir })
			if inOneDir && u.address.Type != "http" {
				u.Lacks.Workspace, u.sharesState = true, true
			} else {
				u.inputs.Problem("%sGive each its own %s, or leave one out in terrace.yaml:\nignore: [%q]", why,
					backend.KeySetting(u.address.Type), glob.Quote(sharing[len(sharing)-1].Dir))
			}
		}
	}
}

const maxProblems = 10

func summarise(problems []string) string {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(slices.Clip(problems[:maxProblems]), fmt.Sprintf("and %d more problems", more))
	}
	return strings.Join(problems, "\n\n")
}

// Causes splits a unit's Problem into its causes. Units that share a cause have the same text for it.
func (u Unit) Causes() []string {
	if u.Problem == "" {
		return nil
	}
	return strings.Split(u.Problem, "\n\n")
}
