"""Compiled stages. They trust their input, and import nothing from the rest of the project."""
