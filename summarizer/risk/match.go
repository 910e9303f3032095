package risk

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/glob"
)

// MatchAny reports whether text fits one of the globs.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.MatchText(pattern, text) })
}

// MatchAttribute reports whether a glob fits a run of whole names in a dotted path:
// "ingress", "cidr_blocks" and "ingress.cidr_blocks" all fit ingress.cidr_blocks.
func MatchAttribute(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !glob.HasWildcard(pattern) && !strings.Contains(path, pattern) {
			return false
		}
		return glob.MatchText("*."+pattern+".*", "."+path+".")
	})
}
