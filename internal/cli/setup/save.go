package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/internal/storage/store"
)

// The files that are saved.
const (
	KeyFile = "terrace.pem"
	EnvFile = "terrace.env"
)

// Saved is a registered App and where its secrets are.
type Saved struct {
	App              github.Registration
	KeyFile, EnvFile string
}

// InstallURL is the page that installs the App on repositories.
func (s Saved) InstallURL() string { return s.App.URL + "/installations/new" }

func prepareDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(dir, "'\r\n") {
		return "", fmt.Errorf("a settings file cannot name %q, for its quote or line break; give another --dir", dir)
	}
	for _, name := range []string{EnvFile, KeyFile} {
		if path := filepath.Join(dir, name); exists(path) {
			return "", fmt.Errorf(`%s exists, and setup never overwrites; `+
				`check that App with "terrace doctor", or give another --dir`,
				path)
		}
	}
	if err := probe(dir); err != nil {
		return "", fmt.Errorf("cannot save the App's key: %w; give another --dir", err)
	}
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func probe(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".terrace-")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (p Plan) save(app github.Credentials) (Saved, error) {
	keyFile, err := create(filepath.Join(p.Dir, KeyFile), app.Key)
	if err != nil {
		return Saved{}, err
	}
	envFile, err := create(filepath.Join(p.Dir, EnvFile), fmt.Sprintf(`# Settings of the GitHub App %s
# Keep this file out of git, and back it up: without the store key, Terrace's records cannot be read.
TERRACE_PUBLIC_URL=%s
TERRACE_GITHUB_API_URL=%s
TERRACE_APP_ID=%d
TERRACE_APP_KEY_FILE=%s
TERRACE_WEBHOOK_SECRET=%s
TERRACE_CLIENT_ID=%s
TERRACE_CLIENT_SECRET=%s
TERRACE_STORE_KEY=%s
`, app.URL, p.PublicURL, p.APIURL, app.ID, envValue(keyFile), app.WebhookSecret,
		app.ClientID, app.ClientSecret, store.NewKey()))
	return Saved{App: app.Registration, KeyFile: keyFile, EnvFile: envFile}, err
}

// create writes a file that only its owner can read. If path has been taken since Prepare, it uses a
// name beside it: GitHub shows these secrets only once.
func create(path, content string) (string, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		file, err = os.CreateTemp(filepath.Dir(path), "terrace-*"+filepath.Ext(path))
	}
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}

// envValue quotes a path only if it must, since Docker's env files keep quotes as part of the value.
func envValue(path string) string {
	if strings.ContainsAny(path, " #$\"\\") {
		return "'" + path + "'"
	}
	return path
}
