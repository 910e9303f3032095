variable "name" { type = string }
variable "replicas" { type = number }
variable "engine" { type = string }
variable "cidr" { type = string }

resource "terraform_data" "server" {
  count = var.replicas
  input = { name = "${var.name}-${count.index}", image = "app-2.4.0", network = var.cidr }
}

resource "terraform_data" "database" {
  triggers_replace = { engine = var.engine, password = sensitive("not-for-comments-${var.name}") }
}
