"""Turning recorded tracks into a take."""
