terraform {
  backend "http" {}
}

variable "environment" { type = string }

data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "http://states.invalid/network-${var.environment}" }
}

resource "terraform_data" "cluster" {
  for_each         = data.terraform_remote_state.network.outputs.subnets
  triggers_replace = { subnet = each.value }
}

output "clusters" { value = { for zone, cluster in terraform_data.cluster : zone => cluster.id } }
