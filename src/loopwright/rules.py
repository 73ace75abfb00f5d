"""The automatic recipe, its single rules, and ready-made recipes. Each is a function of `(nest, choose)`."""

from loopwright.recipes.automatic.rules import (
    across_elements,
    across_lanes,
    along_rows,
    automatic,
    free_storage,
    fuse_passes,
    indirect_rows,
    rectangular_pieces,
    register_blocks,
    separate,
    share_out,
    shared_passes,
    time_tiles,
    wavefronts,
)
from loopwright.recipes.library import jammed, permuted, threaded, tiled, time_tiled

__all__ = [
    "across_elements",
    "across_lanes",
    "along_rows",
    "automatic",
    "free_storage",
    "fuse_passes",
    "indirect_rows",
    "jammed",
    "permuted",
    "rectangular_pieces",
    "register_blocks",
    "separate",
    "share_out",
    "shared_passes",
    "threaded",
    "tiled",
    "time_tiled",
    "time_tiles",
    "wavefronts",
]
