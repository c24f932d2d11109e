"""Benchmarks. Every figure is a ratio to the yardstick, timed in the same run."""
