package git

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func estate(b *testing.B, size, history int) (*origin, string) {
	o := newOrigin(b)
	first := o.grow("main", "", 1, func(int) files {
		all := files{}
		for i := range size {
			all[fmt.Sprintf("team%d/layer%d/file%d.tf", i/500, i/10, i)] = strings.Repeat(fmt.Sprintln("# line of file", i), 40)
		}
		return all
	})
	return o, o.grow("main", first, history, counter("main.tf"))
}

// BenchmarkPush is git's share of the time from a webhook to Terraform on a warm mirror, the server's work included.
func BenchmarkPush(b *testing.B) {
	for _, size := range []struct{ files, commits int }{{1000, 10}, {1000, 50_000}, {3000, 1000}, {30_000, 1000}} {
		b.Run(fmt.Sprintf("files=%d/commits=%d", size.files, size.commits), func(b *testing.B) {
			o, base := estate(b, size.files, size.commits)
			head := o.git("rev-parse", base+"~5")
			m := o.mirror(base)
			push := func() {
				b.StopTimer()
				head = o.grow("head", head, 1, counter("head.tf"))
				b.StartTimer()
				revision, err := m.Revision(b.Context(), o.remote, Target{Base: base, Head: head})
				check(b, err)
				check(b, revision.Clone(b.Context(), b.TempDir()+"/clone"))
			}
			push()
			for b.Loop() {
				push()
			}
		})
	}
}

func BenchmarkFirstFetch(b *testing.B) {
	o, commit := estate(b, 1000, 50_000)
	for b.Loop() {
		o.mirror(commit)
	}
}

func BenchmarkTree(b *testing.B) {
	for _, size := range []int{3000, 30_000} {
		o, commit := estate(b, size, 1)
		m, id := o.mirror(commit), o.treeOf(commit)
		for _, read := range []bool{false, true} {
			b.Run(fmt.Sprintf("files=%d/read=%v", size, read), func(b *testing.B) {
				for b.Loop() {
					tree, err := m.Tree(b.Context(), id)
					check(b, err)
					check(b, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
						if read && err == nil && !entry.IsDir() {
							_, err = tree.ReadFile(name)
						}
						return err
					}))
					check(b, tree.Close())
				}
			})
		}
	}
}
