environment = "staging"
replicas    = 2
engine      = "postgres-15"
