"""State machines and tuning, from TOML to the tables that the kernels read."""
