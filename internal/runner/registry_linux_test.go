package runner_test

import (
	"archive/zip"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestModulesFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	var versions atomic.Value
	versions.Store(`{"version": "1.2.0"}`)
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch version := path.Base(path.Dir(r.URL.Path)); path.Base(r.URL.Path) {
		case "terraform.json":
			fmt.Fprint(w, `{"modules.v1": "/modules/"}`)
		case "versions":
			fmt.Fprintf(w, `{"modules": [{"versions": [%s]}]}`, versions.Load())
		case "download":
			w.Header().Set("X-Terraform-Get", "/"+version+"/m.zip")
			w.WriteHeader(http.StatusNoContent)
		default:
			archive := zip.NewWriter(w)
			defer archive.Close()
			file, _ := archive.Create("main.tf")
			fmt.Fprintf(file, "variable \"name\" {}\noutput \"v\" { value = \"${var.name} %s\" }", version)
		}
	}))
	defer registry.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})
	f := setUp(t, withVariables("SSL_CERT_FILE="+testenv.Files(t, files{"ca.pem": string(certificate)})+"/ca.pem"))
	source := strings.TrimPrefix(registry.URL, "https://") + "/acme/m/any"
	job := f.job(fmt.Sprintf(`module "m" {
			source  = %q
			version = "~> 1.2"
			name    = "app"
		}
		output "v" { value = module.m.v }`, source))
	job.Pins = &runner.MemoryPins{}
	planned := f.plan(job)
	versions.Store(`{"version": "1.2.0"}, {"version": "1.3.0"}`)
	f.apply(job, planned)
	f.wantOutput("v", "app 1.2.0")

	unit := include + sourceBlock("tfr://"+source+"?version=1.3.0") + `inputs = { name = "unit" }`
	f.deploy(f.terragruntJob("app", files{"live/app/terragrunt.hcl": unit}))
	f.wantOutput("v", "unit 1.3.0")
}
