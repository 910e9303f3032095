package local

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner"
)

// usuallyIgnored are files that people keep out of git, and that Terraform reads all the same.
var usuallyIgnored = regexp.MustCompile(`(\.tfvars(\.json)?|\.tfstate|^(.*_)?override\.(tf|tofu)(\.json)?|^\.terraform\.lock\.hcl)$`)

// addIgnored copies such files into the checkout, and returns their names by directory.
func (c *Comparison) addIgnored(checkout string) (map[string][]string, error) {
	target, err := os.OpenRoot(checkout)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	working, added := os.DirFS(c.tree.Root()), map[string][]string{}
	return added, fs.WalkDir(working, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && slices.Contains([]string{".git", ".terraform", ".terragrunt-cache", "node_modules"}, entry.Name()) {
			return fs.SkipDir // an ignored directory may well be unreadable
		}
		if entry.IsDir() || !usuallyIgnored.MatchString(entry.Name()) || c.isLeftoverState(name) {
			return nil
		}
		if _, err := target.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		data, err := fs.ReadFile(working, name)
		if err != nil {
			return err
		}
		added[path.Dir(name)] = append(added[path.Dir(name)], name)
		return errors.Join(target.MkdirAll(path.Dir(name), 0o755), target.WriteFile(name, data, 0o600))
	})
}

// isLeftoverState holds for local state in a root that has moved to a backend. Init would stop to ask about it.
func (c *Comparison) isLeftoverState(name string) bool {
	dir, _, _ := strings.Cut("./"+path.Dir(name), "/terraform.tfstate.d/")
	return path.Base(name) == "terraform.tfstate" && slices.ContainsFunc(c.head.Units, func(unit planner.Unit) bool {
		return unit.Dir == path.Clean(dir) && !unit.LocalState
	})
}
