"""The steps that recipes are made of, and the questions that they can ask.

A step takes a nest and returns a new one, or raises `Refusal`. Loops are named by counter, path or depth.
"""

from loopwright.steps.attempts import force
from loopwright.steps.concurrency import parallelize, vectorize, wavefront
from loopwright.steps.gpu import map_to_gpu, to_gpu, to_registers, to_shared
from loopwright.steps.hints import hint
from loopwright.steps.naming import name_of
from loopwright.steps.order import interchange, permute, reverse, scale, shift, skew
from loopwright.steps.pieces import distribute, fuse, peel, split
from loopwright.steps.pragmas import pragma
from loopwright.steps.queries import (
    arrays,
    band,
    depth,
    inner_loops,
    is_modelled,
    is_parallel,
    is_perfect,
    loops,
    outer_loops,
    path_of,
)
from loopwright.steps.replacing import replace, replace_with_output
from loopwright.steps.scheduling import schedule
from loopwright.steps.short import vectorize_short
from loopwright.steps.storage import expand, hoist_branches, hoist_invariants, pack, prefetch, scalar_replace
from loopwright.steps.tiles import strip_mine, tile, tile_by_matrix
from loopwright.steps.unrolling import unroll, unroll_and_jam, unroll_fully
from loopwright.steps.values import specialize_for, specialize_inside, specialize_trips
from loopwright.steps.versions import align, otherwise, specialize

__all__ = [
    "align",
    "arrays",
    "band",
    "depth",
    "distribute",
    "expand",
    "force",
    "fuse",
    "hint",
    "hoist_branches",
    "hoist_invariants",
    "inner_loops",
    "interchange",
    "is_modelled",
    "is_parallel",
    "is_perfect",
    "loops",
    "map_to_gpu",
    "name_of",
    "otherwise",
    "outer_loops",
    "pack",
    "parallelize",
    "path_of",
    "peel",
    "permute",
    "pragma",
    "prefetch",
    "replace",
    "replace_with_output",
    "reverse",
    "scalar_replace",
    "scale",
    "schedule",
    "shift",
    "skew",
    "specialize",
    "specialize_for",
    "specialize_inside",
    "specialize_trips",
    "split",
    "strip_mine",
    "tile",
    "tile_by_matrix",
    "to_gpu",
    "to_registers",
    "to_shared",
    "unroll",
    "unroll_and_jam",
    "unroll_fully",
    "vectorize",
    "vectorize_short",
    "wavefront",
]
