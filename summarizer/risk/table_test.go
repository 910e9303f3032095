package risk_test

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/summarizer/internal/plantest"
	"github.com/terrace/terrace/summarizer/plan"
)

func policy(statements string) string {
	return `{"policy": ` + plantest.Encode(`{"Statement": [`+statements+`]}`) + `}`
}

func TestBuiltinTable(t *testing.T) {
	const (
		read = `{"Effect": "Allow", "Action": ["s3:Get*"], "Resource": "a"}`
		deny = `{"Effect": "Deny", "Action": "*", "Principal": "*"}`
		open = "access: opens ingress to the whole internet"
	)
	for _, c := range []struct{ typ, actions, before, after, want string }{
		{"aws_db_instance", "delete,create", `{}`, `{}`, "data: database; replace: "},
		{"azurerm_mssql_database", "delete", `{}`, "", "data: database; destroy: "},
		{"google_storage_bucket", "create,delete", `{}`, `{}`, "data: bucket; replace: "},
		{"kubernetes_persistent_volume_claim_v1", "delete", `{}`, "", "data: volume; destroy: "},
		{"aws_s3_bucket_policy", "delete", `{}`, "", "destroy: "},
		{"aws_db_instance", "forget", `{}`, "", ""},
		{"aws_instance", "hibernate", `{}`, `{}`, "unknown: "},

		{"aws_security_group", "update", `{"ingress": []}`, `{"ingress": [{"ipv6_cidr_blocks": ["::/0"]}]}`, open},
		{"aws_security_group", "create", "", `{"egress": [{"cidr_blocks": ["0.0.0.0/0"]}]}`, ""},
		{"aws_security_group", "update", `{"ingress": [{"cidr_blocks": ["0.0.0.0/0"]}]}`, `{"ingress": []}`, ""},
		{"aws_security_group", "update", `{"ingress": [{"cidr_blocks": ["0.0.0.0/0"], "to_port": 443}]}`,
			`{"ingress": [{"cidr_blocks": ["0.0.0.0/0"], "to_port": 9000}]}`,
			"access: changes what is open to the whole internet on port 9000"},
		{"aws_security_group_rule", "create", "", `{"type": "egress", "cidr_blocks": ["0.0.0.0/0"]}`, ""},
		{
			"aws_security_group_rule", "update", `{"type": "ingress", "cidr_blocks": ["10.0.0.0/8"]}`,
			`{"type": "ingress", "cidr_blocks": ["0.0.0.0/0"]}`, open,
		},
		{
			"azurerm_network_security_rule", "create", "",
			`{"access": "Allow", "direction": "Inbound", "source_address_prefix": "*"}`, open,
		},
		{
			"azurerm_network_security_rule", "create", "",
			`{"access": "Deny", "direction": "Inbound", "source_address_prefix": "*"}`, "",
		},
		{
			"azurerm_network_security_rule", "create", "",
			`{"access": "Allow", "direction": "Inbound", "source_address_prefix": "10.0.0.0/8"}`, "",
		},
		{
			"google_compute_firewall", "create", "", `{"allow": [{"protocol": "tcp"}], "source_ranges": ["0.0.0.0/0"]}`,
			open + " on all ports",
		},
		{"aws_security_group", "create", "", `{"ingress": [{"cidr_blocks": ["0.0.0.0/0"], "from_port": 443, "to_port": 443},
			{"cidr_blocks": ["10.0.0.0/8"], "from_port": 1, "to_port": 1},
			{"cidr_blocks": ["0.0.0.0/0"], "from_port": 20, "to_port": 22}]}`, open + " on ports 20-22 and 443"},
		{"aws_security_group", "update", `{"ingress": [{"cidr_blocks": ["0.0.0.0/0"]}, {"self": true}]}`,
			`{"ingress": [{"self": true}, {"cidr_blocks": ["0.0.0.0/0"]}]}`, ""},
		{
			"google_compute_firewall", "create", "",
			`{"allow": [], "deny": [{"protocol": "all"}], "source_ranges": ["0.0.0.0/0"]}`, "",
		},
		{
			"google_storage_bucket_iam_member", "create", "", `{"member": "allUsers", "role": "roles/storage.objectViewer"}`,
			"access: becomes public",
		},
		{
			"kubernetes_service_v1", "update", `{"spec": [{"type": "ClusterIP"}]}`, `{"spec": [{"type": "LoadBalancer"}]}`,
			"access: exposes a service outside the cluster",
		},
		{
			"kubernetes_cluster_role_binding", "create", "", `{"role_ref": [{"name": "cluster-admin"}]}`,
			"access: grants administrator rights",
		},

		{"aws_iam_policy", "create", "", policy(read), ""},
		{"aws_iam_policy", "update", policy(read), policy(read + "," + deny), ""},
		{"aws_iam_policy", "update", policy(read + "," + deny), policy(read), "access: lifts a Deny"},
		{
			"aws_iam_policy", "update", policy(read), policy(strings.Replace(read, `"s3:Get*"`, `"s3:Get*", "s3:Put*"`, 1)),
			"access: grants more access",
		},
		{"aws_iam_policy", "update", policy(strings.Replace(read, `"s3:Get*"`, `"s3:Get*", "s3:Put*"`, 1)), policy(read), ""},
		{
			"aws_iam_policy", "update", policy(read), policy(strings.Replace(read, "s3:Get*", "*", 1)),
			"access: allows every action",
		},
		{
			"aws_iam_policy", "update", policy(`{"Effect": "Allow", "Condition": {"Bool": {"mfa": "true"}}}`),
			policy(`{"Effect": "Allow"}`), "access: lifts a condition",
		},
		{
			"aws_s3_bucket_policy", "create", "", policy(`{"Effect": "Allow", "Principal": {"AWS": "*"}}`),
			"access: lets anyone in",
		},

		{
			"aws_rds_cluster", "update", `{"deletion_protection": true}`, `{"deletion_protection": false}`,
			"protection: switches deletion protection off",
		},
		{"aws_rds_cluster", "update", `{"deletion_protection": false}`, `{"deletion_protection": true}`, ""},
		{"aws_rds_cluster", "create", "", `{"deletion_protection": false, "skip_final_snapshot": true}`, ""},
		{
			"aws_db_instance", "update", `{"backup_retention_period": 7}`, `{"backup_retention_period": 0}`,
			"protection: switches backups off",
		},
		{
			"google_storage_bucket", "update", `{"versioning": [{"enabled": true}]}`, `{"versioning": []}`,
			"protection: switches versioning off",
		},
		{
			"aws_kms_key", "update", `{"enable_key_rotation": true}`, `{"enable_key_rotation": false}`,
			"protection: switches key rotation off",
		},
		{
			"aws_sqs_queue", "update", `{"sqs_managed_sse_enabled": true, "kms_master_key_id": ""}`,
			`{"sqs_managed_sse_enabled": false, "kms_master_key_id": "k"}`, "",
		},
		{
			"aws_cloudwatch_log_group", "update", `{"kms_key_id": "k"}`, `{"kms_key_id": null}`,
			"protection: stops using its own KMS key",
		},
		{
			"aws_db_instance", "update", `{"deletion_protection": true, "backup_retention_period": 7}`,
			`{"deletion_protection": false, "backup_retention_period": 0}`,
			"protection: switches deletion protection off; protection: switches backups off",
		},
		{"aws_instance", "update", `{"ebs_block_device": [{"encrypted": true}]}`, `{"ebs_block_device": []}`, ""},
		{"aws_cloudwatch_log_group", "delete", `{"skip_destroy": true}`, "", "destroy: "},
		{"kubernetes_stateful_set_v1", "delete", `{}`, "", "destroy: "},
		{"aws_lambda_permission", "create", "", `{"principal": "*", "principal_org_id": "o-1"}`, ""},
		{"aws_iam_policy", "update", policy(read), policy(strings.Replace(read, "s3:Get*", "s3:GetObject", 1)), ""},
		{"aws_iam_policy", "update", policy(read), policy(strings.ReplaceAll(read, " ", "")), ""},
		{"aws_iam_policy", "update", policy(read + `, {"Effect": "Allow", "Condition": {"a": 1}}`), policy(read), ""},
		{
			"aws_iam_policy", "update", policy(`{"Effect": "Deny", "Action": ["a", "b"]}`),
			policy(`{"Effect": "Deny", "Action": ["a"]}`), "access: narrows a Deny",
		},
		{"aws_iam_policy", "update", policy(deny), policy(`{"Effect": "Deny", "Action": "a", "Principal": "*"}`),
			"access: narrows a Deny"},
		{"aws_iam_policy", "update", policy(`{"Effect": "Deny", "Action": ["a", "b"]}`),
			policy(`{"Effect": "Deny", "Action": ["*"]}`), ""},
		{"aws_iam_policy", "update", policy(`{"Effect": "Deny", "Action": ["a"]}`),
			policy(`{"Effect": "Deny", "Action": "a"}`), ""},
		{"aws_iam_policy", "update", policy(`{"Effect": "Allow", "Action": "a"}`),
			policy(`{"Effect": "Deny", "Action": "b"}`), ""},
		{"aws_iam_policy", "update", policy(read + `, {"Sid": "a", "Effect": "Deny", "Action": "*"}`),
			policy(read + `, {"Sid": "b", "Effect": "Deny", "Action": "*"}`), ""},
		{"aws_network_acl_rule", "update", `{"cidr_block": "0.0.0.0/0", "rule_action": "deny"}`,
			`{"cidr_block": "0.0.0.0/0", "rule_action": "allow"}`, open},
		{"aws_db_instance", "delete", `{"replicate_source_db": "main"}`, "", "destroy: "},
		{"aws_db_instance", "delete", `{"final_snapshot_identifier": "f", "skip_final_snapshot": true}`, "",
			"data: database; destroy: "},
		{"aws_db_instance", "delete", `{"final_snapshot_identifier": "f"}`, "",
			"data: databasebut for a final snapshot; destroy: "},
		{"azurerm_management_lock", "delete", `{}`, "", "destroy: ; protection: takes a protection away"},
	} {
		p, err := plan.Read(plantest.JSON(plantest.Change(c.typ+".x", c.actions, c.before, c.after)), nil)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range p.Changes[0].Risks {
			got = append(got, string(f.Kind)+": "+f.Holds+f.Reason)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s %s, %s → %s: got %q, want %q", c.actions, c.typ, c.before, c.after, got, c.want)
		}
	}
}
