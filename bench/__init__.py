"""Speed and memory, measured against the yardstick."""
