package atlantis

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

func TestAUnitKeepsItsStateAndValuesOrHasAProblem(t *testing.T) {
	const problem = "problem"
	for steps, want := range map[string]string{
		`{run: "terraform workspace select prod || terraform workspace new prod"},
			{run: terraform plan}`: "prod [] map[]",

		`{env: {name: TF_WORKSPACE, value: prod}}, init, plan`:                                     "prod [] map[]",
		`{env: {name: W, command: echo prod}}, {run: "TF_WORKSPACE=$W terraform plan >/dev/null"}`: "prod [] map[]",
		`{run: export TF_WORKSPACE=prod}, {run: terraform plan}`:                                   " [] map[]",

		`{plan: {extra_args: [-var, size=1, -var, name=a, -var-file=big.tfvars]}}`: " [app/big.tfvars] map[name:a]",
		`{plan: {extra_args: [-var-file=big.tfvars, -var, size=1]}}`:               " [app/big.tfvars] map[size:1]",
		`{run: "terraform plan -var-file big.tfvars -var-file small.tfvars -var-file big.tfvars"}`: "" +
			" [app/small.tfvars app/big.tfvars] map[]",
		`{env: {name: TF_VAR_size, value: "1"}}, {env: {name: TF_VAR_name, value: a}},
			{env: {name: TF_CLI_ARGS_plan, value: -var-file=big.tfvars}}, plan`: " [app/big.tfvars] map[name:a]",
		`{run: tflint}, {run: terraform fmt -check}, plan`:                          " [] map[]",
		`{run: terraform workspace select prod}, plan`:                              problem,
		`{run: "terraform workspace select $(cat name)"}, {run: terraform plan}`:    problem,
		`{env: {name: TF_WORKSPACE, command: cat name}}, plan`:                      problem,
		`{env: {name: TF_VAR_token, value: s3cr3t-s3cr3t}}, plan`:                   problem,
		`{multienv: ./env.sh}, plan`:                                                problem,
		`{run: ./plan.sh}`:                                                          problem,
		`{run: cp big.tfvars terraform.tfvars}, plan`:                               problem,
		`{run: cd ../other && terraform plan}`:                                      problem,
		`{run: terraform plan $ARGS}`:                                               problem,
		`{init: {extra_args: [-backend-config=key=$KEY]}}, plan`:                    problem,
		`{plan: {extra_args: [-var, size=1, -var-file=made-by-the-server.tfvars]}}`: problem,

		`{env: {name: TF_CLI_ARGS, value: -var size=1}}, {env: {name: TF_CLI_ARGS_plan, value: -var size=2}},
			plan`: " [] map[size:1]",
		`{run: "TF_WORKSPACE=prod terraform init && terraform plan"}`:                           " [] map[]",
		`{run: "terragrunt workspace select prod; terragrunt plan -var size=1"}`:                "prod [] map[size:1]",
		`{run: ./lint.sh}, plan, {run: /opt/notify}`:                                            " [] map[]",
		`{run: "if [ -f x ]; then\nterragrunt plan\nelse\nterraform plan\nfi"}`:                 " [] map[]",
		`{run: "test -f x && terraform plan -var size=1"}`:                                      problem,
		`{run: ./select.sh}, {run: terraform plan}`:                                             problem,
		`{run: bash /opt/prepare.sh}, plan`:                                                     problem,
		`{run: make init}, plan`:                                                                problem,
		`{run: ". ./env; terraform plan"}`:                                                      problem,
		`{run: "TF_WORKSPACE=prod; terraform plan"}`:                                            problem,
		`{run: "if true\nthen\nterraform workspace select a\nfi\nterraform plan"}`:              problem,
		`{run: "test -f x && export TF_WORKSPACE=a"}, plan`:                                     problem,
		`{run: "terraform workspace select a || terraform workspace select b; terraform plan"}`: problem,
		`{run: "terraform plan -var 'name=$WORKSPACE'"}`:                                        problem,
		`{run: terragrunt plan --config other.hcl}`:                                             problem,
		`plan]}, apply: {steps: [{run: terraform apply -var size=1}`:                            problem,
	} {
		tree := fstest.MapFS{
			"app/main.tf": {Data: []byte("terraform {\nbackend \"s3\" {\nbucket = \"b\"\nkey = \"k\"\n}\n}\n" +
				"variable \"size\" { default = 0 }\nvariable \"name\" { default = 0 }\nvariable \"token\" { default = 0 }")},
			"app/lint.sh": {Data: []byte("tflint")}, "app/select.sh": {Data: []byte("terraform workspace select prod")},
			"app/big.tfvars": {Data: []byte("size = 3")}, "app/small.tfvars": {Data: []byte("size = 2")},
		}
		file := "projects: [{dir: app, workflow: w}]\nworkflows: {w: {plan: {steps: [" +
			strings.Join(strings.Fields(steps), " ") + "]}}}"
		result, err := Import(Input{Tree: tree, Repo: File{"atlantis.yaml", []byte(file)}})
		if err != nil {
			t.Fatal(steps, err)
		}
		cfg, _ := config.Parse([]byte(result.YAML))
		repo, err := planner.Discover(tree, cfg, nil)
		if err != nil || len(repo.Units) != 1 {
			t.Fatalf("%s gives %v, %v", steps, repo, err)
		}
		unit := repo.Units[0]
		got := fmt.Sprint(strings.TrimPrefix(unit.Workspace, defaultWorkspace), " ", unit.VarFiles, unit.Vars)
		if strings.Contains(unit.Problem, "Not imported") {
			got = problem
		}
		if got != want {
			t.Errorf("%s\ngives %q, want %q, in\n%s", steps, got, want, result.YAML)
		}
	}
}

func TestOnlyThePlanStepSelectsAProjectsWorkspace(t *testing.T) {
	for steps, want := range map[string]bool{
		`plan`: true, `{run: "terraform workspace select $WORKSPACE; terraform plan"}`: true,
		`{run: terraform plan}`: false, `{run: terragrunt plan -out $PLANFILE}`: false,
	} {
		file := "projects: [{dir: app, workspace: prod, workflow: w}]\nworkflows: {w: {plan: {steps: [" + steps + "]}}}"
		tree := fstest.MapFS{"app/main.tf": {Data: []byte("terraform {\nbackend \"gcs\" { bucket = \"b\" }\n}")}}
		result, err := Import(Input{Tree: tree, Repo: File{"atlantis.yaml", []byte(file)}})
		if err != nil || strings.Contains(result.YAML, "workspace: prod") != want {
			t.Errorf("%s gives %v, and\n%s", steps, err, result.YAML)
		}
	}
}
