// Package owners reads CODEOWNERS as GitHub does: a bad line is skipped and the rest stand.
package owners

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// GitHub ignores a file of this size or more.
const maxSize = 3 << 20

var (
	word  = regexp.MustCompile(`(?:\\.|[^\s\\])+`)
	owner = regexp.MustCompile(`^(@[\w.-]+(/[\w.-]+)?|[^@\s]+@[^@\s]+)$`)
)

// Files are the places where GitHub looks for CODEOWNERS, in order.
var Files = []string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"}

// Rules are the lines of a CODEOWNERS file.
type Rules []rule

type rule struct {
	globs  []string
	owners []string
}

// Load reads the first CODEOWNERS file that GitHub would find.
func Load(tree fs.FS) (Rules, error) {
	for _, name := range Files {
		data, err := fs.ReadFile(tree, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || len(data) >= maxSize {
			return nil, err
		}
		return Parse(string(data)), nil
	}
	return nil, nil
}

// Parse reads the text of a CODEOWNERS file.
func Parse(text string) Rules {
	var rules Rules
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		words := word.FindAllString(line, -1)
		if comment := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		isNoOwner := func(w string) bool { return !owner.MatchString(w) }
		if len(words) > 0 && words[0][0] != '!' && !slices.ContainsFunc(words[1:], isNoOwner) {
			rules = append(rules, rule{globs(words[0]), words[1:]})
		}
	}
	return rules
}

func globs(pattern string) []string {
	quoter := strings.NewReplacer(`\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	glob := quoter.Replace(strings.Trim(pattern, "/"))
	if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		glob = "**/" + glob
	}
	switch {
	case pattern == "/":
		return []string{"**"}
	case strings.HasSuffix(pattern, "/"):
		return []string{glob + "/**/*"}
	case strings.HasSuffix(pattern, "/*"):
		return []string{glob}
	default:
		return []string{glob, glob + "/**/*"}
	}
}

// Of returns a file's owners. The last matching line wins.
func (r Rules) Of(file string) []string {
	for _, rule := range slices.Backward(r) {
		if slices.ContainsFunc(rule.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }) {
			return rule.owners
		}
	}
	return nil
}
