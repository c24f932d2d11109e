"""What agents are made of: skeletons, skins and clips."""
