package providers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

const otherPlatform = "h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

func TestAVersionIsFetchedOnceAndInitAcceptsIt(t *testing.T) {
	m, dir := newMirror(t, "1.0.0", "1.1.0", "2.0.0"), t.TempDir()
	store := m.store(t, dir)
	var jobs sync.WaitGroup
	for range 4 {
		request := job(t, files{"main.tf": requiring("~> 1.0")})
		jobs.Go(func() {
			if _, err := store.Install(t.Context(), request); err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()

	request := job(t, files{"main.tf": requiring("< 2.0.0")})
	installOne(t, m.store(t, dir), request) // after a restart
	must(t, m.run(t.Context(), request, "init"))
	m.mustHaveServed(t, 1)
	if locked, err := Locked(request.Dir); err != nil || !maps.Equal(locked, map[string]string{widget: "1.1.0"}) {
		t.Errorf("locked %v: %v", locked, err)
	}
}

func TestLockFileChecksums(t *testing.T) {
	m := newMirror(t, "1.0.0", "1.1.0")
	store := m.store(t, t.TempDir())
	locked := func(hashes ...string) Request {
		return job(t, files{"main.tf": requiring(">= 1"), LockFile: locking(widget, "1.0.0", hashes...)})
	}

	// Made on another platform, so only the archive's checksum can match.
	provider := installOne(t, store, locked(otherPlatform, archiveHash("1.0.0")))
	request := locked(archiveHash("1.0.0"), otherPlatform)
	installOne(t, store, request)
	must(t, m.run(t.Context(), request, "init"))
	installOne(t, store, locked(provider.Hash))
	m.mustHaveServed(t, 1)

	mustFail(t, store, locked(otherPlatform, archiveHash("1.1.0")), "checksum")
	if again := installOne(t, store, locked(provider.Hash)); again.Dir != provider.Dir {
		t.Errorf("a wrong lock file moved the package to %s", again.Dir)
	}

	// Another version's checksum does not select that version's package.
	newer := installOne(t, store, job(t, files{"main.tf": requiring("1.1.0")}))
	mustFail(t, store, locked(newer.Hash), "checksum")
}

func TestFaultyRequestsNameTheirCause(t *testing.T) {
	store := newMirror(t, "1.0.0").store(t, t.TempDir())
	for cause, code := range map[string]files{
		"init -upgrade":         {"main.tf": requiring(">= 2"), LockFile: locking(widget, "1.0.0", otherPlatform)},
		"no available releases": {"main.tf": requiring(">= 2")},
		"no exact version":      {"main.tf": requiring(">= 1"), LockFile: locking(widget, "../../1.0.0", otherPlatform)},
		"host/namespace/type":   {"main.tf": requiring(">= 1"), LockFile: locking("../../x", "1.0.0", otherPlatform)},
		"line 1":                {"main.tf": requiring(">= 1"), LockFile: "<<<<<<< HEAD\n"},
	} {
		mustFail(t, store, job(t, code), cause)
	}
}

func TestARefusedSourceIsNotFetched(t *testing.T) {
	m := newMirror(t, "1.0.0")
	request := job(t, files{"main.tf": requiring(">= 1")})
	request.Allow = func(string) error { return errors.New("not on the list") }
	mustFail(t, m.store(t, t.TempDir()), request, "not on the list")
	m.mustHaveServed(t, 0)
}

func TestAFloatingVersionHoldsForItsPullRequest(t *testing.T) {
	m := newMirror(t, "1.0.0")
	version := func(pull *pins) string {
		request := job(t, files{"main.tf": requiring(">= 1")})
		request.Pins = pull
		return installOne(t, m.store(t, t.TempDir()), request).Version // on another worker each time
	}
	first := &pins{}
	before := version(first)
	m.versions.Store(&[]string{"1.0.0", "1.1.0"})
	if got := []string{before, version(first), version(&pins{})}; fmt.Sprint(got) != "[1.0.0 1.0.0 1.1.0]" {
		t.Errorf("before a release, after it, and in a new pull request: %v", got)
	}
}

func TestRemoteModulesConstrainTheVersion(t *testing.T) {
	repository := testenv.Files(
		t,
		files{"main.tf": `module "inner" { source = "./inner" }`, "inner/main.tf": requiring("< 1.1.0")},
	)
	for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@example.test commit -qm m"} {
		must(t, exec.Command("git", append([]string{"-C", repository}, strings.Fields(args)...)...).Run())
	}
	m := newMirror(t, "1.0.0", "1.1.0")
	request := job(
		t,
		files{"main.tf": fmt.Sprintf(`module "remote" { source = "git::file://%s" }`, filepath.ToSlash(repository))},
	)
	must(t, m.run(t.Context(), request, "get"))
	request.Needs, _ = scan(request.Dir, false)
	if got := installOne(t, m.store(t, t.TempDir()), request).Version; got != "1.0.0" {
		t.Errorf("chose %s", got)
	}
	must(t, m.run(t.Context(), request, "init"))
	m.mustHaveServed(t, 1)
}

func TestOpenTofuKeepsTheVersionThatTerraformLocked(t *testing.T) {
	m := newMirror(t, "1.0.0", "1.1.0")
	request := job(
		t,
		files{
			"main.tf": `provider "null" {}`,
			LockFile:  locking("registry.terraform.io/hashicorp/null", "1.0.0", otherPlatform),
		},
	)
	request.Tool, request.OpenTofu = testenv.Tool(t, "tofu"), true
	request.Needs, _ = scan(request.Dir, true)
	if got := installOne(
		t,
		m.store(t, t.TempDir()),
		request,
	); got.Source != "registry.opentofu.org/hashicorp/null" ||
		got.Version != "1.0.0" {
		t.Errorf("installed %v", got)
	}
	must(t, m.run(t.Context(), request, "init"))
	m.mustHaveServed(t, 1)
}

func TestAPackageThatChangedIsVerifiedAgain(t *testing.T) {
	program := filepath.Join(widget, "1.0.0", platform, "terraform-provider-widget")
	shelf := testenv.Files(t, files{program: "1.0.0"})
	home := testenv.Files(
		t,
		files{"rc": fmt.Sprintf("provider_installation {\n filesystem_mirror {\n path = %q\n }\n}\n", shelf)},
	)
	store, err := NewStore(t.TempDir(), []string{"HOME=" + home, "TF_CLI_CONFIG_FILE=" + filepath.Join(home, "rc")})
	must(t, err)
	provider := installOne(t, store, job(t, files{"main.tf": requiring("1.0.0")}))

	must(t, os.WriteFile(filepath.Join(shelf, program), []byte("something else"), 0o644))
	mustFail(
		t,
		store,
		job(t, files{"main.tf": requiring("1.0.0"), LockFile: locking(widget, "1.0.0", provider.Hash)}),
		"checksum",
	)

	must(t, store.Clean(0))
	if _, err := os.Stat(filepath.Join(shelf, program)); err != nil {
		t.Errorf("cleaning reached the operator's mirror: %v", err)
	}
}

func TestAJobsLinksLeadNoWriteOutOfIt(t *testing.T) {
	store := newMirror(t, "1.0.0").store(t, t.TempDir())
	outside := testenv.Files(t, files{"lock": "# shared\n"})
	causes := map[string]string{".terraform": "is a link", ".terraform/providers": "escapes", LockFile: ""}
	for link, cause := range causes {
		request := job(t, files{"main.tf": requiring("1.0.0")})
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(request.Dir, link)), 0o755))
		if cause == "" {
			must(t, os.Symlink(filepath.Join(outside, "lock"), filepath.Join(request.Dir, link)))
			installOne(t, store, request)
		} else {
			must(t, os.Symlink(outside, filepath.Join(request.Dir, link)))
			mustFail(t, store, request, cause)
		}
	}
	entries, _ := os.ReadDir(outside)
	if text, _ := os.ReadFile(filepath.Join(outside, "lock")); len(entries) != 1 || string(text) != "# shared\n" {
		t.Errorf("outside are now %v, and the lock file holds %q", entries, text)
	}
}

func TestAModuleWithItsOwnMirrorIsLeftToInit(t *testing.T) {
	m := newMirror(t, "1.0.0")
	request := job(t, files{"main.tf": requiring("1.0.0"), "terraform.d/plugins/README": ""})
	if installed, err := m.store(t, t.TempDir()).Install(t.Context(), request); err != nil || installed != nil {
		t.Errorf("installed %v: %v", installed, err)
	}
}

func TestCleanRemovesOnlyWhatIsUnused(t *testing.T) {
	m := newMirror(t, "1.0.0", "1.1.0")
	store := m.store(t, t.TempDir())
	install := func(version string) Provider {
		return installOne(t, store, job(t, files{"main.tf": requiring(version)}))
	}
	unused, used := install("1.0.0"), install("1.1.0")
	for _, provider := range []Provider{unused, used} {
		must(t, os.Chtimes(filepath.Join(filepath.Dir(provider.Dir), receiptFile), time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	install("1.1.0")
	must(t, store.Clean(time.Hour))
	install("1.1.0")
	m.mustHaveServed(t, 2)
	install("1.0.0")
	m.mustHaveServed(t, 3)
}

func TestInitTakesPackagesFromAFilledCache(t *testing.T) {
	m := newMirror(t, "1.0.0", "1.1.0")
	store := m.store(t, t.TempDir())
	installOne(t, store, job(t, files{"main.tf": requiring("1.1.0")}))
	environ := m.environ
	for _, code := range []files{
		{"main.tf": requiring(">= 1")},
		{"main.tf": requiring(">= 1"), LockFile: locking(widget, "1.0.0", otherPlatform, archiveHash("1.0.0"))},
	} {
		request, cache := job(t, code), t.TempDir()
		_, err := store.FillCache(t.Context(), cache, nil, request)
		must(t, err)
		m.environ = append(CacheVariables(cache), environ...)
		must(t, m.run(t.Context(), request, "init"))
	}
	m.mustHaveServed(t, 2)
}

func TestInitsOwnChoiceGivesWayToAPin(t *testing.T) {
	m, pull := newMirror(t, "1.0.0"), &pins{}
	first := job(t, files{"main.tf": requiring("< 2, >= 1")})
	first.Pins = pull
	installOne(t, m.store(t, t.TempDir()), first)
	m.versions.Store(&[]string{"1.0.0", "1.1.0"})
	for want, before := range map[string]map[string]string{"1.0.0": nil, "1.1.0": {widget: "1.1.0"}} {
		request := job(t, files{"main.tf": requiring("< 2, >= 1")})
		must(t, m.run(t.Context(), request, "init"))
		moved, err := Hold(t.Context(), request.Dir, before, pull, "")
		must(t, errors.Join(err, m.run(t.Context(), request, "init")))
		if locked, err := Locked(request.Dir); err != nil || locked[widget] != want || moved != (before == nil) {
			t.Errorf("locked %v and moved %v, want %s: %v", locked, moved, want, err)
		}
	}
}
