// Package config reads terrace.yaml, which says only what discovery cannot know.
package config

// Config is a validated terrace.yaml. The zero value is a repository without one.
type Config struct {
	Gates `yaml:",inline"`
}
