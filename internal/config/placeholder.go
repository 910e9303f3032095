package config

import (
	"regexp"
	"strings"
)

// The placeholders that every layer entry may use, besides those its dir captures.
const (
	PlaceholderDir         = "dir"         // the root's directory
	PlaceholderName        = "name"        // the last part of it
	PlaceholderEnvironment = "environment" // the unit's label
	PlaceholderRegion      = "region"
	PlaceholderLayer       = "layer" // only where dir captures it; it names the layer
)

// placeholder also matches ${name} and {{name}}, which are other programs' syntax and stay as they are.
var placeholder = regexp.MustCompile(`[${]?\{[a-z][a-z0-9_]*\}`)

// Expand replaces each {placeholder} in text.
func Expand(text string, value func(name string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match[1] == '{' {
			return match
		}
		return value(match[1 : len(match)-1])
	})
}

// Placeholders lists the placeholders in text.
func Placeholders(text string) (names []string) {
	Expand(text, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// A Pattern is a glob over paths in which each {placeholder} captures all or part of one segment.
type Pattern struct{ re *regexp.Regexp }

var patternToken = regexp.MustCompile(`(?s)\\.|/\*\*$|\*\*/?|\{[^{}]*\}|.`)

// NewPattern compiles a glob with *, **, ?, {a,b} and {placeholders}. A backslash quotes the next character.
func NewPattern(glob string) Pattern {
	return Pattern{regexp.MustCompile("(?s)^" + translate(strings.ToValidUTF8(glob, "?")) + "$")}
}

func translate(glob string) string {
	return patternToken.ReplaceAllStringFunc(glob, func(token string) string {
		switch names := Placeholders(token); {
		case token == "/**":
			return "(?:/.*)?"
		case token == "**/":
			return "(?:.*/)?"
		case token == "**":
			return ".*"
		case token == "*":
			return "[^/]*"
		case token == "?":
			return "[^/]"
		case len(names) == 1:
			return "(?P<" + names[0] + ">[^/]+)"
		case len(token) > 1 && token[0] == '{':
			choices := strings.Split(token[1:len(token)-1], ",")
			for i, choice := range choices {
				choices[i] = translate(choice)
			}
			return "(?:" + strings.Join(choices, "|") + ")"
		case len(token) > 1 && token[0] == '\\':
			token = token[1:]
		}
		return regexp.QuoteMeta(token)
	})
}

// Match returns what the placeholders capture in name. One that appears twice must capture the same text.
func (p Pattern) Match(name string) (map[string]string, bool) {
	match := p.re.FindStringSubmatch(name)
	if match == nil {
		return nil, false
	}
	captured := map[string]string{}
	for i, key := range p.re.SubexpNames()[1:] {
		if earlier, ok := captured[key]; ok && earlier != match[i+1] {
			return nil, false
		}
		captured[key] = match[i+1]
	}
	return captured, true
}

// QuoteGlob returns the glob that matches only name.
func QuoteGlob(name string) string { return globQuoter.Replace(name) }

var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)
