package runner_test

import (
	"testing"

	"github.com/terrace/terrace/internal/runner"
)

func TestTheUnitsOfNestedStacksArePlannedAndApplied(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const vpc, app = "prod/.terragrunt-stack/vpc", "prod/.terragrunt-stack/shop/.terragrunt-stack/app"
	job := func(dir string) runner.Job {
		job := f.terragruntJob(dir, files{
			"live/prod/terragrunt.stack.hcl": `unit "vpc" {
					source = "../../catalog/vpc"
					path   = "vpc"
				}
				stack "shop" {
					source = "../../catalog/shop"
					path   = "shop"
					values = { size = 3 }
				}`,
			"catalog/shop/terragrunt.stack.hcl": `unit "app" {
					source = "${get_repo_root()}/catalog/app"
					path   = "app"
					values = { size = values.size }
				}`,
			"catalog/vpc/terragrunt.hcl": include, "catalog/vpc/main.tf": `output "id" { value = "vpc-1" }`,
			"catalog/app/terragrunt.hcl": include + `dependency "vpc" { config_path = "../../../vpc" }
				inputs = { id = "${dependency.vpc.outputs.id}-${values.size}" }`,
			"catalog/app/main.tf":        "variable \"id\" {}\noutput \"id\" { value = var.id }",
			"live/" + app + "/unseen.tf": "this was never reviewed",
		})
		job.Unit.Stacks = []string{"live/prod"}
		return job
	}
	f.deploy(job(vpc))
	f.deploy(job(app))
	if got := f.states.Output(app, "id"); got != "vpc-1-3" {
		t.Errorf("the output is %q", got)
	}
}
