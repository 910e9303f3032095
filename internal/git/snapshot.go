package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Snapshot returns the working tree as "git add --all" would see it: with uncommitted changes and untracked files, and
// without ignored ones. It writes nothing. A file that may differ from the index has no BlobID.
func (l *Local) Snapshot(ctx context.Context) (*Tree, error) {
	files, err := l.listFiles(ctx)
	if err != nil {
		return nil, err
	}
	return l.treeOf(files)
}

// SnapshotWithIgnored also has the ignored files that Terraform would load, such as var files with secrets.
func (l *Local) SnapshotWithIgnored(ctx context.Context) (*Tree, error) {
	files, err := l.listFiles(ctx)
	if err != nil {
		return nil, err
	}
	out, err := l.git.run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--",
		"*.tfvars", "*.tfvars.json", "*.tf", "*.tf.json", "*.tofu", "*.tofu.json", "*.tfbackend", "*.hcl")
	if err != nil {
		return nil, err
	}
	for _, name := range records(out) {
		if !isTerraformData(name) && !strings.HasSuffix(name, "/") {
			files = append(files, &node{path: name})
		}
	}
	return l.treeOf(files)
}

func (l *Local) treeOf(files []*node) (*Tree, error) {
	tree := newTree(workingFiles(l.Root()))
	for _, n := range files {
		present, err := l.inspect(n)
		if err == nil && present && !tree.hides(n.path) {
			err = tree.add(n)
		}
		if err != nil {
			return nil, err
		}
	}
	return tree.finish()
}

// hides reports whether a path is listed already, as in a conflict, or lies behind a link that replaced its directory.
func (t *Tree) hides(name string) bool {
	if t.nodes[name] != nil {
		return true
	}
	for t.nodes[name] == nil {
		name = path.Dir(name)
	}
	return !t.nodes[name].IsDir()
}

// listFiles returns the untracked files, then those in the index.
func (l *Local) listFiles(ctx context.Context) ([]*node, error) {
	changed, err := l.changed(ctx)
	if err != nil {
		return nil, err
	}
	out, err := l.git.run(ctx, "ls-files", "-z", "-v", "--others", "--exclude-standard", "--stage")
	if err != nil {
		return nil, err
	}
	var files []*node
	for _, record := range records(out) {
		tag, rest, _ := strings.Cut(record, " ")
		if tag == "?" {
			if name, nested := strings.CutSuffix(rest, "/"); isTerraformData(name) {
				continue
			} else if nested { // a repository of its own
				files = append(files, &node{path: name, mode: modeSubmodule})
			} else {
				files = append(files, &node{path: name})
			}
			continue
		}
		about, name, _ := strings.Cut(rest, "\t")
		fields := strings.Fields(about) // mode, id, stage
		n := &node{path: name, mode: modes[fields[0]]}
		if tag == "H" && !changed[name] || n.mode == modeSubmodule { // under other tags git does not look for changes
			n.id = fields[1]
		}
		if strings.EqualFold(tag, "S") {
			if _, err := os.Lstat(filepath.Join(l.Root(), name)); err != nil {
				return nil, fmt.Errorf(
					`%s is left out by a sparse checkout, and would look deleted; run "git sparse-checkout disable"`,
					name,
				)
			}
		}
		files = append(files, n)
	}
	return files, nil
}

// isTerraformData matches what running Terraform by hand leaves behind: gigabytes of providers, and no input.
func isTerraformData(name string) bool {
	return strings.Contains("/"+name, "/.terraform/") || strings.Contains("/"+name, "/.terragrunt-cache/")
}

// changed returns the tracked files that may differ from the index. Comparing would run the user's filters, so each is
// turned off.
func (l *Local) changed(ctx context.Context) (map[string]bool, error) {
	keys, err := l.git.run(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process|required)$`)
	if err != nil && !saidNo(err) {
		return nil, err
	}
	git := l.git
	for _, key := range records(keys) {
		git = git.with(setting{key, ""})
	}
	out, err := git.run(ctx, "ls-files", "-z", "--modified")
	changed := map[string]bool{}
	for _, name := range records(out) {
		changed[name] = true
	}
	return changed, err
}

// inspect fills in a file's kind and size from the disk.
func (l *Local) inspect(n *node) (present bool, err error) {
	info, err := os.Lstat(filepath.Join(l.Root(), n.path))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return false, nil
	case err != nil:
		return false, err
	case info.IsDir():
		return n.mode == modeSubmodule, nil
	case info.Mode().Type() == fs.ModeSymlink:
		n.mode = modeLink
	case !info.Mode().IsRegular():
		return false, nil
	case n.id != "" && n.mode != modeSubmodule, n.mode != 0 && runtime.GOOS == "windows":
		// The index knows better: some disks have neither links nor an executable bit.
	case info.Mode()&0o100 != 0:
		n.mode = modeExecutable
	default:
		n.mode = modeFile
	}
	n.size = info.Size()
	return true, nil
}

// workingFiles is the source of a snapshot: the root of the working tree.
type workingFiles string

func (workingFiles) close() {}

func (root workingFiles) read(files []*node, use func(*node, io.Reader) error) error {
	for _, n := range files {
		content, err := openWorkingFile(filepath.Join(string(root), n.path), n)
		if err != nil {
			return err
		}
		if err := errors.Join(use(n, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// openWorkingFile gives a link's target as its content, as git does.
func openWorkingFile(name string, n *node) (io.ReadCloser, error) {
	if n.mode == modeLink {
		if target, err := os.Readlink(name); err == nil {
			return io.NopCloser(strings.NewReader(filepath.ToSlash(target))), nil
		}
	}
	return os.Open(name)
}
