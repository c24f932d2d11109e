"""Reading trajectories."""
