"""Batched crowd animation: gaits, layering and planted feet for very many agents."""
