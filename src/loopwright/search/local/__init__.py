"""Strategies that move from point to point, and start again when they come to rest."""
