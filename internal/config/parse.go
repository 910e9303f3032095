package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

// File is the config's name, at the root of the repository.
const File = "terrace.yaml"

const maxSize = 4 << 20

// An Error is a mistake at a place in a YAML file.
type Error struct {
	File         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Load reads the config of a tree. A missing file is the zero Config.
func Load(tree fs.FS) (Config, error) {
	data, err := fs.ReadFile(tree, File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Config{}, refuseMisnamed(tree)
	case err != nil:
		return Config{}, fmt.Errorf("reading %s: %w", File, err)
	}
	return Parse(data)
}

// refuseMisnamed fails if there is a file such as terrace.yml, whose gates would otherwise be silently ignored.
func refuseMisnamed(tree fs.FS) error {
	entries, err := fs.ReadDir(tree, ".")
	for _, entry := range entries {
		if name := strings.TrimPrefix(strings.ToLower(entry.Name()), "."); name == File || name == "terrace.yml" {
			return fmt.Errorf("%s is not read; make it a plain file named %s", entry.Name(), File)
		}
	}
	return err
}

// Parse reads and validates a config. It reports each mistake as an [*Error], up to ten.
func Parse(data []byte) (Config, error) {
	root, err := ReadYAML(File, data)
	if err != nil || root == nil {
		return Config{}, err
	}
	var cfg Config
	d := decoder{}
	d.decode(root, reflect.ValueOf(&cfg).Elem(), field{key: File})
	if len(d.errs) > 0 {
		return Config{}, errors.Join(d.errs...)
	}
	for i, author := range cfg.TrustedAuthors {
		cfg.TrustedAuthors[i] = strings.TrimPrefix(author, "@")
	}
	if cfg.Policies.Dir != "" {
		cfg.Policies.Dir = CleanDir(cfg.Policies.Dir)
	}
	return cfg, nil
}

// ReadYAML returns the one document in a file, or nil if it is empty.
func ReadYAML(file string, data []byte) (*yaml.Node, error) {
	if len(data) > maxSize {
		message := fmt.Sprintf("the file is larger than %d MB; describe similar layers with one pattern", maxSize>>20)
		return nil, &Error{file, 1, 1, message}
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(file, data, err)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, &Error{file, document.Line, document.Column, "a second YAML document starts here; remove the --- line"}
		}
		root = document.Content[0]
	}
}

func syntaxError(file string, data []byte, err error) error {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return &Error{file, 1, 1, err.Error()}
	}
	found := &Error{file, max(load.Mark.Line, 1), max(load.Mark.Column, 1), load.Message}
	if lines := bytes.Split(data, []byte("\n")); found.Line <= len(lines) {
		switch line := lines[found.Line-1]; {
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			found.Message += "; indent with spaces, not tabs"
		case hasNoBreakSpace(line) || found.Line > 1 && hasNoBreakSpace(lines[found.Line-2]):
			found.Message += "; replace the no-break space near here with a plain one"
		case bytes.HasPrefix(line, []byte("```")):
			found.Message += "; remove the ``` lines"
		case bytes.ContainsAny(line, "@*{"):
			found.Message += "; put quotes around a value that starts with @, * or {, or that holds {} inside [ ]"
		}
	}
	return found
}

func hasNoBreakSpace(line []byte) bool { return bytes.ContainsRune(line, '\u00a0') }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
