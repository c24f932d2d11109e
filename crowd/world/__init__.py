"""What agents move through: the ground and the camera."""
