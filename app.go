// Package terrace holds the GitHub App's manifest. The program is in cmd/terrace.
package terrace

import (
	_ "embed"

	"go.yaml.in/yaml/v4"
)

//go:embed app.yml
var appYAML []byte

// Manifest describes a GitHub App. Its JSON form is what GitHub's manifest flow takes.
type Manifest struct {
	Name         string            `json:"name"`
	URL          string            `json:"url"`
	Description  string            `json:"description"`
	Public       bool              `json:"public"`
	Permissions  map[string]string `json:"default_permissions" yaml:"default_permissions"`
	Events       []string          `json:"default_events" yaml:"default_events"`
	RedirectURL  string            `json:"redirect_url"`
	CallbackURLs []string          `json:"callback_urls"`
	Hook         struct {
		URL string `json:"url"`
	} `json:"hook_attributes"`
}

// App returns a fresh copy of app.yml.
func App() Manifest {
	var manifest Manifest
	if err := yaml.Unmarshal(appYAML, &manifest); err != nil {
		panic("app.yml: " + err.Error())
	}
	return manifest
}
