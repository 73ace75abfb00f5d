"""The automatic recipe. Rules read dependences, strides and reuse; a model of the machine makes the first guesses."""

from loopwright.recipes.automatic.rules import (
    RULES,
    along_rows,
    automatic,
    free_storage,
    register_blocks,
    separate,
    share_out,
)

__all__ = ["RULES", "along_rows", "automatic", "free_storage", "register_blocks", "separate", "share_out"]
