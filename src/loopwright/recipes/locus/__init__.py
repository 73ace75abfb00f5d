"""The Locus language: `syntax` and `program` read it, `checks` looks it over, and `interpreter` runs it."""

from loopwright.recipes.locus.recipe import read

__all__ = ["read"]
