package owners

import (
	"strings"
	"testing"
	"testing/fstest"
)

const sample = `# Everything
*            @all
*.tfvars     @vars # inline comment
/layers/db/  @acme/dba dba@example.com
docs/*       @writers
apps/        @apps
**/logs      @logs
/layers/db/scratch
/réseau/     @net_corp
/off\ --/    @off
/broken/     not-an-owner
`

func TestOwnersAsGitHubMatchesThem(t *testing.T) {
	want := map[string]string{
		"main.tf": "@all", "a/b/prod.tfvars": "@vars", "layers/db/x/main.tf": "@acme/dba dba@example.com",
		"other/layers/db/main.tf": "@all", "docs/a.md": "@writers", "docs/deep/a.md": "@all", "x/apps/y/z.tf": "@apps",
		"x/logs/a": "@logs", "layers/db/scratch/a.tf": "", "réseau/main.tf": "@net_corp", "off --/main.tf": "@off",
		"broken/main.tf": "@all", "Layers/db/main.tf": "@all",
	}
	for name, text := range map[string]string{
		"clean": sample, "saved on Windows": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n\r\n"),
	} {
		for file, owners := range want {
			if got := strings.Join(Parse(text).Of(file), " "); got != owners {
				t.Errorf("%s: %s is owned by %q, not %q", name, file, got, owners)
			}
		}
	}
}

func TestTheFirstFileFoundCounts(t *testing.T) {
	rules, err := Load(fstest.MapFS{"CODEOWNERS": {Data: []byte("* @top")}, "docs/CODEOWNERS": {Data: []byte("* @docs")}})
	if got := rules.Of("a"); err != nil || len(got) != 1 || got[0] != "@top" {
		t.Fatalf("got %v, %v", got, err)
	}
}
