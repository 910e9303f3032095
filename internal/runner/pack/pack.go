// Package pack writes and reads size-capped archives of files that untrusted code had its hands on.
// The same files always give the same archive.
package pack

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zstd"
)

// The limits of an archive.
const (
	MaxPacked   = 64 << 20
	MaxUnpacked = 512 << 20
	MaxEntries  = 100_000
)

// ErrTooLarge means that an archive would pass a limit.
var ErrTooLarge = fmt.Errorf("over the limit of %d MB compressed, %d MB in all and %d files",
	MaxPacked>>20, MaxUnpacked>>20, MaxEntries)

// Entry is a file, a directory, or a symbolic link, whose Data is its target.
type Entry struct {
	Name string
	Mode fs.FileMode
	Data []byte
}

// The options are valid, so neither constructor can fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*MaxUnpacked))
		return decoder
	})
)

// Collect reads the named entries. Sockets, pipes and devices are left out.
func Collect(root *os.Root, names []string) (entries []Entry, err error) {
	if len(names) > MaxEntries {
		return nil, ErrTooLarge
	}
	room := int64(MaxUnpacked)
	for _, name := range names {
		info, err := root.Lstat(name)
		if err != nil {
			return nil, err
		}
		entry := Entry{Name: name, Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
		switch info.Mode().Type() {
		case fs.ModeDir:
		case fs.ModeSymlink:
			var target string
			target, err = root.Readlink(name)
			entry.Data = []byte(target)
		case 0:
			entry.Data, err = ReadFile(root, name, room)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		room -= int64(len(entry.Data))
		entries = append(entries, entry)
	}
	return entries, nil
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(root *os.Root, name string, limit int64) ([]byte, error) {
	file, size, err := openRegular(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s: %w", name, ErrTooLarge)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

// openRegular cannot be held up by a pipe that was put in a file's place.
func openRegular(root *os.Root, name string) (*os.File, int64, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Encode makes an archive.
func Encode(entries []Entry) ([]byte, error) {
	plain, err := toTar(entries)
	if err != nil {
		return nil, err
	}
	packed := encoder().EncodeAll(plain, nil)
	if len(packed) > MaxPacked {
		return nil, ErrTooLarge
	}
	return packed, nil
}

func toTar(entries []Entry) ([]byte, error) {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, entry := range entries {
		header, data := tar.Header{Name: entry.Name, Mode: int64(entry.Mode.Perm())}, entry.Data
		switch entry.Mode.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname, data = tar.TypeSymlink, string(data), nil
		default:
			header.Typeflag, header.Size = tar.TypeReg, int64(len(data))
		}
		if err := writer.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(data); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return buffer.Bytes(), err
}

// Decode reads an archive.
func Decode(packed []byte) (entries []Entry, err error) {
	plain, err := decoder().DecodeAll(packed, nil)
	if err != nil {
		return nil, err
	}
	for reader := tar.NewReader(bytes.NewReader(plain)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entry := Entry{Name: header.Name, Mode: header.FileInfo().Mode(), Data: []byte(header.Linkname)}
		if header.Typeflag == tar.TypeReg {
			if entry.Data, err = io.ReadAll(reader); err != nil {
				return nil, err
			}
		}
		entries = append(entries, entry)
	}
}

// Restore writes entries beneath root, in place of what is there. Nothing can lead it outside root.
func Restore(root *os.Root, entries ...Entry) error {
	for _, entry := range entries {
		if err := restore(root, entry); err != nil {
			return err
		}
	}
	return nil
}

func restore(root *os.Root, entry Entry) error {
	if info, err := root.Lstat(entry.Name); err == nil && info.IsDir() && entry.Mode.IsDir() {
		return nil
	}
	if err := errors.Join(root.MkdirAll(path.Dir(entry.Name), 0o755), root.RemoveAll(entry.Name)); err != nil {
		return err
	}
	switch entry.Mode.Type() {
	case fs.ModeSymlink:
		return root.Symlink(string(entry.Data), entry.Name)
	case fs.ModeDir:
		return errors.Join(root.Mkdir(entry.Name, 0o700), root.Chmod(entry.Name, entry.Mode.Perm()|0o700))
	}
	return errors.Join(root.WriteFile(entry.Name, entry.Data, 0o600), root.Chmod(entry.Name, entry.Mode.Perm()))
}
