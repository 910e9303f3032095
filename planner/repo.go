package planner

import (
	"errors"
	"io/fs"

	"github.com/terrace/terrace/internal/config"
)

// Repo is what discovery found in one tree.
type Repo struct {
	Units        []Unit
	Environments []string
	Cycles       [][]string
	Warnings     []string
}

type Cache struct{}

func NewCache() *Cache { return &Cache{} }
func Discover(tree fs.FS, cfg config.Config, cache *Cache) (*Repo, error) {
	return nil, errors.ErrUnsupported
}
func (r *Repo) Unit(id string) (Unit, bool)                                          { return Unit{}, false }
func (r *Repo) Fingerprint(id string) string                                         { return "" }
func (r *Repo) Inputs(id string) []string                                            { return nil }
func (r *Repo) Locate(id, module, typ, name string) (file string, line int, ok bool) { return }
func (r *Repo) Affected(files []string) []Change                                     { return nil }
func Compare(base, head *Repo) []Change                                              { return nil }
func Order(environments []string, cfg config.Config) []string                        { return nil }
func MatchEnvironment(word string, environments []string) (string, bool)             { return "", false }
