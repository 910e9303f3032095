package changeset

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/github/owners"
)

// ruleChange returns how the merge would loosen the base's rules, or nil if it would not.
func ruleChange(found deploy.Discoveries, trees snapshots, set *deploy.ChangeSet) (*deploy.RuleChange, error) {
	policies := trees.base.config.Policies.Dir
	base, baseErr := trees.base.gateRules(policies)
	merged, mergedErr := trees.merged.gateRules(policies)
	if err := errors.Join(baseErr, mergedErr, trees.base.tree.err(), trees.merged.tree.err()); err != nil {
		return nil, err
	}
	return found.RuleChange(set, base, merged), nil
}

// gateRules lists the files that hold rules, with those in the directory of policies if one is given.
func (s snapshot) gateRules(policies string) (deploy.Rules, error) {
	rules := deploy.Rules{Config: s.config, Broken: s.configErr != nil, Files: map[string]string{}}
	add := func(name string) {
		// Reading follows a symbolic link, whose own blob stays the same when its target is edited.
		if data, err := s.tree.ReadFile(name); err == nil {
			rules.Files[name] = fmt.Sprintf("%x", sha256.Sum256(data))
		} else if blob, ok := s.tree.BlobID(name); ok {
			rules.Files[name] = blob
		}
	}
	add(config.File)
	for _, name := range owners.Files {
		add(name)
	}
	if policies == "" {
		return rules, nil
	}
	err := fs.WalkDir(s.tree, policies, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			add(name)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return rules, nil
	}
	return rules, err
}
