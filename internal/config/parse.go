package config

import (
	"errors"
	"io/fs"

	"go.yaml.in/yaml/v4"
)

// File is the config's name, at the root of the repository.
const File = "terrace.yaml"

// Load reads the config of a tree. A missing file is the zero Config.
func Load(tree fs.FS) (Config, error) {
	data, err := fs.ReadFile(tree, File)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	}
	if err != nil {
		return Config{}, err
	}
	return Parse(data)
}

// Parse reads and validates a config.
func Parse(data []byte) (Config, error) {
	var cfg Config
	return cfg, yaml.Unmarshal(data, &cfg)
}
