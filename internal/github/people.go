package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// User is a person or a bot. Logins can change hands; IDs cannot. A deleted account is the zero User.
type User struct {
	ID    int64  `json:"ID"`
	Login string `json:"Login"`
	Bot   bool   `json:"Bot"`
}

type userJSON struct {
	ID          int64
	Login, Type string
}

func (j userJSON) user() User { return User{ID: j.ID, Login: j.Login, Bot: j.Type == "Bot"} }

// Permission is a level of access to a repository. Maintain counts as Write, and triage as Read.
type Permission int

// The levels, each of which includes those before it.
const (
	None Permission = iota
	Read
	Write
	Admin
)

func (p Permission) String() string { return [...]string{"none", "read", "write", "admin"}[p] }

// Permission is what login may do here now. Someone GitHub does not know has None.
func (r *Repo) Permission(ctx context.Context, login string) (Permission, error) {
	if login == "" {
		return None, nil
	}
	path := r.path("/collaborators/%s/permission", url.PathEscape(login))
	grant, err := get[struct{ Permission string }](ctx, r.api, path)
	if errors.Is(err, ErrNotFound) {
		return None, nil
	}
	return map[string]Permission{"read": Read, "write": Write, "admin": Admin}[grant.Permission], err
}

// Writers lists everyone who can push.
func (r *Repo) Writers(ctx context.Context) ([]User, error) {
	users, err := list[userJSON](ctx, r.api, r.path("/collaborators?permission=push"), "")
	return convert(users, userJSON.user), err
}

// ErrNoTeam means that a team does not exist, or that the App cannot see it.
var ErrNoTeam = errors.New("no such team, or the App cannot see it")

// InTeam reports whether login is an active member of team, written "org/slug" or "@org/slug".
func (r *Repo) InTeam(ctx context.Context, team, login string) (bool, error) {
	org, slug, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(team, "@")), "/")
	if strings.Trim(org, ".") == "" || strings.Trim(slug, ".") == "" {
		return false, fmt.Errorf("%s: %w", team, ErrNoTeam)
	}
	if login == "" {
		return false, nil
	}
	path := "orgs/" + url.PathEscape(org) + "/teams/" + url.PathEscape(slug)
	membership, err := get[struct{ State string }](ctx, r.api, path+"/memberships/"+url.PathEscape(login))
	if !errors.Is(err, ErrNotFound) {
		return membership.State == "active", err
	}
	if _, err = get[struct{}](ctx, r.api, path); errors.Is(err, ErrNotFound) {
		return false, fmt.Errorf("%s: %w", team, ErrNoTeam)
	}
	return false, err
}
