package local

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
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
		if entry.IsDir() || !usuallyIgnored.MatchString(entry.Name()) {
			return nil
		}
		if _, err := target.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		data, err := fs.ReadFile(working, name)
		if err != nil {
			c.failUnitsIn(path.Dir(name), err)
			// As in git's checkouts, a link to itself: whatever else reads the file fails too, and does not just miss it.
			return errors.Join(target.MkdirAll(path.Dir(name), 0o755), target.Symlink(entry.Name(), name))
		}
		added[path.Dir(name)] = append(added[path.Dir(name)], name)
		return errors.Join(target.MkdirAll(path.Dir(name), 0o755), target.WriteFile(name, data, 0o600))
	})
}

func (c *Comparison) failUnitsIn(dir string, err error) {
	for i := range c.Changes {
		if unit := &c.Changes[i].Unit; unit.Dir == dir && unit.Problem == "" {
			unit.Problem = err.Error() + "; make it readable, or remove it"
		}
	}
}
