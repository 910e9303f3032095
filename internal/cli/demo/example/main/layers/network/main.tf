terraform {
  backend "http" {}
}

variable "environment" { type = string }

resource "terraform_data" "subnet" {
  for_each         = { east = "10.20.1.0/24", west = "10.20.2.0/24" }
  triggers_replace = each.value
}

output "subnets" { value = { for zone, subnet in terraform_data.subnet : zone => subnet.id } }
