package tree

import (
	"path"
	"slices"
	"strings"
)

// Copy makes the tree look as if a generator had copied a directory to dir. The copy can be entered by name, but no
// listing of its parent shows it. Copy must not run beside other calls.
func (t *Tree) Copy(from, dir string) {
	t.copies[dir] = t.Origin(from)
	t.Make(dir)
}

// Make is Copy for a directory whose content is unknown.
func (t *Tree) Make(dir string) {
	for _, ancestor := range Upwards(dir) {
		t.made[ancestor] = true
	}
}

// Origin returns the path in the repository that a path in a copy comes from. Any other path is its own origin.
func (t *Tree) Origin(name string) string {
	template, ok := t.template(name)
	if !ok || t.isListed(name) && !t.isListed(template) {
		return name
	}
	return template
}

func (t *Tree) template(name string) (string, bool) {
	if len(t.copies) == 0 {
		return "", false
	}
	for _, dir := range Upwards(name) {
		if from, ok := t.copies[dir]; ok {
			return path.Join(from, Rel(dir, name)), true
		}
	}
	return "", false
}

func (t *Tree) isListed(name string) bool {
	listing, _ := t.List(path.Dir(name))
	return kindIn(listing, path.Base(name)) != Missing
}

// Entries is List for a directory that may not be there, or may be a copy.
func (t *Tree) Entries(dir string) []Entry {
	listing, _ := t.List(dir)
	template, ok := t.template(dir)
	if !ok {
		return listing
	}
	copied, _ := t.List(template)
	listing = slices.Concat(copied, listing)
	slices.SortStableFunc(listing, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(listing, func(a, b Entry) bool { return a.Name == b.Name })
}
