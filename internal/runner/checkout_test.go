package runner_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

// reporting is plan code that fails with what a script prints.
const reporting = `data "external" "probe" { program = ["sh", "-c", "sh probe.sh >&2; exit 1"] }`

func TestACloneIsUsedAgainOnlyCleanAndWithinItsScope(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(o *runner.Options) { o.NoRelay = true })
	tree := files{"kept": "same size", "gone": "x", "app/.terraform/environment": "planted", "app/probe.sh": `
		cd .. && test "$(cat kept)" = "same size" -a -e gone -a ! -e new -a ! -e app/.terraform/environment || exit
		touch -r kept new; printf 'same SIZE' >kept; touch -r new kept; rm gone
		printf '{"born": "%s"}' "$(stat -c '%i %w' app/main.tf)"`}
	job := f.job(`data "external" "probe" { program = ["sh", "probe.sh"] }
		output "born" { value = data.external.probe.result.born }`, tree)
	first := f.plan(job).Summary.Digest
	if f.plan(job).Summary.Digest != first {
		t.Error("the clone was not used again")
	}
	job.Scope = "another pull request"
	if f.plan(job).Summary.Digest == first {
		t.Error("another pull request got the same clone")
	}
}

func TestLargeFilesAreFetched(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(`output "text" { value = file("../model.bin") }`,
		files{".gitattributes": "*.bin filter=lfs -text\n", "model.bin": f.host.storeLarge("weights")})
	f.deploy(job)
	f.wantOutput("text", "weights")
}

func TestWhatCannotBeFetchedStopsOnlyItsReaders(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	tree := files{
		".gitmodules":    "[submodule \"theme\"]\npath = theme\nurl = ../gone.git\n",
		"theme":          "submodule 0123456789012345678901234567890123456789",
		".gitattributes": "*.bin filter=lfs -text\n", "model.bin": newGitHost(t).storeLarge("elsewhere"),
	}
	unit := func(code string, inputs ...string) runner.Job {
		job := f.job(code, tree)
		job.Inputs = append(inputs, "app/main.tf")
		return job
	}
	f.plan(unit(oneResource))
	f.planFails(unit(`output "a" { value = fileset("../theme", "*") }`, "theme"), "submodule theme could not be fetched")
	f.planFails(unit(`output "unforeseen" { value = fileexists("../model.bin") }`), "Git LFS could not be fetched")
}

func TestAMergeIsCheckedOutOnlyWhereTheBaseHasMoved(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	job := f.job(
		reporting,
		files{"app/probe.sh": `echo "$(git branch --show-current): $(git log -1 --format=%P) $(ls ..)"`},
	)
	start := f.host.git(repository, "rev-parse", "HEAD")
	base := f.host.commit(repository, files{"from-base": ""})
	f.host.git(repository, "checkout", "-q", "-b", "fix/dns", start)
	head := f.host.commit(repository, files{"from-head": ""})
	job.Source = f.host.revision(git.Target{Base: base, Head: head, Branch: "fix/dns", BaseBranch: "main"})
	f.planFails(job, "fix/dns: "+head, base, "from-base", "from-head")
}

func TestAWorkingTreeIsCopiedWithItsIgnoredFiles(t *testing.T) {
	t.Parallel()
	f := setUp(t, func(o *runner.Options) { o.AsUser, o.Contain = true, false })
	job := f.job(`data "external" "git" { program = ["sh", "-c", "git log -1 --format='{\"s\": \"%s\"}'; touch made"] }
		resource "terraform_data" "a" { for_each = fileset("../dist", "*") }`, files{".gitignore": "dist\n"})
	dir := testenv.WriteFiles(t, filepath.Join(f.host.dir, repository+".git"), files{"dist/a.js": "", "dist/b.js": ""})
	tree, err := git.Open(dir)
	must(t, err)
	job.Source, job.WorkingTree, job.GitToken = tree, dir, nil
	if counts := f.plan(job).Summary.Counts; counts.Create != 2 {
		t.Errorf("counts %+v", counts)
	}
	if _, err := os.Stat(filepath.Join(dir, "app/made")); err == nil {
		t.Error("the plan wrote to the working tree")
	}
}
