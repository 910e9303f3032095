package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/terrace/terrace/internal/runner/sandbox"
)

const (
	filesName    = "files"
	applyingName = "applying" // there once an apply may have left state behind

	// ErroredState is the file to which an apply writes state that it cannot save.
	ErroredState = "errored.tfstate"

	// maxTempPath leaves room for a socket's name within the hundred bytes that its path may have.
	maxTempPath = 70
)

// A Workspace is one job's directories. The job may read Dir, and write only what Writable returns.
type Workspace struct {
	Dir   string
	Name  string // of the clone's directory
	Repo  string // the clone
	Temp  string // for TMPDIR
	Home  string
	Spare string // for what is neither the job's own files nor carried to its apply

	// The job can plant links, so its files are reached only through these.
	Files *os.Root // holds the clone and the temporary directory
	Root  *os.Root // the clone; nil before Checkout

	manager *Manager
	clone   *clone
	settled listing
	last    listing // of Files after the job's end; nil if none was made
}

// Open makes empty directories in a place. The clone will be in one that is named after the repository.
func (p *Place) Open(name string) (w *Workspace, err error) {
	if err := p.manager.clear(p.Dir); err != nil {
		return nil, err
	}
	files, temp := filepath.Join(p.Dir, filesName), "tmp"
	if name == temp {
		temp = "temp"
	}
	w = &Workspace{
		Dir: p.Dir, Name: name, Repo: filepath.Join(files, name), Temp: filepath.Join(files, temp),
		Home: filepath.Join(p.Dir, "home"), Spare: filepath.Join(p.Dir, "spare"), manager: p.manager,
		settled: listing{},
	}
	for _, dir := range []string{p.Dir, files, w.Temp, w.Home, w.Spare} {
		err = errors.Join(err, os.Mkdir(dir, 0o700))
	}
	if len(w.Temp) > maxTempPath {
		err = errors.Join(err, os.Symlink(w.Temp, shortLink(p.Dir)))
		w.Temp = shortLink(p.Dir)
	}
	if err == nil {
		w.Files, err = os.OpenRoot(files)
	}
	return w, err
}

// shortLink is a short way to a place's temporary directory. Like the place, it is the same in every job.
func shortLink(dir string) string { return filepath.Join(os.TempDir(), "terrace-"+nameOf(dir)) }

// Writable returns the directories that the job may write.
func (w *Workspace) Writable() []string { return []string{w.Files.Name(), w.Home, w.Spare} }

// BeginApply notes that the root module in dir may come to hold the only copy of a state.
func (w *Workspace) BeginApply(dir string) error {
	name := path.Join(dir, ErroredState)
	return errors.Join(
		w.Root.RemoveAll(name), // one from the repository would pass for this apply's
		os.WriteFile(filepath.Join(w.Dir, applyingName), []byte(path.Join(filesName, w.Name, name)), 0o600),
	)
}

// Close ends the job's processes and removes its directories. The clone is kept for the next job if it is clean.
// After a failure it must also be complete, since what is missing may be why.
func (w *Workspace) Close(failed bool) error {
	if err := w.manager.stop(w.Dir); err != nil {
		return errors.Join(err, w.closeRoots())
	}
	reusable := w.clone != nil && (!failed || w.Missing() == nil) && w.reset() == nil
	err := w.closeRoots()
	if reusable {
		err = errors.Join(err, w.manager.idle.put(w.clone, w.Repo))
	}
	return errors.Join(err, remove(w.Dir))
}

func (w *Workspace) closeRoots() error {
	if w.Root == nil {
		return w.Files.Close()
	}
	return errors.Join(w.Root.Close(), w.Files.Close())
}

// clear removes what a crash left in a place, unless state in it cannot be moved to safety.
func (m *Manager) clear(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		if err := m.stop(dir); err != nil {
			return err
		}
	}
	return remove(dir)
}

func remove(dir string) error { return errors.Join(os.RemoveAll(shortLink(dir)), removeAll(dir)) }

// stop ends a place's processes, and moves errored.tfstate to where nothing cleans up.
func (m *Manager) stop(dir string) error {
	sandbox.Kill(dir)
	name, err := os.ReadFile(filepath.Join(dir, applyingName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = m.rescue(path.Join(workDir, filepath.Base(dir), string(name)))
	}
	if err != nil {
		return fmt.Errorf("%s may hold state that was never saved, and it cannot be moved: %w", dir, err)
	}
	return nil
}

func (m *Manager) rescue(name string) error {
	resolved, err := filepath.EvalSymlinks(filepath.Join(m.dir, name))
	isLink := err == nil && resolved != filepath.Join(m.dir, name) // which is not Terraform's doing
	if errors.Is(err, fs.ErrNotExist) || isLink {
		return nil
	}
	root, err := os.OpenRoot(m.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	target := path.Join(erroredDir, fmt.Sprintf("%s-%d.tfstate", nameOf(name), time.Now().UnixNano()))
	if err := errors.Join(root.MkdirAll(erroredDir, 0o700), root.Rename(name, target)); err != nil {
		return err
	}
	m.logger.Error("an apply could not save its state; a copy is kept", "file", filepath.Join(m.dir, target))
	return nil
}
