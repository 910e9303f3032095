// Package tfconfig knows which files Terraform and OpenTofu load, parses them within limits, and reads the few facts
// that running a module depends on. It evaluates nothing but literals, and leaves mistakes for Terraform to report.
package tfconfig

import (
	"io/fs"
	"slices"
	"strings"
)

const (
	terraform = ".tf"
	openTofu  = ".tofu"
)

// IsJSON reports whether a file is in HCL's JSON syntax.
func IsJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// split returns the parts of a configuration file's name, such as "main", ".tf" and ".json".
// Other files have no language.
func split(name string) (stem, language, json string) {
	plain := strings.TrimSuffix(name, ".json")
	for _, language := range []string{terraform, openTofu} {
		if stem, ok := strings.CutSuffix(plain, language); ok && !strings.HasPrefix(name, ".") {
			return stem, language, name[len(plain):]
		}
	}
	return "", "", ""
}

// IsCode reports whether either tool loads a file of this name as configuration.
func IsCode(name string) bool {
	_, language, _ := split(name)
	return language != ""
}

// TerraformTwin returns the name of the file that OpenTofu passes over for this one, if this is a .tofu file.
func TerraformTwin(name string) (string, bool) {
	stem, language, json := split(name)
	return stem + terraform + json, language == openTofu
}

// IsAutoVars reports whether Terraform loads a var file of this name without being told to.
func IsAutoVars(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// Choose picks from a directory's sorted file names those that Terraform loads, or OpenTofu, in the order of merging.
func Choose(names []string, tofu bool) (primary, overrides []string) {
	for _, name := range names {
		stem, language, json := split(name)
		if language == "" || language == openTofu && !tofu {
			continue
		}
		if language == terraform && tofu {
			if _, replaced := slices.BinarySearch(names, stem+openTofu+json); replaced {
				continue
			}
		}
		if stem == "override" || strings.HasSuffix(stem, "_override") {
			overrides = append(overrides, name)
		} else {
			primary = append(primary, name)
		}
	}
	return primary, overrides
}

// List returns the names of the files in dir that the tool loads, with override files last.
func List(fsys fs.FS, dir string, tofu bool) ([]string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	primary, overrides := Choose(names, tofu)
	return append(primary, overrides...), err
}

// SteersTerraform reports whether an environment variable bears on a plan's state or values.
func SteersTerraform(name string) bool {
	return name == "TF_WORKSPACE" || strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(name, "TF_CLI_ARGS")
}
