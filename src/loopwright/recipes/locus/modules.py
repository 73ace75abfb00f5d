"""The modules of the original Locus, in terms of the steps."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.recipes.locus.altdesc import altdesc
from loopwright.recipes.recipe import RecipeError
from loopwright.steps.naming import LoopRef
from loopwright.transform.nest import Nest

Matrix = Sequence[Sequence[int]]


def interchange(nest: Nest, order: str | Sequence[int], *, loop: LoopRef = 1) -> Nest:
    if isinstance(order, str) and not re.fullmatch(r" *[0-9]{1,9}( *, *[0-9]{1,9})* *", order):
        raise RecipeError(f"{order!r:.60} is not an order", way_out='write it as "1,0", or use Permute for names')
    places = list(map(int, order.split(",") if isinstance(order, str) else order))
    if sorted(places) != list(range(len(places))):
        raise nest.refusal(f"the order {places} must hold each number from 0 to {len(places) - 1} once")
    names = _band(nest, loop, len(places))
    return steps.permute(nest, [names[place] for place in places])


def strip_mine(nest: Nest, loop: LoopRef, factor: int) -> Nest:
    return steps.strip_mine(nest, loop, factor)


def tiling(nest: Nest, loop: LoopRef, factor: int | Sequence[int]) -> Nest:
    """The loop over the tiles of a single loop goes as far out as is legal."""
    if not isinstance(factor, int):
        return steps.tile(nest, _band(nest, loop, len(factor)), factor)
    name = steps.name_of(nest, loop)
    strips, around = steps.strip_mine(nest, name, factor), nest.around(name)
    for start in range(len(around)):
        with suppress(Refusal):
            return steps.permute(strips, [*strips.around(name)[len(around) :], *around[start:]])
    return strips


def generic_tiling(nest: Nest, loop: LoopRef, factor: Matrix) -> Nest:
    return steps.tile_by_matrix(nest, _band(nest, loop, len(factor)), factor)


def parallel_generic_tiling(
    nest: Nest,
    loop: LoopRef,
    factor: Matrix,
    tiledir: Literal["TP", "TI"] = "TI",
    localdir: Literal["LP", "LS", "LI"] = "LI",
) -> Nest:
    points = _band(nest, loop, len(factor))
    nest = steps.tile_by_matrix(nest, points, factor)
    tiles = nest.around(points[0])[-len(points) :]
    if localdir != "LI":
        nest = _with_parallel(nest, points, 0 if localdir == "LS" else len(points) - 1) or nest
    if tiledir == "TP" and len(tiles) > 1:
        nest = _with_parallel(nest, tiles, 0) or steps.interchange(steps.skew(nest, tiles[1], tiles[0]), *tiles[:2])
    return nest


def _with_parallel(nest: Nest, names: Sequence[str], place: int) -> Nest | None:
    """The least change of order that puts a loop with independent iterations at that place."""
    for name in sorted(names, key=lambda name: abs(names.index(name) - place)):
        others = [other for other in names if other != name]
        with suppress(Refusal):
            moved = nest if name == names[place] else steps.permute(nest, [*others[:place], name, *others[place:]])
            if steps.is_parallel(moved, name):
                return moved
    return None


def _band(nest: Nest, loop: LoopRef, count: int) -> list[str]:
    names = steps.band(nest, loop)
    if count > len(names):
        raise nest.refusal(f"this needs {count} nested loops, but there are only {', '.join(names)}")
    return names[:count]


def fusion(nest: Nest, loop: LoopRef | Sequence[LoopRef] = "0") -> Nest:
    """Fuse the loops of a list, or one loop with the next."""
    names = [steps.name_of(nest, each) for each in ([loop] if isinstance(loop, str | int) else loop)]
    if len(names) == 1:
        beside = [name for name in steps.loops(nest) if nest.around(name) == nest.around(names[0])]
        if names[0] not in beside[:-1]:
            raise nest.refusal(f"no loop follows {names[0]}, to be fused with it")
        names.append(beside[beside.index(names[0]) + 1])
    for name in names[1:]:
        nest = steps.fuse(nest, names[0], name)
    return nest


def ivdep(nest: Nest, loop: LoopRef) -> Nest:
    return steps.pragma(nest, loop, "ivdep")


def vector(nest: Nest, loop: LoopRef) -> Nest:
    return steps.pragma(nest, loop, "vector always")


def omp_for(
    nest: Nest, loop: LoopRef, clauses: str = "", schedule: str | None = None, chunk: int | None = None
) -> Nest:
    if schedule is not None or chunk is not None:
        if "schedule" in clauses:
            raise RecipeError("the schedule is given twice", way_out="leave it out of the clauses")
        clauses += f" schedule({schedule or 'static'}{'' if chunk is None else f', {chunk}'})"
    return steps.pragma(nest, loop, f"omp parallel for {clauses}")


def region_index(nest: Nest) -> int:
    return nest.context.index


def nest_index(nest: Nest) -> int:
    return nest.context.number


MODULES: Mapping[str, Sequence[Callable[..., Any]]] = {
    "Interchange": [interchange],
    "StripMine": [strip_mine],
    "Tiling": [tiling],
    "GenericTiling": [generic_tiling],
    "ParallelGenericTiling": [parallel_generic_tiling],
    "Fusion": [fusion, steps.fuse],
    "LICM": [steps.hoist_invariants],
    "ScalarRepl": [steps.scalar_replace],
    "Ivdep": [ivdep],
    "Vector": [vector],
    "OMPFor": [omp_for],
    "Altdesc": [altdesc],
    "IsPerfectLoopNest": [steps.is_perfect],
    "LoopNestDepth": [steps.depth],
    "LoopNestInfo": [steps.depth],
    "IsDepAvailable": [steps.is_modelled],
    "ListInnerLoops": [steps.inner_loops],
    "ListOuterLoops": [steps.outer_loops],
    "RegionIndex": [region_index],
    "NestIndex": [nest_index],
}
"""Each name with the forms in which it can be called, besides that of the step of the same name."""
