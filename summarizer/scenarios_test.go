package summarizer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
)

var (
	environments = []string{"dev", "staging", "prod"}
	change       = plantest.Change
)

func read(t testing.TB, planJSON []byte) *summarizer.Plan {
	t.Helper()
	p, err := summarizer.Read(planJSON, []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func planned(t testing.TB, id string, changes ...plantest.Resource) summarizer.Unit {
	t.Helper()
	return unit(id, summarizer.Planned, read(t, plantest.JSON(changes...)))
}

func unit(id string, status summarizer.Status, p *summarizer.Plan) summarizer.Unit {
	layer, environment, _ := strings.Cut(id, "@")
	return summarizer.Unit{ID: id, Layer: layer, Environment: environment, Status: status, Plan: p}
}

func pullRequest(next ...string) summarizer.Input {
	in := summarizer.Input{
		URL: "https://terrace.example.com/acme/infra/pull/482", Commit: "9f2c41d7be03a65c8d1e0f47a2b9c3d5e6f70812",
	}
	for i, words := range next {
		in.Environments = append(in.Environments, summarizer.Environment{Name: environments[i], Next: words})
	}
	return in
}

func serviceName(i int) string {
	teams := []string{
		"billing", "search", "checkout", "catalog", "identity", "media", "orders", "reports", "shipping", "support",
		"pricing", "email",
	}
	if i < len(teams) {
		return teams[i]
	}
	return fmt.Sprintf("%s-%s", teams[i%len(teams)], []string{"api", "jobs", "web", "sync", "edge"}[(i/len(teams)-1)%5]) +
		strings.Repeat("x", i/72)
}

func nodes(layer, environment string, count int) []plantest.Resource {
	var all []plantest.Resource
	for i := range count {
		node := func(ami string) string {
			return fmt.Sprintf(`{"id": "i-%d", "ami": %q, "tags": {"Name": "%s-%s-%d"}}`, i, ami, layer, environment, i)
		}
		all = append(all, change(fmt.Sprintf("module.service.aws_instance.node[%d]", i), "update", node("ami-0a41f7c2"),
			node("ami-0b93d5e8")))
	}
	return all
}

// wideModuleEdit is a new image for every service, with one database that a variable replaces.
func wideModuleEdit(t testing.TB) summarizer.Input {
	in := pullRequest("✅ applied", "approved: `/apply staging`", "waits for staging")
	for i := range 67 {
		for size, environment := range environments {
			layer := serviceName(i)
			changes, because, fields := nodes(layer, environment, size+1), []string{"modules/service"}, plantest.Object{}
			if layer == "billing" && environment == "prod" {
				changes = append(changes, change("aws_db_instance.main", "delete,create",
					`{"identifier": "billing", "storage_encrypted": false, "endpoint": "billing.c9x.rds.example.com"}`,
					`{"identifier": "billing", "storage_encrypted": true}`).
					With("after_unknown", `{"endpoint": true}`).With("replace_paths", `[["storage_encrypted"]]`))
				because = append(because, "layers/billing/prod.tfvars")
				fields["output_changes"] = plantest.Object{
					"db_endpoint": change("output.x", "update", `"billing.c9x.rds.example.com"`, "").
						With("after_unknown", "true")["change"],
				}
			}
			u := unit(layer+"@"+environment, summarizer.Planned, read(t, plantest.Document(fields, changes...)))
			if u.Because = because; environment == "dev" {
				u.Status = summarizer.Applied
			}
			if layer == "reports" {
				u.Reads = []summarizer.StateRead{{Upstream: "billing@" + environment, Outputs: []string{"db_endpoint"}}}
			}
			in.Units = append(in.Units, u)
		}
	}
	return in
}

func stillPlanning(t testing.TB) summarizer.Input {
	in := wideModuleEdit(t)
	for i := range in.Environments {
		in.Environments[i].Next = "planning"
	}
	for i := range in.Units {
		if in.Units[i].Status = summarizer.Planned; i >= 83 {
			in.Units[i].Status, in.Units[i].Plan = summarizer.Planning, nil
		}
	}
	return in
}

func accessChanges(t testing.TB) summarizer.Input {
	in := pullRequest("`/apply dev`", "waits for dev", "waits for staging")
	in.Environments[2].Blockers = []string{"needs an approval from `@acme/platform`"}
	policy := func(actions string) string {
		return `{"name": "uploader", "policy": ` +
			plantest.Encode(`{"Version":"2012-10-17","Statement":[{"Sid":"Objects","Effect":"Allow","Action":`+actions+
				`,"Resource":"arn:aws:s3:::uploads/*"},`+
				`{"Sid":"Queue","Effect":"Allow","Action":"sqs:SendMessage","Resource":"*"}]}`) + `}`
	}
	const https = `{"cidr_blocks": ["10.0.0.0/8"], "description": "", "from_port": 443, "to_port": 443, "protocol": "tcp"}`
	const ssh = `{"cidr_blocks": ["0.0.0.0/0"], "description": "debugging", "from_port": 22, "to_port": 22, ` +
		`"protocol": "tcp"}`
	values := func(replicas int, tag string) string {
		return `{"name": "media", "values": [` +
			plantest.Encode(fmt.Sprintf("replicas: %d\nimage:\n  repository: acme/media\n  tag: %s\n", replicas, tag)) + `]}`
	}
	for i, environment := range environments {
		changes := []plantest.Resource{
			change("aws_iam_policy.uploader", "update", policy(`["s3:GetObject","s3:PutObject"]`),
				policy(`["s3:DeleteObject","s3:GetObject","s3:PutObject"]`)),
			change("helm_release.media", "update", values(i+1, "v2.8.1"), values(2*i+2, "v2.9.0")),
		}
		if environment == "prod" {
			changes = append(changes,
				change("aws_security_group.web", "update", `{"ingress": [`+https+`]}`, `{"ingress": [`+ssh+`,`+https+`]}`),
				change("aws_rds_cluster.media", "update", `{"deletion_protection": true}`, `{"deletion_protection": false}`),
				change("aws_cloudwatch_metric_alarm.errors", "create", "", `{"alarm_name": "media-errors", "threshold": 5}`))
		}
		u := planned(t, "media@"+environment, changes...)
		u.Because = []string{"layers/media/main.tf"}
		in.Units = append(in.Units, u)
	}
	return in
}

func refactoring(t testing.TB) summarizer.Input {
	in := pullRequest("needs 1 approval", "waits for dev", "waits for staging")
	in.Pushed = true
	for _, environment := range environments {
		bucket := fmt.Sprintf(`{"bucket": "acme-logs-%s", "force_destroy": false, "tags": {"team": "platform"}}`, environment)
		u := planned(t, "storage@"+environment,
			change("aws_s3_bucket.logs", "delete", bucket, "").Set("action_reason", "delete_because_no_resource_config"),
			change("module.logs.aws_s3_bucket.this", "create", "", bucket),
			change("module.logs.aws_kms_key.this", "no-op", `{"id": "k"}`, `{"id": "k"}`).
				Set("previous_address", "aws_kms_key.logs"),
			change("aws_s3_bucket.archive", "no-op", `{"id": "a"}`, `{"id": "a"}`).With("importing", `{"id": "a"}`),
			change("aws_iam_user.legacy", "forget", `{"name": "legacy"}`, ""))
		if u.Previous = u.Plan.Digest; environment == "prod" {
			u.Previous, u.OtherPulls = "other", []int{471}
		}
		in.Units = append(in.Units, u)
	}
	return in
}

func upgradeWithDrift(t testing.TB) summarizer.Input {
	in := pullRequest("`/apply dev`", "waits for dev", "waits for staging")
	in.Noise = []config.Noise{
		{
			Resources:  []string{"aws_lambda_function"},
			Attributes: []string{"source_code_hash"},
			Reason:     "the archive is rebuilt at every plan",
		},
	}
	const vpc = "terraform-aws-modules/vpc/aws"
	in.Running = []summarizer.Running{
		{Source: vpc, Environment: "dev", Version: "5.21.0"},
		{Source: vpc, Environment: "staging", Version: "5.21.0"},
		{Source: vpc, Environment: "prod", Version: "5.8.1"},
	}
	for _, environment := range environments {
		tagged := func(address string) plantest.Resource {
			return change(address, "update", `{"tags": null, "tags_all": {}}`,
				`{"tags": {"CostCentre": "platform"}, "tags_all": {"CostCentre": "platform"}}`)
		}
		changes := []plantest.Resource{
			tagged("module.vpc.aws_vpc.this[0]"),
			tagged("module.vpc.aws_subnet.private[0]"),
			tagged("module.vpc.aws_subnet.private[1]"),
			tagged("module.vpc.aws_nat_gateway.this[0]"),
		}
		fields := plantest.Object{
			"output_changes": plantest.Object{
				"private_cidrs": plantest.Output("update", `["10.0.1.0/24"]`, `["10.0.1.0/24", "10.0.2.0/24"]`),
			},
		}
		if environment == "prod" {
			changes = append(changes, change("aws_autoscaling_group.proxy", "update", `{"max_size": 12}`, `{"max_size": 4}`))
			fields["resource_drift"] = []plantest.Resource{
				change("aws_autoscaling_group.proxy", "update", `{"max_size": 4}`, `{"max_size": 12}`),
			}
		}
		network := unit("network@"+environment, summarizer.Planned, read(t, plantest.Document(fields, changes...)))
		network.Because = []string{"layers/network/main.tf"}
		network.Versions = []summarizer.Version{
			{Kind: "module", Source: vpc, From: "5.21.0", To: "6.0.1"},
			{Kind: "provider", Source: "hashicorp/aws", From: "6.44.0", To: "6.46.0"},
		}
		cluster := unit("cluster@"+environment, summarizer.Waiting, nil)
		cluster.Note = "planned once network@" + environment + " is applied"
		cluster.Reads = []summarizer.StateRead{{Upstream: network.ID, Outputs: []string{"private_cidrs"}}}
		hooks := planned(t, "hooks@"+environment, change("aws_lambda_function.notify", "update",
			`{"source_code_hash": "q1Zr8w=="}`, `{"source_code_hash": "m4Tk0g=="}`))
		in.Units = append(in.Units, network, cluster, hooks, planned(t, "dns@"+environment))
	}
	return in
}

func failures(t testing.TB) summarizer.Input {
	in := pullRequest("❌ fix and `/apply dev`", "waits for dev", "❌ fix and push, or `/plan prod`")
	for i := range 12 {
		for size, environment := range environments {
			layer := serviceName(i)
			u := planned(t, layer+"@"+environment, nodes(layer, environment, size+1)...)
			switch {
			case environment == "prod" && i > 1:
				u.Status, u.Plan = summarizer.Failed, nil
				u.Error = "Error: No value for required variable\n\n  on layers/" + layer +
					"/variables.tf line 14:\n  14: variable \"owner\" {\n\nThe root module input variable \"owner\" is not set, " +
					"and has no default value."
			case environment == "dev" && layer == "search":
				u.Status, u.Note = summarizer.ApplyFailed, "0 of 1 changes were made."
				u.Error, u.URL = "Error: updating EC2 Instance (i-0): InsufficientInstanceCapacity", in.URL+"/search@dev"
			case environment == "dev" && layer == "email":
				u.Status, u.Note = summarizer.Skipped, "by @dana: applied by hand during the incident"
			case environment == "dev":
				u.Status = summarizer.Applied
			case environment == "prod":
				u.Violations = []summarizer.Violation{{Policy: "tags", Message: "instances need an Owner tag", Warning: true}}
			}
			in.Units = append(in.Units, u)
		}
	}
	return in
}

func groundUp(t testing.TB) summarizer.Input {
	in := pullRequest("needs 1 approval")
	var changes []plantest.Resource
	add := func(count int, pattern string) {
		for i := range count {
			changes = append(changes, change(fmt.Sprintf(pattern, i), "create", "", fmt.Sprintf(`{"name": "n%d"}`, i)))
		}
	}
	for _, typ := range []string{
		"aws_ecs_service", "aws_ecs_task_definition", "aws_iam_role", "aws_lb_target_group", "aws_cloudwatch_log_group",
		"aws_sqs_queue",
	} {
		add(400, `module.service["s%d"].`+typ+".this")
	}
	add(2400, "module.dns.aws_route53_record.host[%d]")
	for _, name := range []string{"public", "private", "data", "edge"} {
		add(30, "module.network.aws_subnet."+name+"[%d]")
		add(10, "module.network.aws_route_table."+name+"[%d]")
		add(5, "module.network.aws_network_acl."+name+"[%d]")
		add(5, "aws_ssm_parameter."+name+"[%d]")
	}
	in.Units = []summarizer.Unit{planned(t, "platform@dev", changes...)}
	return in
}

// teardown destroys more than the first screen holds.
func teardown(t testing.TB) summarizer.Input {
	in := pullRequest("needs 1 approval", "waits for dev", "waits for staging")
	types := strings.Fields(
		`aws_dynamodb_table aws_sqs_queue aws_lambda_function aws_iam_role aws_lb aws_lb_listener aws_lb_target_group
		aws_ecs_service
		aws_route53_record aws_acm_certificate aws_security_group aws_sns_topic aws_cloudwatch_metric_alarm
		aws_cloudwatch_dashboard aws_appautoscaling_target aws_ssm_parameter`)
	for _, environment := range environments {
		var changes []plantest.Resource
		for _, typ := range types {
			for _, name := range []string{"main", "canary"} {
				changes = append(changes, change("module.coupons."+typ+"."+name, "delete", `{"id": "1"}`, "").
					Set("action_reason", "delete_because_no_module"))
			}
		}
		changes = append(changes,
			change("aws_s3_bucket_acl.assets", "update", `{"acl": "private"}`, `{"acl": "public-read"}`))
		in.Units = append(in.Units, planned(t, "checkout@"+environment, changes...))
	}
	return in
}

var scenarios = map[string]func(testing.TB) summarizer.Input{
	"wide-module-edit": wideModuleEdit, "still-planning": stillPlanning, "access": accessChanges,
	"refactoring":       refactoring,
	"upgrade-and-drift": upgradeWithDrift, "failures": failures, "ground-up": groundUp, "teardown": teardown,
}
