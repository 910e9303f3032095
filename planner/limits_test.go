package planner_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/terrace/terrace/planner"
)

func repeat(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

func TestNoLimitLosesAnInput(t *testing.T) {
	const last = "\"../docs/last.md\""
	each := "resource \"terraform_data\" \"x\" {\n for_each = var.m\n input = file(each.value)\n}\n"
	paths := "m = {\n" + repeat(20_001, "k%[1]d = \"data/%[1]d\"\n") + "z = " + last + "\n}"
	for name, c := range map[string]struct {
		code, vars string
		widens     bool
	}{
		"a long loop":          {code: each, vars: paths},
		"a module's argument":  {code: call("r", "acme/x/aws", "files = var.m"), vars: paths},
		"a module's instances": {code: call("l", "../modules/l", "for_each = var.m\nc = { p = each.value }"), vars: paths},
		"too many items":       {code: each, vars: "m = [" + strings.Repeat("\"a\",", 200_001) + last + "]", widens: true},
		"a long join": {code: uses(`file(split(",", join(",", var.m))[1001])`),
			vars: "m = [" + strings.Repeat("\"a\",", 1001) + last + "]", widens: true},
		"a large data file": {code: uses(`file(jsondecode(file("big.json"))[0])`), vars: "m = 1", widens: true},
		"deep lists": {code: uses(`file(flatten(var.m)[0])`),
			vars: "m = " + strings.Repeat("[", 15) + last + strings.Repeat("]", 15), widens: true},
	} {
		repo := discover(t, files{
			"app/main.tf": root("app") + "variable \"m\" {}\n" + c.code, "app/terraform.tfvars": c.vars,
			"app/big.json": "[" + last + strings.Repeat(" ", 1<<20) + "]", "docs/last.md": "", "docs/other.md": "",
			"modules/l/main.tf": "variable \"c\" {}\n" + uses("file(var.c.p)"),
		})
		equal(t, name+": problem", repo.Units[0].Problem, "")
		equal(t, name, ids(repo.Affected([]string{"docs/last.md"})), []string{"app@shared"})
		equal(t, name+": any file", len(repo.Affected([]string{"docs/other.md"})) > 0, c.widens)
		equal(t, name+": warning", len(repo.Warnings) > 0, c.widens)
	}
}

func TestALargeVarFileThatIsNotPlainIsRefusedByItsSize(t *testing.T) {
	repo := discover(t, files{
		"app/main.tf": root("app"), "app/terraform.tfvars": "m = [" + strings.Repeat("1 + 1,", 200_000) + "]",
	})
	contains(t, repo.Units[0].Problem, "app/terraform.tfvars is larger than 256 KB")
	equal(t, "any file", ids(repo.Affected([]string{"README.md"})), []string{"app@shared"})
}

func TestTheTextsOfALargeVarFileTakeLittleMemory(t *testing.T) {
	text := "m = {\n" + repeat(40_000, "k%[1]d = \"data/%[1]d\"\n") + "}\nkey = { a = [\"s3cr3t\"] }\n"
	tree := files{"a.tfvars": text}.fs()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	texts := planner.VariableTexts(tree, "a.tfvars", []string{"key", "unset"})
	runtime.ReadMemStats(&after)
	equal(t, "texts", texts, []string{"s3cr3t"})
	if times := (after.TotalAlloc - before.TotalAlloc) / uint64(len(text)); times > 30 {
		t.Errorf("it took %d times the file's size", times)
	}
}

func TestCommandsWithManyVariantsAreFollowedWithoutWidening(t *testing.T) {
	const script = `${data.x.y.z ? "./a.sh" : "./b.sh"} `
	repo := discover(t, files{"app/b.sh": "", "README.md": "", "app/main.tf": root("app") +
		"locals {\n run = \"" + strings.Repeat(script, 10) + strings.Repeat("-v ", 100) + "\"\n}\n" +
		call("m", "acme/x/aws", `command = "${local.run} || (sleep 1 && ${local.run})"`)})
	equal(t, "a script", ids(repo.Affected([]string{"app/b.sh"})), []string{"app@shared"})
	equal(t, "any file", ids(repo.Affected([]string{"README.md"})), nil)
}
