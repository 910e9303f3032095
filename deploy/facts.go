package deploy

import (
	"slices"
	"strings"
	"time"
)

// Facts is what GitHub last said of a pull request.
type Facts struct {
	Title, URL          string
	Open, Merged, Draft bool
	Author              Person
	Trusted             bool // its code may run without a writer's say-so
	Head                string
	Branch              string `json:",omitempty"` // the head's
	Base, DefaultBranch string
	Reviews             []Review          // oldest first
	Checks              map[string]string `json:",omitempty"` // conclusions on the head, if the gates name any
	Writers             []Person          `json:",omitempty"` // nil if not known
	MissingTeams        []string          `json:",omitempty"` // named by the rules, but unknown to GitHub
}

// Person is a GitHub account. The zero value is somebody unknown.
type Person struct {
	ID    int64
	Login string
	Bot   bool `json:",omitempty"`
}

// Member is a person with their rights in the repository.
type Member struct {
	Person
	Writer bool     `json:",omitempty"`
	Admin  bool     `json:",omitempty"`
	Teams  []string `json:",omitempty"` // as "@org/team", of those that the rules name
}

// is says whether one of the names, each "@user" or "@org/team", stands for this member.
func (m Member) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		same := func(own string) bool { return strings.EqualFold(own, name) }
		return same("@"+m.Login) || slices.ContainsFunc(m.Teams, same)
	})
}

// Review states that carry a verdict. Comments and unsent drafts do not.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Dismissed        = "DISMISSED"
)

// Review is one review, timed by GitHub's clock.
type Review struct {
	ID     int64
	By     Member
	State  string
	Commit string
	At     time.Time
}

// Source names code: a head merged into a base, or the base alone.
type Source struct {
	Base string
	Head string `json:",omitempty"`
	Tree string
}
