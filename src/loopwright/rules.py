"""The automatic recipe, its single rules, and ready-made recipes. Each is a function of `(nest, choose)`."""

from loopwright.recipes.automatic import along_rows, automatic, free_storage, register_blocks, separate, share_out
from loopwright.recipes.library import jammed, permuted, threaded, tiled, time_tiled

__all__ = [
    "along_rows",
    "automatic",
    "free_storage",
    "jammed",
    "permuted",
    "register_blocks",
    "separate",
    "share_out",
    "threaded",
    "tiled",
    "time_tiled",
]
