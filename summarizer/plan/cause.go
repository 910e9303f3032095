package plan

import "github.com/terrace/terrace/summarizer/diff"

// findCauses links a replacement to the one that forces it: a value that it took from the other is now unknown.
// changes[i] summarises resources[i].
func findCauses(resources []*resource, changes []Change) {
	owners := ownersOf(resources)
	for i, r := range resources {
		for _, path := range r.Change.replacePaths.Items {
			if len(path.Items) == 0 || !r.Change.after.Get(path.Items[0].Text).Any(isUnknown) {
				continue
			}
			r.Change.before.Get(path.Items[0].Text).Any(func(v diff.Value) bool {
				owner, ok := owners[v.Text]
				if ok && owner != i && changes[i].CausedBy == "" {
					changes[i].CausedBy = changes[owner].Address
				}
				return ok
			})
		}
	}
}

// ownersOf maps the values that replacements lose, such as ids, to the resources that had them.
func ownersOf(resources []*resource) map[string]int {
	owners := map[string]int{}
	for _, isID := range []bool{false, true} { // others repeat an id, so the resource that has it as its own wins
		for i, r := range resources {
			for _, v := range r.Change.before.Items {
				lost := r.Change.action.Replaces() && v.Text != "" && isUnknown(r.Change.after.Get(v.Key))
				if lost && (v.Key == "id") == isID && !borrows(r, v.Text) {
					owners[v.Text] = i
				}
			}
		}
	}
	return owners
}

// borrows reports whether a resource takes its id from what it is attached to, as a bucket's policy does.
func borrows(r *resource, id string) bool {
	for _, path := range r.Change.replacePaths.Items {
		if len(path.Items) == 0 {
			continue
		}
		if name := path.Items[0].Text; r.Change.before.Get(name).Text == id && isUnknown(r.Change.after.Get(name)) {
			return true
		}
	}
	return false
}

func isUnknown(v diff.Value) bool { return v.Kind == diff.Unknown }
