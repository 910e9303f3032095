// Package local plans what a working tree changes, on the user's own machine, and never writes to that tree.
package local

import (
	"context"

	"github.com/terrace/terrace/internal/changeset"
	"github.com/terrace/terrace/internal/git"
)

// Comparison is a working tree set against its base.
type Comparison struct {
	changeset.Local
	Base string

	tree *git.Local
}

// Compare finds the units that differ between the working tree around dir and the commit where it left base.
// An empty base means the default branch.
func Compare(ctx context.Context, dir, base string) (*Comparison, error) {
	tree, err := git.Open(dir)
	if err == nil && base == "" {
		base, err = tree.DefaultBase(ctx)
	}
	if err != nil {
		return nil, err
	}
	changes, err := changeset.OfWorkingTree(ctx, tree, base)
	if err != nil {
		return nil, err
	}
	return &Comparison{Local: *changes, Base: base, tree: tree}, nil
}
