"""Owns the agents' memory, builds the tables that kernels read, and runs the kernels."""
