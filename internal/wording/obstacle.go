package wording

import (
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/markdown"
)

const maxConflictsListed = 5

// Unreadable is the obstacle of a repository that cannot be fetched.
func Unreadable(err error) string {
	return "Terrace cannot read the repository, and keeps trying:\n\n" + fence(err.Error())
}

// Conflict is the obstacle of a head that cannot be merged with its base.
func Conflict(files []string) string {
	names := code(strings.Join(first(files, maxConflictsListed), ", "))
	return "This pull request conflicts with its base in " + names + ". Merge or rebase, and push."
}

// Unplannable is the obstacle of commits that are too large, or that share no history.
func Unplannable(err error) string {
	return "This pull request cannot be planned: " + code(err.Error())
}

// Undiscoverable is the obstacle of a tree whose layers cannot be listed.
func Undiscoverable(err error) string {
	return "The layers cannot be discovered:\n\n" + markdown.Fence(err.Error())
}

// InvalidConfig is the obstacle of a merge whose terrace.yaml is not valid.
func InvalidConfig(err error) string {
	return "`terrace.yaml` is not valid:\n\n" + markdown.Fence(err.Error())
}

// GatesUnknown is the obstacle of a default branch whose terrace.yaml is not valid.
func GatesUnknown(err error) string {
	return "The default branch's `terrace.yaml` is not valid, so its gates are unknown. " +
		"Repair it in a pull request of its own.\n\n" + markdown.Fence(err.Error())
}

// TooManyUnits is the obstacle of a pull request that changes more units than the limit.
func TooManyUnits(changed, limit int) string {
	return fmt.Sprintf("This pull request changes %d units, and Terrace takes at most %d. Split it.", changed, limit)
}
