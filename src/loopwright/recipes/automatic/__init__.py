"""The automatic recipe. Rules read dependences, strides and reuse; a model of the machine makes the first guesses."""

from loopwright.recipes.automatic.rules import RULES, automatic

__all__ = ["RULES", "automatic"]
