package relay

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	proto "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/terrace/terrace/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(handshake.MagicCookieKey) == "" {
		m.Run()
		return
	}
	if err := tf6server.Serve(labSource, func() proto.ProviderServer { return &lab{stopped: make(chan struct{})} }); err != nil {
		log.Fatal(err)
	}
}

const (
	labSource  = "example.test/terrace/lab"
	requireLab = `terraform {
	  required_providers {
	    lab = { source = "` + labSource + `" }
	  }
	}
	`
)

// labWorker returns a worker whose mirror has the lab provider and the real test providers.
func labWorker(t *testing.T, tool string) *worker {
	mirror, platform := t.TempDir(), runtime.GOOS+"_"+runtime.GOARCH
	place := func(program, dir string) {
		target := filepath.Join(mirror, dir)
		must(t, os.MkdirAll(filepath.Dir(target), 0o755))
		if os.Link(program, target) != nil { // another file system
			text, err := os.ReadFile(program)
			must(t, errors.Join(err, os.WriteFile(target, text, 0o755)))
		}
	}
	self, err := os.Executable()
	must(t, err)
	place(self, filepath.Join(labSource, "1.0.0", platform, "terraform-provider-lab"))
	shelf := filepath.Join(testenv.ProviderMirror(t), "registry.terraform.io")
	programs, err := filepath.Glob(filepath.Join(shelf, "hashicorp", "*", "*", platform, "*"))
	must(t, err)
	registry := map[string]string{"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}[tool]
	for _, program := range programs {
		place(program, registry+program[len(shelf):])
	}
	return newWorker(t, tool, mirror)
}
