package github

import (
	"context"
	"net/url"
)

// File returns a file of at most 1 MB as it is in a commit, or ErrNotFound.
func (r *Repo) File(ctx context.Context, commit, name string) ([]byte, error) {
	path := r.path("/contents/%s?ref=%s", escapeBranch(name), url.QueryEscape(commit))
	file, err := get[struct{ Content []byte }](ctx, r.api, path)
	return file.Content, err
}
