package reconcile

import (
	"context"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/record"
)

// place is a repository, as git and the API reach it.
type place struct {
	*github.Repo
	cloneURL string
}

func (p place) remote() git.Remote { return git.Remote{URL: p.cloneURL, Token: p.GitToken} }

func (r *Reconciler) changeSet(ctx context.Context, repo place, commits record.Commits) (*deploy.ChangeSet, error) {
	return r.Changes.Read(ctx, repo.ID().ID, repo.remote(), changeset.Commits(commits))
}
