environment = "prod"
replicas    = 3
engine      = "postgres-15"
