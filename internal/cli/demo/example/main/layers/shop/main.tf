terraform {
  backend "http" {}
}

variable "environment" { type = string }
variable "replicas" { type = number }

data "terraform_remote_state" "cluster" {
  backend = "http"
  config  = { address = "http://states.invalid/cluster-${var.environment}" }
}

module "service" {
  source   = "../../modules/service"
  name     = "shop-${var.environment}"
  replicas = var.replicas
  cluster  = data.terraform_remote_state.cluster.outputs.clusters.east
}
