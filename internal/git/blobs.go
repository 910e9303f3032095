package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"sync"
)

// A source holds the contents of a tree's files.
type source interface {
	// read calls use with the content of each file in turn.
	read(files []*node, use func(*node, io.Reader) error) error
	close()
}

// blobs reads through one git cat-file process, started when first needed and again after any failure.
type blobs struct {
	git runner

	mu      sync.Mutex
	closed  bool
	process *exec.Cmd
	stderr  bytes.Buffer
	ask     io.WriteCloser
	answers *bufio.Reader
}

func (b *blobs) start() error {
	process := b.git.command(context.Background(), "cat-file", "--batch")
	b.stderr.Reset()
	process.Stderr = &b.stderr
	ask, err := process.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	b.process, b.ask, b.answers = process, ask, bufio.NewReaderSize(answers, 64<<10)
	return nil
}

func (b *blobs) read(files []*node, use func(*node, io.Reader) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return fs.ErrClosed
	}
	if b.process == nil {
		if err := b.start(); err != nil {
			return err
		}
	}
	var ids []byte
	for _, file := range files {
		ids = append(append(ids, file.id...), '\n')
	}
	if ask := b.ask; len(files) == 1 {
		_, _ = ask.Write(ids) // a failure shows as a missing answer
	} else {
		go func() { _, _ = ask.Write(ids) }() // git stops reading while its answers wait
	}
	for _, file := range files {
		if err := b.answer(file, use); err != nil {
			b.stop()
			if said := bytes.TrimSpace(b.stderr.Bytes()); len(said) > 0 {
				return fmt.Errorf("%w: %s", err, said)
			}
			return err
		}
	}
	return nil
}

func (b *blobs) answer(file *node, use func(*node, io.Reader) error) error {
	header, _ := b.answers.ReadString('\n')
	if header != fmt.Sprintf("%s blob %d\n", file.id, file.size) {
		return fmt.Errorf("git cannot read %q (blob %s)", file.path, file.id)
	}
	content := &io.LimitedReader{R: b.answers, N: file.size}
	if err := use(file, content); err != nil {
		return err
	}
	if _, err := b.answers.Discard(int(content.N) + 1); err != nil {
		return errors.New("git stopped in the middle of " + file.path)
	}
	return nil
}

func (b *blobs) stop() {
	if b.process != nil {
		_ = b.process.Process.Kill()
		_ = b.process.Wait()
		b.process = nil
	}
}

func (b *blobs) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stop()
	b.closed = true
}
