package starter_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/starter"
)

const (
	partial    = "terraform {\n backend \"s3\" {}\n}\n"
	workspaced = "terraform {\n backend \"s3\" {\n bucket = \"b\"\n key = \"k\"\n}\n}\n" +
		"locals { w = terraform.workspace }\n"
	needsN = "variable \"n\" {}\n"
)

type files = map[string]string

func TestValuesComeFromWhatThePipelinesDo(t *testing.T) {
	for name, c := range map[string]struct {
		files  files
		listed []string
		units  []string
		says   string
	}{
		"a Makefile with a file of settings for each environment": {
			files: files{
				"app/main.tf": partial + "variable \"size\" {}\n" + needsN, "app/dev.tfvars": "n = 1", "app/prod.tfvars": "n = 2",
				"conf/dev.sh": "SHORT=dv\r\n", "conf/prod.sh": "SHORT=pd\r\n",
				"Makefile": "names:\n\t$(eval BUCKET=acme-$(SHORT))\ninit: names\n\tterraform -chdir=app init \\\n" +
					"\t  -backend-config=bucket=$(BUCKET) -backend-config \"key=$(ENV).tfstate\" -backend-config=secret_key=S3CR3T\n" +
					"\tterraform -chdir=app plan -var 'size=$(SHORT)'",
			},
			units: []string{"app@dev s3://acme-dv/dev.tfstate map[size:dv]", "app@prod s3://acme-pd/prod.tfstate map[size:pd]"},
			says:  "# Makefile:2,5 conf/dev.sh:1",
		},
		"no line of one environment is named for another": {
			files: files{
				"app/main.tf": partial + needsN, "app/dev.tfvars": "n = 1", "app/prod.tfvars": "n = 2",
				"conf/dev.sh": "C=dev", "conf/prod.sh": "C=prod",
				"Makefile": "init:\n\tterraform -chdir=app init -backend-config=bucket=b -backend-config=key=$(C)",
			},
			units: []string{"app@dev s3://b/dev map[]", "app@prod s3://b/prod map[]"}, says: "# Makefile:2\n",
		},
		"a workflow's matrix": {
			files: files{"teams/a/tf/main.tf": partial + needsN, "teams/b/tf/main.tf": partial, ".github/workflows/plan.yml": `
jobs:
  plan:
    strategy:
      matrix:
        env:
          - dev
          - prod
    steps:
      - run: terraform init -backend-config=bucket=b -backend-config=key=${{ matrix.team }}/${{ matrix.env }}
        working-directory: teams/${{ matrix.team }}/tf
        env:
          TF_VAR_n: ${{ secrets.N }}`},
			units: []string{"a@dev s3://b/a/dev map[]", "a@prod s3://b/a/prod map[]", "b@dev s3://b/b/dev map[]",
				"b@prod s3://b/b/prod map[]"},
			says: `teams/{team}/tf`,
		},
		"a script that selects workspaces which a file lists": {
			files: files{"app/main.tf": workspaced, "accounts/app.json": `{"environments": [{"name": "dev"}]}`,
				"scripts/plan.sh": "cd \"$1\"\n# terraform workspace select old\nterraform workspace select \"${APP}-$ENV\""},
			units: []string{"app@dev s3://b/env:/app-dev/k map[]"}, says: "scripts/plan.sh:3",
		},
		"files that discovery does not see": {
			files: files{"app/main.tf": partial + needsN, "app/x.txt": "bucket = \"b\"\nkey = \"k\"", "app/y.txt": "n = 1",
				"app/run.sh": "terraform init -backend-config=x.txt && terraform plan -var-file y.txt"},
			units: []string{"app@shared s3://b/k map[]"}, says: "var_files: [y.txt]",
		},
		"the backend's own list": {
			files: files{"app/main.tf": workspaced}, listed: []string{"default", "app-dev", "app-prod"},
			units: []string{"app@dev s3://b/env:/app-dev/k map[]", "app@prod s3://b/env:/app-prod/k map[]"},
		},
		"a value that only the pipeline's caller has": {
			files: files{"app/main.tf": partial, "run.sh": "terraform init -backend-config=bucket=$B -backend-config=key=k"},
			units: []string{"app@shared  map[] PROBLEM"}, says: `#   - {dir: app, backend_config: {bucket: "${B}"}}  # run.sh:1`,
		},
		"what the code does not ask for": {
			files: files{"app/main.tf": strings.Replace(workspaced, "terraform.workspace", "1", 1) +
				"variable \"n\" { default = 1 }",
				"deploy.sh": "cd app\nterraform workspace select blue\nterraform plan -var n=2"},
			units: []string{"app@shared s3://b/env:/blue/k map[n:2]"},
		},
		"secrets": {
			files: files{"app/main.tf": partial + needsN + "variable \"m\" {}", ".env": "TF_VAR_m=S3CR3T",
				"app/run.sh": "DB_PASSWORD=S3CR3T\nterraform plan -var n=$DB_PASSWORD\n" +
					"terraform init -backend-config=bucket=https://a:S3CR3T@b -backend-config=key=k"},
			units: []string{"app@shared  map[] PROBLEM"}, says: "operator_vars: [n]",
		},
		"another directory's pipeline": {
			files: files{"app/main.tf": partial,
				"Makefile": "x:\n\tcd other && terraform init -backend-config=bucket=b -backend-config=key=k"},
			units: []string{"app@shared  map[] PROBLEM"}, says: "{bucket: ..., key: ...}",
		},
	} {
		tree := fstest.MapFS{}
		for _, file := range slices.Sorted(maps.Keys(c.files)) {
			tree[file] = &fstest.MapFile{Data: []byte(c.files[file])}
		}
		result, err := starter.Write(tree, func([]planner.Unit) map[string][]string {
			return map[string][]string{"app": c.listed}
		})
		if err != nil {
			t.Fatal(name, err)
		}
		var units []string
		for _, u := range result.Repo.Units {
			line := fmt.Sprint(u.ID, " ", u.State, " ", u.Vars)
			if u.Problem != "" {
				line += " PROBLEM"
			}
			units = append(units, line)
		}
		if !slices.Equal(units, c.units) || !strings.Contains(result.YAML, c.says) ||
			strings.Contains(result.YAML, "S3CR3T") {
			t.Errorf("%s gives %q\nwant %q and %q, in\n%s", name, units, c.units, c.says, result.YAML)
		}
	}
}
