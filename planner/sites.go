package planner

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/eval"
)

// A ReadSite is a block through which a unit reads another's outputs.
type ReadSite struct {
	Type string `json:"type"` // "terraform_remote_state", "tfe_outputs", or Terragrunt's "dependency"
	Name string `json:"name"`
	// Where tells the block's instances apart: arguments such as "config.key", with a regular expression for each.
	Where map[string]string `json:"where,omitempty"`
	File  string            `json:"file,omitempty"` // of a dependency; the unit's own file comes after its includes
}

// ReadSites lists the blocks through which a unit reads an upstream.
func (r *Repo) ReadSites(id, upstream string) []ReadSite { return r.detail(id).sites[upstream] }

func (u *draft) noteSite(upstreams []*draft, site ReadSite) {
	same := func(other ReadSite) bool {
		return other.Type == site.Type && other.Name == site.Name && other.File == site.File &&
			maps.Equal(other.Where, site.Where)
	}
	for _, upstream := range upstreams {
		if u.sites == nil {
			u.sites = map[string][]ReadSite{}
		}
		if !slices.ContainsFunc(u.sites[upstream.ID], same) {
			u.sites[upstream.ID] = append(u.sites[upstream.ID], site)
		}
	}
}

// patternsOf turns arguments with holes into regular expressions.
func patternsOf(arguments map[string]string) map[string]string {
	patterns := map[string]string{}
	for name, value := range arguments {
		if strings.Trim(cmp.Or(value, eval.Hole), eval.Hole) != "" {
			patterns[name] = "^" + strings.ReplaceAll(regexp.QuoteMeta(value), eval.Hole, ".*") + "$"
		}
	}
	return patterns
}
