// Package layout recognises how a repository is laid out: which directories are roots, and in which environments
// each of them runs, with which files.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// An Inventory lists the files of a repository that bear on its layout.
type Inventory struct {
	CodeDirs   []string // those with configuration files
	Terragrunt []string // terragrunt.hcl files
	Stacks     []string // terragrunt.stack.hcl files
	Terramate  []string // its configuration files
	Atmos      []string // atmos.yaml files
	CDKTF      []string // cdktf.json files
	Warnings   []string

	loader                *source.Loader
	code                  map[string]bool
	settingsPaths         []string // files that may be var files or backend files
	roots                 map[string]*Root
	above                 map[string]bool            // directories with a root at or beneath them
	settings              map[string][]*settingsFile // by scope
	withBackendFiles      map[string][]string        // the roots that have any, by parent directory
	peersWithBackendFiles map[string]bool            // the peerPattern of each of those roots
}

// NewInventory walks a tree.
func NewInventory(loader *source.Loader) (*Inventory, error) {
	s := &Inventory{loader: loader, code: map[string]bool{}}
	return s, s.walk(".")
}

func (s *Inventory) walk(dir string) error {
	entries, err := s.loader.Tree.List(dir)
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s cannot be read, so any layers in it are missing: %v", dir, err))
	} else if err != nil {
		return fmt.Errorf("listing %s: %w", dir, err)
	}
	for _, entry := range entries {
		switch name := tree.Join(dir, entry.Name); {
		case entry.Name == "node_modules" || entry.Name == ".external_modules":
		case entry.Kind == tree.Dir:
			if err := s.walk(name); err != nil {
				return err
			}
		case tfconfig.IsCode(entry.Name):
			if !s.code[dir] {
				s.code[dir], s.CodeDirs = true, append(s.CodeDirs, dir)
			}
		case entry.Name == "terragrunt.hcl" || entry.Name == "terragrunt.hcl.json":
			s.Terragrunt = append(s.Terragrunt, name)
		case entry.Name == "terragrunt.stack.hcl":
			s.Stacks = append(s.Stacks, name)
		case strings.HasSuffix(name, ".tm.hcl") || strings.HasSuffix(name, ".tm") || strings.HasSuffix(name, ".tmgen"):
			s.Terramate = append(s.Terramate, name)
		case words("atmos.yaml atmos.yml .atmos.yaml .atmos.yml").has(entry.Name):
			s.Atmos = append(s.Atmos, name)
		case entry.Name == "cdktf.json":
			s.CDKTF = append(s.CDKTF, name)
		case mayBeSettings(name):
			s.settingsPaths = append(s.settingsPaths, name)
		}
	}
	return nil
}

func (s *Inventory) module(dir string) *source.Module { return s.loader.Module(dir, true) }

// siblings lists the other directories beside dir.
func (s *Inventory) siblings(dir string) (names []string) {
	for _, entry := range s.loader.Tree.Entries(path.Dir(dir)) {
		if entry.Kind == tree.Dir && entry.Name != path.Base(dir) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// A vocabulary is a set of lower-case words.
type vocabulary []string

func words(list string) vocabulary { return strings.Fields(list) }

func (v vocabulary) has(word string) bool { return slices.Contains(v, strings.ToLower(word)) }
