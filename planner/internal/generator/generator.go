// Package generator reads the files of the programs that write Terraform code and that Terrace cannot run: Terramate,
// Atmos and CDKTF.
package generator

import (
	"path"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/layout"
	"github.com/terrace/terrace/planner/internal/trace"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A Root is a directory in which a generator has Terraform run.
type Root struct {
	Config  string // the file that makes it so
	Problem string // why its code is not all in the repository

	files   []string
	watches []trace.Watch
	modules []string // those that its missing code calls
	after   []string // directories

	reads     []read
	modulesIn string // a directory in which its missing code may call any module
}

// A read is a path that is opened from a directory. It may have holes.
type read struct{ dir, path string }

// Upstreams lists the directories whose units apply first. The root may be nil.
func (r *Root) Upstreams() []string {
	if r == nil {
		return nil
	}
	return r.after
}

// AddInputs notes the files that may feed the root.
func (r *Root) AddInputs(inputs *trace.Inputs) {
	for _, file := range r.files {
		inputs.Add(file, nil)
	}
	for _, watch := range r.watches {
		inputs.Watch(watch, nil)
	}
	for _, read := range r.reads {
		inputs.Read(read.dir, read.path)
	}
	if r.modulesIn != "" {
		inputs.WatchModulesIn(r.modulesIn)
	}
	unknown := func(string, eval.Value) eval.Value { return eval.Unknown }
	for _, dir := range r.modules {
		inputs.Trace(trace.Run{Dir: dir, Tofu: true, Workspace: eval.Unknown, Variable: unknown})
	}
}

type finder struct {
	*trace.Session
	inventory *layout.Inventory
	roots     map[string]*Root
}

// Roots finds the generators' roots, by directory.
func Roots(session *trace.Session, inventory *layout.Inventory) map[string]*Root {
	f := finder{session, inventory, map[string]*Root{}}
	f.readTerramate()
	for _, file := range f.atmosFiles() {
		if !inventory.IsSample(path.Dir(file)) {
			f.readAtmos(file)
		}
	}
	for _, file := range inventory.CDKTF {
		if !inventory.IsSample(path.Dir(file)) {
			f.readCDKTF(file)
		}
	}
	return f.roots
}

const orIgnore = "or leave it to that tool, under `ignore` in " + config.File

func (f finder) text(file string) []byte {
	text, _ := f.Text(file)
	return []byte(strings.TrimPrefix(text, tfconfig.ByteOrderMark))
}

func (f finder) isDir(name string) bool {
	target, err := f.Tree.Resolve(name)
	return err == nil && target.Kind == tree.Dir
}
