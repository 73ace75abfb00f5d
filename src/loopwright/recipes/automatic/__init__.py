"""The automatic recipe. Rules read dependences, strides and reuse; a model of the machine makes the first guesses."""

from loopwright.recipes.automatic.recipe import automatic

__all__ = ["automatic"]
