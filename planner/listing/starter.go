package listing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/planner"
)

// Starter writes a terrace.yaml that changes nothing as it stands, with what a team may want next in its comments.
func Starter(repo *planner.Repo) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# Terrace found %s in %s without this file; `terrace layers` lists them.\n"+
		"# It says only what the code cannot. Every key is described in Terrace's docs/configuration.md.\n",
		english.Plural(len(repo.Units), "unit"), english.Plural(len(byLayer(repo.Units)), "layer"))
	writeEnvironments(&out, repo.Environments)
	out.WriteString("\n# Authors without write access whose pull requests are planned at once.\n" +
		"# trusted_authors: [\"renovate[bot]\"]\n")
	out.WriteString("\n# Directories that hold no layers.\n# ignore: [archive]\n")
	writeRemedies(&out, repo.Units)
	return printable(out.String())
}

func writeEnvironments(out *strings.Builder, environments []string) {
	isUnusable := func(name string) bool { return !config.IsEnvironmentName(name) }
	environments = slices.DeleteFunc(slices.Clone(environments), isUnusable)
	if len(environments) == 0 {
		return
	}
	out.WriteString("\n# Promotion order: each is applied before the next. " +
		"One approval is needed unless you say otherwise.\nenvironments:\n")
	for i, name := range environments {
		fmt.Fprintf(out, "  - name: %s\n", name)
		switch {
		case i == len(environments)-1:
			out.WriteString("    # approvers: [\"@org/team\"]  # one of them must approve\n" +
				"    # soak: 30m                 # since the one before was applied\n")
		case i == 0:
			out.WriteString("    # approvals: 0              # apply without approval\n")
		}
	}
}

// writeRemedies gathers the lines that the units' problems ask for.
func writeRemedies(out *strings.Builder, units []planner.Unit) {
	const shown = 10
	var entries []string
	for _, unit := range units {
		for _, remedy := range strings.Split(unit.Problem, "\nlayers:\n")[1:] {
			lines := strings.Split(remedy, "\n")
			if end := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, " ") }); end >= 0 {
				lines = lines[:end]
			}
			if entry := "# " + strings.Join(lines, "\n# ") + "\n"; len(entries) < shown && !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
	}
	if len(entries) > 0 {
		out.WriteString("\n# Some units cannot be planned until these values are known. One entry can cover many\n" +
			"# directories, with a dir such as \"stacks/*\" and values such as \"{name}/{environment}.tfstate\".\n# layers:\n" +
			strings.Join(entries, ""))
	}
}
