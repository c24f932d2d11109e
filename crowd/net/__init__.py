"""Replication: a server sends what its agents are told, and each client runs the same steps."""
