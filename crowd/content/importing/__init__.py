"""From the rig and clips of a file to a character of the engine."""
