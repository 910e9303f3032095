package risk

import "strings"

// builtin is the risk table. Lists are words; for each attribute, the first row that fits gives the reason.
var builtin = []row{
	// What holds data. Destroying or replacing it loses the data.
	data("database", `aws_db_instance aws_rds_cluster aws_docdb_cluster aws_neptune_cluster aws_redshift_cluster`).
		given(`final_snapshot_identifier=*`).except(`skip_final_snapshot=true`).saying("but for a final snapshot"),
	data("database", `aws_db_instance aws_rds_cluster aws_docdb_cluster aws_docdbelastic_cluster
		aws_neptune_cluster aws_redshift_cluster aws_redshiftserverless_namespace aws_dynamodb_table
		aws_keyspaces_table aws_timestreamwrite_database aws_timestreamwrite_table
		aws_dsql_cluster aws_lightsail_database aws_memorydb_cluster azurerm_*sql_database azurerm_*sql_server
		azurerm_*_flexible_server azurerm_*_flexible_server_database azurerm_*_flexible_database
		azurerm_mssql_managed_instance azurerm_mssql_managed_database azurerm_mariadb_server azurerm_mariadb_database
		azurerm_cosmosdb_account azurerm_cosmosdb_*_database azurerm_cosmosdb_*_container azurerm_cosmosdb_*_collection
		azurerm_cosmosdb_*table azurerm_kusto_cluster azurerm_kusto_database google_sql_database_instance
		google_sql_database google_spanner_instance google_spanner_database google_bigtable_instance google_bigtable_table
		google_bigquery_dataset google_bigquery_table google_firestore_database google_alloydb_cluster postgresql_database
		mysql_database mongodbatlas_*cluster snowflake_database`),
	data("bucket", `aws_s3_bucket aws_s3_directory_bucket aws_glacier_vault azurerm_storage_container
		google_storage_bucket`),
	data("storage account", `azurerm_storage_account`),
	data("volume", `aws_ebs_volume aws_efs_file_system aws_fsx_*_file_system aws_fsx_*_volume azurerm_managed_disk
		azurerm_storage_share azurerm_netapp_volume azurerm_storage_data_lake_gen2_filesystem google_compute_disk
		google_compute_region_disk google_filestore_instance kubernetes_persistent_volume*`),
	data("cache", `aws_elasticache_cluster aws_elasticache_replication_group aws_elasticache_serverless_cache
		azurerm_redis_cache google_redis_instance google_redis_cluster`),
	data("search cluster", `aws_opensearch_domain aws_elasticsearch_domain aws_opensearchserverless_collection
		azurerm_search_service`),
	data("queue", `aws_sqs_queue aws_kinesis_stream aws_msk_cluster aws_mq_broker azurerm_servicebus_namespace
		azurerm_servicebus_queue azurerm_eventhub azurerm_eventhub_namespace azurerm_storage_queue google_pubsub_topic
		google_pubsub_subscription`),
	data("key", `aws_kms_key azurerm_key_vault_key google_kms_crypto_key`),
	data("secret", `aws_secretsmanager_secret google_secret_manager_secret`),
	data("secret store", `azurerm_key_vault`),
	data("backup", `aws_backup_vault aws_db_snapshot aws_db_cluster_snapshot aws_ebs_snapshot
		azurerm_recovery_services_vault azurerm_data_protection_backup_vault azurerm_snapshot google_compute_snapshot`),
	data("log store", `aws_cloudwatch_log_group azurerm_log_analytics_workspace google_logging_*_bucket_config`),
	data("registry", `aws_ecr_repository azurerm_container_registry google_artifact_registry_repository`),
	data("user pool", `aws_cognito_user_pool`),
	data("DNS zone", `aws_route53_zone azurerm_dns_zone google_dns_managed_zone`),
	data("cluster", `aws_eks_cluster azurerm_kubernetes_cluster google_container_cluster`),
	data("namespace", `kubernetes_namespace kubernetes_namespace_v1`),
	data("resource group", `azurerm_resource_group`),
	data("project", `google_project`),
	data("repository", `github_repository`),

	// Open ingress.
	access(openIngress, `aws_security_group aws_default_security_group`).on(`ingress.*cidr_blocks`).to(anywhere),
	access(openIngress, `aws_security_group_rule`).on(`*cidr_blocks`).to(anywhere).except(`type=egress`),
	access(openIngress, `aws_vpc_security_group_ingress_rule`).on(`cidr_ipv4 cidr_ipv6`).to(anywhere),
	access(openIngress, `aws_network_acl_rule`).on(`*cidr_block`).to(anywhere).except(`egress=true rule_action=deny`),
	access(openIngress, `aws_network_acl`).on(`ingress.*cidr_block`).to(anywhere).except(`action=deny`),
	access(openIngress, `aws_network_acl_rule aws_network_acl`).on(`rule_action ingress.action`).was(`deny`).to(`allow`).
		given(`cidr_block=0.0.0.0/0 ipv6_cidr_block=::/0`).except(`egress=true`),
	access(openIngress, azureNetworkRules).
		on(`source_address_prefix*`).to(anywhere + ` \* Internet Any`).except(`access=Deny direction=Outbound`),
	access(openIngress, `azurerm_*_firewall_rule`).on(`end_ip_address`).to(`255.255.255.255`),
	access(openIngress, `google_compute_firewall`).
		on(`source_ranges`).to(anywhere).given(`allow=*`).except(`direction=EGRESS`),
	access(openIngress, `aws_eks_cluster azurerm_kubernetes_cluster google_container_cluster
		google_sql_database_instance kubernetes_service*`).
		on(`public_access_cidrs authorized_ip_ranges master_authorized_networks_config authorized_networks
			load_balancer_source_ranges`).
		to(anywhere).except(`endpoint_public_access=false`),
	access(openPorts, `aws_security_group aws_default_security_group`).on(`ingress.*_port ingress.protocol`).
		given(`cidr_blocks=0.0.0.0/0 ipv6_cidr_blocks=::/0`).existing(),
	access(openPorts, `aws_security_group_rule aws_vpc_security_group_ingress_rule`).on(`*_port *protocol`).
		given(`cidr_blocks=0.0.0.0/0 ipv6_cidr_blocks=::/0 cidr_ipv4=0.0.0.0/0 cidr_ipv6=::/0`).except(`type=egress`).
		existing(),
	access(openPorts, azureNetworkRules).
		on(`destination_port_range* access`).
		given(`source_address_prefix=\* source_address_prefix=Internet source_address_prefix=0.0.0.0/0`).
		except(`access=Deny direction=Outbound`).existing(),
	access(openPorts, `google_compute_firewall`).
		on(`allow`).given(`source_ranges=0.0.0.0/0 source_ranges=::/0`).except(`direction=EGRESS`).existing(),

	// Public data and endpoints.
	access(public, `aws_s3_bucket aws_s3_bucket_acl aws_s3_object`).
		on(`acl uri`).to(`public-read* authenticated-read */AllUsers */AuthenticatedUsers`),
	access("does not block public access", `aws_s3_*_public_access_block`).
		on(`block_public_* ignore_public_acls restrict_public_buckets`).to(`false`),
	access(publicAddress, `aws_*`).on(`publicly_accessible`).to(`true`),
	access("can be called by anyone", `aws_lambda_function_url`).on(`authorization_type`).to(`NONE`),
	access(publicAddress, `aws_eks_cluster`).on(`endpoint_public_access`).was(`false`).to(`true`),
	access(publicAddress, `aws_lb aws_alb aws_elb`).on(`internal`).was(`true`).to(`false`),
	access(public, `azurerm_storage_container`).on(`container_access_type`).to(`blob container`),
	access("allows public access", `azurerm_*`).
		on(`public_network_access_enabled allow_nested_items_to_be_public allow_blob_public_access`).was(`false`).
		to(`true`),
	access("allows public access", `azurerm_*`).on(`default_action`).was(`Deny`).to(`Allow`),
	access(public, `google_*_iam_* google_storage_*_access_control google_storage_*_acl google_bigquery_dataset*`).
		on(`member members entity role_entity special_group`).to(`*allUsers *allAuthenticatedUsers`),
	access("does not block public access", `google_storage_bucket`).on(`public_access_prevention`).was(`enforced`),
	access(publicAddress, `google_sql_database_instance`).on(`ipv4_enabled`).was(`false`).to(`true`),
	access("exposes a service outside the cluster", `kubernetes_service kubernetes_service_v1 kubernetes_manifest`).
		on(`spec.type`).to(`LoadBalancer NodePort`),
	access(public, `github_repository`).on(`visibility`).to(`public`),

	// Permissions.
	access("lets anyone in", `aws_*`).on(`Statement.Principal`).to(`\*`).except(`Effect=Deny Condition=*`),
	access("lets anyone in", `aws_lambda_permission`).
		on(`principal`).to(`\*`).except(`source_arn=* source_account=* principal_org_id=*`),
	access("allows every action", `aws_*`).on(`Statement.Action`).to(`\*`).except(`Effect=Deny`),
	access("allows every action of a service", `aws_*`).on(`Statement.Action`).to(`*:\*`).except(`Effect=Deny`),
	access("lifts a Deny", `aws_*`).on(`Statement.Effect`).was(`Deny`),
	access(narrowsDeny, `aws_*`).on(`Statement.Action Statement.Resource`).was(`*`).given(`Effect=Deny`),
	access("lifts a condition", `aws_*`).on(`Statement.Condition`).was(`*`).to(`""`).given(`Effect=Allow`).wholly(),
	access(admin, `aws_iam_* aws_ssoadmin_* aws_eks_access_policy_association`).
		on(`*policy_arn*`).to(`*/AdministratorAccess *ClusterAdminPolicy`),
	access(broad, `aws_iam_* aws_ssoadmin_*`).on(`*policy_arn*`).to(`*/PowerUserAccess */IAMFullAccess`),
	access(admin, `azurerm_role_assignment`).on(`role_definition_name`).to(`Owner *Administrator`),
	access(broad, `azurerm_role_assignment`).on(`role_definition_name`).to(`Contributor`),
	access(admin, `google_*_iam_*`).on(`role`).to(`roles/owner roles/*.admin roles/iam.*Admin`),
	access(broad, `google_*_iam_*`).on(`role`).to(`roles/editor`),
	access(admin, `kubernetes_*role_binding* kubernetes_manifest`).
		on(`role_ref.name roleRef.name`).to(`cluster-admin admin`),
	access("allows every action", `kubernetes_*role kubernetes_*role_v1 kubernetes_manifest azurerm_role_definition`).
		on(`verbs permissions.actions`).to(`\*`),
	access(grants, `aws_*`).
		on(`Statement.Action Statement.Resource Statement.Principal`).except(`Effect=Deny`).existing(),
	access("changes which actions it excepts", `aws_*`).on(`Statement.NotAction`).was(`*`).given(`Effect=Allow`),
	access("allows all but some actions", `aws_*`).on(`Statement.NotAction`).except(`Effect=Deny`),
	access(grants, `aws_iam_*policy_attachment* aws_iam_role aws_ssoadmin_managed_policy_attachment`).
		on(`*policy_arn* roles users groups`),
	access(grants, `aws_iam_role_policy aws_iam_user_policy aws_iam_group_policy aws_s3_bucket_policy`).
		on(`Statement.Action`).except(`Effect=Deny`),
	access(grants, `aws_iam_*group_membership`).on(`users groups`),
	access(grants, `azurerm_role_assignment azurerm_role_definition azurerm_key_vault_access_policy`).
		on(`role_definition_name permissions.actions permissions.data_actions *_permissions`),
	access(grants, `azurerm_role_assignment`).on(`role_definition_id principal_id scope`),
	access(grants, `google_*_iam_member google_*_iam_binding google_*_iam_policy google_*_iam_custom_role`).
		on(`role member members permissions`),
	access(grants, `kubernetes_*role kubernetes_*role_v1 kubernetes_*role_binding*`).on(`rule subject`),
	access("gives a container the host's privileges", `kubernetes_*`).on(`privileged`).to(`true`),
	access("shares the host's network", `kubernetes_*`).on(`host_network hostNetwork`).to(`true`),
	access("sees the host's processes", `kubernetes_*`).on(`host_pid hostPID`).to(`true`),

	// Protections.
	protection("switches deletion protection off", `*`).
		on(`deletion_protection deletion_protection_enabled enable_deletion_protection delete_protection
			disable_api_termination`).
		was(`true`),
	protection("switches purge protection off", `azurerm_*`).on(`purge_protection_enabled`).was(`true`),
	protection("switches deletion protection off", `google_*`).on(`deletion_policy`).was(`PREVENT ABANDON`).to(`DELETE`),
	protection("can now be destroyed with all that it holds", `*`).
		on(`force_destroy delete_contents_on_destroy`).to(`true`),
	protection("can now be destroyed with all that it holds", `aws_ecr*`).on(`force_delete`).to(`true`),
	protection("can now be destroyed without a final snapshot", `*`).on(`skip_final_snapshot`).to(`true`),
	protection("allows unencrypted connections", `*`).
		on(`https_only *https_traffic_only* ssl_enforcement_enabled require_ssl enforce_https transit_encryption_enabled`).
		was(`true`),
	protection("switches its second layer of encryption off", `azurerm_*`).
		on(`infrastructure_encryption_enabled double_encryption_enabled`).was(`true`),
	protection("switches encryption off", `*`).
		on(`encrypted storage_encrypted *_encryption_enabled encrypt_at_rest.enabled`).was(`true`),
	protection("switches encryption off", `aws_sqs_queue`).
		on(`sqs_managed_sse_enabled`).was(`true`).except(`kms_master_key_id=*`),
	protection(ownKey, `aws_dynamodb_table`).on(`server_side_encryption.enabled`).was(`true`),
	protection(ownKey, `aws_*`).on(`kms_key_id kms_master_key_id kms_key_arn`).was(`*`).to(`""`),
	protection("switches key rotation off", `aws_*`).on(`enable_key_rotation`).was(`true`),
	protection("switches backups off", `aws_*`).
		on(`backup_retention_period snapshot_retention_limit automated_snapshot_retention_period`).was(`*`).to(`0`),
	protection("switches backups off", `*`).on(`backup_configuration.enabled`).was(`true`),
	protection("switches point-in-time recovery off", `*`).
		on(`point_in_time_recovery.enabled point_in_time_recovery_enabled`).was(`true`),
	protection("keeps its backups in one region only", `azurerm_*`).on(`geo_redundant_backup_enabled`).was(`true`),
	protection("switches versioning off", `*`).
		on(`versioning.enabled versioning_enabled versioning_configuration.status`).was(`true Enabled`),
	protection("no longer spans several zones", `*`).
		on(`multi_az multi_az_enabled zone_redundant availability_type`).was(`true REGIONAL`),
	protection("switches automatic failover off", `*`).on(`automatic_failover_enabled`).was(`true`),
	protection("switches auditing off", `aws_cloudtrail`).on(`enable_logging`).was(`true`),
	protection("switches log file validation off", `aws_cloudtrail`).on(`enable_log_file_validation`).was(`true`),
	protection("switches some or all threat detection off", `aws_guardduty_detector`).on(`enable`).was(`true`),
	protection("allows IMDSv1", `aws_instance aws_launch_template`).on(`metadata_options.http_tokens`).was(`required`),
	protection("may now run as root", `kubernetes_*`).
		on(`security_context.run_as_non_root securityContext.runAsNonRoot`).was(`true`),
	protection("takes a protection away", `aws_s3_*_public_access_block aws_s3_bucket_versioning
		aws_s3_bucket_server_side_encryption_configuration aws_s3_bucket_object_lock_configuration aws_backup_plan
		aws_backup_selection aws_cloudtrail aws_guardduty_detector aws_flow_log aws_wafv2_web_acl*
		aws_organizations_policy* azurerm_management_lock azurerm_*_policy_assignment azurerm_*_security_group_association
		azurerm_backup_protected_* google_resource_manager_lien google_org_policy_policy google_compute_security_policy
		kubernetes_network_policy* kubernetes_pod_disruption_budget* github_branch_protection*
		github_repository_ruleset`),
}

const (
	anywhere          = `0.0.0.0/0 ::/0`
	azureNetworkRules = `azurerm_network_security_rule azurerm_network_security_group`

	openIngress   = "opens ingress to the whole internet"
	openPorts     = "changes what is open to the whole internet"
	public        = "becomes public"
	publicAddress = "gets a public address"
	broad         = "grants broad rights"
	ownKey        = "stops using its own KMS key"
	admin         = "grants administrator rights"
	grants        = "grants more access"
	narrowsDeny   = "narrows a Deny"
)

func data(holds, types string) row {
	const keptElsewhere = `skip_destroy=true deletion_policy=ABANDON replicate_source_db=*`
	return row{Kind: Data, Types: words(types), holds: holds}.except(keptElsewhere)
}

func access(reason, types string) row {
	return row{Kind: Access, Types: words(types), Reason: reason}
}

func protection(reason, types string) row {
	return row{Kind: Protection, Types: words(types), Reason: reason}
}

func (r row) on(attributes string) row    { r.Attributes = words(attributes); return r }
func (r row) to(values string) row        { r.To = words(values); return r }
func (r row) was(values string) row       { r.from = words(values); return r }
func (r row) given(conditions string) row { r.when = words(conditions); return r }
func (r row) except(conditions string) row {
	r.unless = append(r.unless, words(conditions)...)
	return r
}
func (r row) saying(reason string) row { r.Reason = reason; return r }
func (r row) wholly() row              { r.whole = true; return r }
func (r row) existing() row            { r.notNew = true; return r }

// words splits a list, in which "" is the absent value.
func words(list string) []string {
	all := strings.Fields(list)
	for i, word := range all {
		all[i] = strings.Trim(word, `"`)
	}
	return all
}
