package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A tree over these limits is refused while it is listed.
const (
	MaxFiles    = 500_000
	MaxTreeSize = 8 << 30
	// MaxReadSize is the largest file that a Tree reads into memory. A clone has larger ones too.
	MaxReadSize = 128 << 20

	maxPath = 4096
)

// ErrTooLarge means that a tree or a file is over a limit.
var ErrTooLarge error = refusal("too large")

func readTree(ctx context.Context, git runner, id string) (*Tree, error) {
	if _, err := Version(); err != nil {
		return nil, err
	}
	// The listing is read as it comes: a few small objects can describe billions of files.
	listing, stop := context.WithCancel(ctx)
	defer stop()
	cmd := git.command(listing, "ls-tree", "-r", "-l", "-z", "--full-tree", id)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	tree := newTree(&blobs{git: git})
	if err := tree.addListing(bufio.NewReaderSize(out, 64<<10)); err != nil {
		stop()
		_ = cmd.Wait()
		return nil, err
	}
	if err := cmd.Wait(); err != nil {
		return nil, errors.Join(ctx.Err(), &failure{"ls-tree", strings.TrimSpace(stderr.String()), err})
	}
	return tree.finish()
}

func newTree(from source) *Tree {
	return &Tree{source: from, nodes: map[string]*node{".": {path: ".", mode: modeDir}}}
}

// addListing reads records of the form "MODE TYPE ID SIZE\tPATH".
func (t *Tree) addListing(listing *bufio.Reader) error {
	for {
		record, err := listing.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("list the repository: %w", err)
		}
		about, name, _ := strings.Cut(string(record[:len(record)-1]), "\t")
		fields := strings.Fields(about)
		if len(fields) != 4 || modes[fields[0]] == 0 {
			return fmt.Errorf("git listed %q in an unknown way: %q", name, about)
		}
		n := &node{path: name, mode: modes[fields[0]], id: fields[2]}
		if n.size, err = strconv.ParseInt(fields[3], 10, 64); err != nil && n.mode != modeSubmodule {
			return fmt.Errorf(
				"the repository lacks the content of %q; if it is a partial clone, clone it without --filter",
				name,
			)
		}
		if err := t.add(n); err != nil {
			return err
		}
	}
}

// add refuses what git itself would not check out.
func (t *Tree) add(n *node) error {
	if len(n.path) > maxPath || (n.mode == modeLink && n.size > maxPath) {
		return fmt.Errorf("the path or link %.80q is %w: the limit is %d bytes", n.path, ErrTooLarge, maxPath)
	}
	for part := range strings.SplitSeq(n.path, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return fmt.Errorf("the repository holds the unsafe path %q; remove it", n.path)
		}
	}
	if t.size += n.size; t.size > MaxTreeSize || len(t.nodes) > MaxFiles {
		return fmt.Errorf(
			"the repository is %w: the limits are %d files and directories, and %d GiB",
			ErrTooLarge,
			MaxFiles,
			MaxTreeSize>>30,
		)
	}
	if t.nodes[n.path] != nil {
		return fmt.Errorf("the repository holds %q twice; remove one", n.path)
	}
	t.files = append(t.files, n)
	for {
		t.nodes[n.path] = n
		dir := path.Dir(n.path)
		if parent := t.nodes[dir]; parent != nil && !parent.IsDir() {
			return fmt.Errorf("the repository holds %q twice; remove one", dir)
		} else if parent != nil {
			parent.children = append(parent.children, n)
			return nil
		}
		n = &node{path: dir, mode: modeDir, children: []*node{n}}
	}
}

// finish sorts the directories, and reads what is needed to tell what each path is.
func (t *Tree) finish() (*Tree, error) {
	for _, n := range t.nodes {
		slices.SortFunc(n.children, func(a, b *node) int { return strings.Compare(a.path, b.path) })
	}
	isLink := func(n *node) bool { return n.mode == modeLink }
	err := t.scan(isLink, func(n *node, content []byte) { n.target = string(content) })
	if err == nil {
		err = t.findPointers()
	}
	if err != nil {
		_ = t.Close()
		return nil, err
	}
	return t, nil
}

// scan reads the wanted files in one batch.
func (t *Tree) scan(wanted func(*node) bool, use func(*node, []byte)) error {
	var files []*node
	for _, n := range t.files {
		if wanted(n) {
			files = append(files, n)
		}
	}
	if len(files) == 0 {
		return nil
	}
	return t.source.read(files, func(n *node, from io.Reader) error {
		content, err := io.ReadAll(from)
		use(n, content)
		return err
	})
}

// findPointers finds the files that stand for content in Git LFS. Only a repository that uses LFS pays for the search.
func (t *Tree) findPointers() error {
	usesLFS := false
	err := t.scan(
		func(n *node) bool { return n.mode.IsRegular() && n.Name() == ".gitattributes" && n.size <= MaxReadSize },
		func(_ *node, content []byte) { usesLFS = usesLFS || bytes.Contains(content, []byte("filter=lfs")) },
	)
	if err != nil || !usesLFS {
		return err
	}
	t.pointers = map[*node]bool{}
	hasPointersSize := func(n *node) bool { return n.mode.IsRegular() && n.size >= 100 && n.size < MaxPointerSize }
	return t.scan(hasPointersSize, func(n *node, content []byte) { t.pointers[n] = IsPointer(content) })
}

// MaxPointerSize is more than any file has that stands for one in Git LFS.
const MaxPointerSize = 1024

// IsPointer reports whether a file stands for one in Git LFS.
func IsPointer(content []byte) bool {
	return bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/")) &&
		bytes.Contains(content, []byte("\noid sha256:"))
}

var _ interface {
	fs.ReadLinkFS
	fs.ReadDirFS
	fs.ReadFileFS
	fs.StatFS
} = (*Tree)(nil)
