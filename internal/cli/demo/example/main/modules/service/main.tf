variable "name" { type = string }
variable "replicas" { type = number }
variable "cluster" { type = string }

resource "terraform_data" "server" {
  count = var.replicas
  input = { name = "${var.name}-${count.index}", image = "app-2.3.0", cluster = var.cluster }
}

resource "terraform_data" "database" {
  triggers_replace = { cluster = var.cluster, password = sensitive("not-for-comments-${var.name}") }
}
