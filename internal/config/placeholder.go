package config

import (
	"regexp"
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
