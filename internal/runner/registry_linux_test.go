package runner_test

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace/terrace/internal/runner/pack"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestModulesFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	archive, err := pack.Tar([]pack.Entry{{Name: "main.tf", Mode: 0o644, Data: []byte(`output "v" { value = "from the registry" }`)}})
	must(t, err)
	var requests atomic.Int32
	registry := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/.well-known/terraform.json":
			fmt.Fprint(w, `{"modules.v1": "/modules/"}`)
		case "/modules/acme/m/any/versions":
			fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.2.0"}]}]}`)
		case "/modules/acme/m/any/1.2.0/download":
			w.Header().Set("X-Terraform-Get", "/m.tar.gz")
			w.WriteHeader(http.StatusNoContent)
		default:
			compressor := gzip.NewWriter(w)
			defer compressor.Close()
			_, _ = compressor.Write(archive)
		}
	}))
	defer registry.Close()
	authority := testenv.Files(t, files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw}))})
	f := setUp(t, withVariables("SSL_CERT_FILE="+authority+"/ca.pem"))
	source := strings.TrimPrefix(registry.URL, "https://") + "/acme/m/any"
	job := f.job(fmt.Sprintf("module \"m\" {\n source = %q\n version = \"1.2.0\"\n}\noutput \"v\" { value = module.m.v }", source))
	f.plan(job)
	fetched := requests.Load()
	f.deploy(job)
	f.wantOutput("v", "from the registry")
	wrapped := f.terragruntJob("other", files{"live/other/terragrunt.hcl": include + fmt.Sprintf(`terraform { source = "tfr://%s?version=1.2.0" }`, source)})
	if !f.plan(wrapped).Summary.HasChanges() || requests.Load() != fetched {
		t.Errorf("%d requests after the first fetch", requests.Load()-fetched)
	}
}
