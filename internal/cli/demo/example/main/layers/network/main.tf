terraform {
  backend "http" {}
}

variable "environment" { type = string }

resource "terraform_data" "vpc" {
  input = { name = "acme-${var.environment}", cidr = "10.20.0.0/16" }
}

output "cidr" { value = terraform_data.vpc.input.cidr }
