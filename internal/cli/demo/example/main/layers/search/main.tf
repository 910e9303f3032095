terraform {
  backend "http" {}
}

variable "environment" { type = string }
variable "replicas" { type = number }
variable "engine" { type = string }

data "terraform_remote_state" "network" {
  backend = "http"
  config  = { address = "http://states.invalid/network-${var.environment}" }
}

module "service" {
  source   = "../../modules/service"
  name     = "search-${var.environment}"
  replicas = var.replicas
  engine   = var.engine
  cidr     = data.terraform_remote_state.network.outputs.cidr
}
