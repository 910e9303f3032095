package tools_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/runner/tools"
	"github.com/terrace/terrace/internal/testkit/testenv"
	"github.com/terrace/terrace/planner"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

var must = testenv.Must

func program(version string) string {
	return "#!/bin/sh\necho '{\"terraform_version\": \"" + version + "\"}'\n"
}

// install puts a program in a new directory that gives its version, and notes each time it is asked.
func install(t *testing.T, name, version string) string {
	dir := t.TempDir()
	script := program(version) + "printf x >>" + dir + "/asked\n"
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	return dir
}

// A site serves signed releases of both tools.
type site struct {
	files     map[string][]byte
	mirrors   tools.Mirrors
	downloads atomic.Int32
}

func newKey(t *testing.T) (signer *openpgp.Entity, public string) {
	signer, err := openpgp.NewEntity(
		"releases",
		"",
		"releases@example.com",
		&packet.Config{Algorithm: packet.PubKeyAlgoEdDSA},
	)
	must(t, err)
	var text strings.Builder
	writer, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, signer.Serialize(writer))
	must(t, writer.Close())
	return signer, text.String()
}

func archives(t *testing.T, version string) (terraform, tofu []byte) {
	var zipped, tarred bytes.Buffer
	binary := program(version)
	zipper := zip.NewWriter(&zipped)
	file, err := zipper.Create("terraform")
	must(t, err)
	fmt.Fprint(file, binary)
	must(t, zipper.Close())
	compressor := gzip.NewWriter(&tarred)
	archive := tar.NewWriter(compressor)
	must(t, archive.WriteHeader(&tar.Header{Name: "tofu", Size: int64(len(binary)), Mode: 0o755}))
	fmt.Fprint(archive, binary)
	must(t, archive.Close())
	must(t, compressor.Close())
	return zipped.Bytes(), tarred.Bytes()
}

func newSite(t *testing.T, versions ...string) *site {
	s := &site{files: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, ok := s.files[r.URL.Path]
		switch extension := filepath.Ext(r.URL.Path); {
		case !ok:
			w.WriteHeader(http.StatusNotFound)
		case extension == ".json":
			w.Header().Set("Content-Type", "application/json")
		case extension == ".zip" || extension == ".gz":
			s.downloads.Add(1)
		}
		_, _ = w.Write(data)
	}))
	t.Cleanup(server.Close)
	signer, key := newKey(t)
	s.mirrors = tools.Mirrors{
		Terraform: tools.Mirror{URL: server.URL, Key: key},
		OpenTofu:  tools.Mirror{URL: server.URL + "/", Key: key},
	}
	publish := func(dir, name, sumsName, signatureName string, data []byte) {
		sums := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(data), name)
		var signature bytes.Buffer
		must(t, openpgp.DetachSign(&signature, signer, bytes.NewReader(sums), nil))
		s.files[dir+name], s.files[dir+sumsName], s.files[dir+signatureName] = data, sums, signature.Bytes()
	}
	var terraforms, tofus []string
	for _, v := range versions {
		zipped, tarred := archives(t, v)
		dir, name, sums := "/terraform/"+v+"/", "terraform_"+v+"_"+platform+".zip", "terraform_"+v+"_SHA256SUMS"
		publish(dir, name, sums, sums+".sig", zipped)
		release := fmt.Sprintf(`{"name": "terraform", "version": %q, "shasums": %q, "shasums_signature": "%[2]s.sig",
			"builds": [{"os": %q, "arch": %q, "filename": %q, "url": %q}]}`,
			v, sums, runtime.GOOS, runtime.GOARCH, name, server.URL+dir+name)
		s.files[dir+"index.json"] = []byte(release)
		terraforms = append(terraforms, fmt.Sprintf("%q: %s", v, release))

		name, sums = "tofu_"+v+"_"+platform+".tar.gz", "tofu_"+v+"_SHA256SUMS"
		publish("/v"+v+"/", name, sums, sums+".gpgsig", tarred)
		tofus = append(tofus, fmt.Sprintf(`{"id": %q, "files": [%q, %q, "%[3]s.gpgsig"]}`, v, name, sums))
	}
	s.files["/terraform/index.json"] = []byte(`{"name": "terraform", "versions": {` + strings.Join(terraforms, ",") + "}}")
	s.files["/api.json"] = []byte(`{"versions": [` + strings.Join(tofus, ",") + "]}")
	return s
}

func TestABinaryOnPathThatFitsIsUsed(t *testing.T) {
	tofu, old, recent := install(t, "tofu", "1.12.0"), install(t, "terraform", "1.5.7"), install(t, "terraform", "1.9.8")
	mirrors := newSite(t).mirrors
	finder := tools.NewFinder(
		t.TempDir(),
		strings.Join([]string{tofu, old, recent}, string(filepath.ListSeparator)),
		mirrors,
	)
	for tool, want := range map[planner.Tool]string{
		{}:                      "terraform 1.5.7",
		{Constraint: "~> 1.9"}:  "terraform 1.9.8",
		{Version: "v1.9.8"}:     "terraform 1.9.8",
		{Name: "tofu"}:          "tofu 1.12.0",
		{Constraint: ">= 1.12"}: "no terraform >= 1.12 is on PATH, and downloading it failed",
		{Constraint: "newest"}:  "is not a version constraint",
		{Version: "../../bin"}:  "is not a version",
		{Name: "../sh"}:         "unknown tool",
	} {
		binary, err := finder.Find(t.Context(), tool)
		if err == nil && binary.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %s, %v; want %s", tool, binary.Path, err, want)
		}
	}
	if asked, _ := os.ReadFile(old + "/asked"); string(asked) != "x" {
		t.Errorf("asked for the version %d times", len(asked))
	}
	if binary, err := tools.NewFinder(
		t.TempDir(),
		tofu,
		mirrors,
	).Find(
		t.Context(),
		planner.Tool{},
	); err != nil ||
		binary.Name != tools.OpenTofu {
		t.Errorf("with only OpenTofu installed: %s, %v", binary.Path, err)
	}
}

func TestAMissingVersionIsDownloadedOnce(t *testing.T) {
	for _, name := range []string{tools.Terraform, tools.OpenTofu} {
		s, dir := newSite(t, "1.8.0", "1.9.0", "1.10.0", "1.11.0-rc1", "2.0.0"), t.TempDir()
		find := func(finder *tools.Finder, tool planner.Tool, want string) {
			tool.Name = name
			binary, err := finder.Find(t.Context(), tool)
			if content, _ := os.ReadFile(binary.Path); string(content) != program(want) {
				t.Errorf("%+v: got %q, %v; want %s", tool, content, err, want)
			}
		}
		finder := tools.NewFinder(dir, "", s.mirrors)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { find(finder, planner.Tool{Constraint: "~> 1.8"}, "1.10.0") })
		}
		group.Wait()
		find(tools.NewFinder(dir, "", s.mirrors), planner.Tool{}, "1.10.0")
		find(finder, planner.Tool{Version: "1.11.0-rc1"}, "1.11.0-rc1")
		if s.downloads.Load() != 2 {
			t.Errorf("%s: %d downloads", name, s.downloads.Load())
		}
	}
}

func TestAnUnverifiedDownloadIsNotKept(t *testing.T) {
	_, otherKey := newKey(t)
	for want, spoil := range map[string]func(*site){
		"signature": func(s *site) { s.mirrors.Terraform.Key, s.mirrors.OpenTofu.Key = otherKey, otherKey },
		"checksum": func(s *site) {
			zip, tarball := archives(t, "other")
			s.files["/terraform/1.9.0/terraform_1.9.0_"+platform+".zip"] = zip
			s.files["/v1.9.0/tofu_1.9.0_"+platform+".tar.gz"] = tarball
		},
	} {
		for _, name := range []string{tools.Terraform, tools.OpenTofu} {
			s, dir := newSite(t, "1.9.0"), t.TempDir()
			spoil(s)
			_, err := tools.NewFinder(dir, "", s.mirrors).Find(t.Context(), planner.Tool{Name: name})
			if left, _ := filepath.Glob(
				dir + "/*/*",
			); err == nil || !strings.Contains(strings.ToLower(err.Error()), want) ||
				len(left) > 0 {
				t.Errorf("%s with a bad %s: %v, and %v remain", name, want, err, left)
			}
		}
	}
}

func TestWhatEachVersionCanDo(t *testing.T) {
	for name, want := range map[string]string{
		"terraform 0.15.2": "too old", "terraform 0.15.3": "", "terraform 1.14.9": "", "terraform 1.15.0": "init",
		"tofu 1.7.3": "", "tofu 1.9.1": "init workspace", "tofu 1.11.0": "init workspace apply",
	} {
		tool, number, _ := strings.Cut(name, " ")
		binary := tools.Binary{Name: tool, Version: version.Must(version.NewVersion(number))}
		lacksVariables := func(command string) bool { return !binary.TakesVariables(command) }
		got := strings.Join(slices.DeleteFunc([]string{"init", "workspace", "apply"}, lacksVariables), " ")
		if err := binary.Usable(); err != nil && strings.Contains(err.Error(), "0.15.3 or later") {
			got = "too old"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
