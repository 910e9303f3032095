environment = "dev"
replicas    = 1
engine      = "postgres-15"
