"""Tiles that lean back in time, so that several steps can run on one part of a grid before the next part is begun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from loopwright.analysis.dependences import dependences, in_later, later
from loopwright.analysis.formula import Formula, between, equal, less
from loopwright.ir.affine import Affine
from loopwright.transform.legality import pairs_in_loops
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, leaves, map_leaves

MAX_SKEW = 32

Axis = Mapping[Leaf, Affine]
"""Where along one dimension of a grid each leaf of a time loop works, in terms of the loops around the leaf."""


@dataclass(frozen=True, slots=True)
class Lean:
    """Each step trails the one before it by `skew` points, and each part of a step trails its start by a shift."""

    axis: Axis
    skew: int
    shifts: Mapping[Leaf, int]

    def lag(self, leaf: Leaf, step: Affine) -> Affine:
        return step * self.skew + self.shifts[leaf]


def lean_of(nest: Nest, time: str, axis: Axis) -> Lean | None:
    """The least with which no dependence points backwards along the axis; None if some reach too far back."""
    parts = {leaf: k for k, part in enumerate(nest.loop(time).body) for leaf, _ in leaves([part])}
    if (reaches := _reaches(nest, time, axis, parts)) is None:
        return None
    for skew in range(MAX_SKEW + 1):
        shifts = dict.fromkeys(parts.values(), 0)
        for _ in range(len(shifts) + 1):
            before = dict(shifts)
            for source, sink, steps, reach in reaches:
                shifts[sink] = max(shifts[sink], shifts[source] + reach - skew * steps)
            if shifts == before:
                return Lean(axis, skew, {leaf: shifts[part] for leaf, part in parts.items()})
    return None


def _reaches(nest: Nest, time: str, axis: Axis, parts: Mapping[Leaf, int]) -> set[tuple[int, int, int, int]] | None:
    """For each dependence: the two parts, the least number of steps between them, and how far back it can point."""
    inside, found = nest.leaves_in(time), set()
    known = nest.known
    for name in nest.around(time):
        known &= equal(name, later(name))
    for dependence in dependences(nest.model.statements):
        for source in (placed for placed in inside if placed[0].statement is dependence.source):
            for sink in (placed for placed in inside if placed[0].statement is dependence.sink):
                pairs = pairs_in_loops(dependence.pairs, source, sink)
                back = axis[source[0]] - in_later(axis[sink[0]], sink[1])
                for steps, reach in _reach_by_steps(pairs, known, time, back):
                    if reach is None:
                        return None
                    found.add((parts[source[0]], parts[sink[0]], steps, reach))
    return found


@lru_cache(maxsize=4096)
def _reach_by_steps(pairs: Formula, known: Formula, time: str, back: Affine) -> tuple[tuple[int, int | None], ...]:
    cases = (pairs & known & when for when in (equal(time, later(time)), less(time, later(time))))
    return tuple((steps, case.maximum(back)) for steps, case in enumerate(cases) if case.possible)


def in_leaning_tiles(nest: Nest, time: str, depth: int, cuts: Sequence[tuple[str, int, Lean]]) -> tuple[Nest, Affine]:
    """Run `depth` steps in each tile, without the check. A cut is the name of a new loop, its tiles' size and lean.

    Also gives the old counter of time in terms of the new loops.

    for t: for i: S   ->   for t_tile: for i_tile: for t: for i in size*i_tile - skew*t + (0 .. size - 1): S
    """
    outer = nest.fresh(f"{time}_tile")
    step = Affine.of(outer) * depth + time

    def confined(leaf: Leaf) -> Leaf:
        inside = between(0, time, depth - 1)
        for name, size, lean in cuts:
            position = lean.axis[leaf].substitute({time: step}) + lean.lag(leaf, step)
            inside &= between(0, position - Affine.of(name) * size, size - 1)
        return leaf.substitute({time: step}, inside)

    tiled = replace(nest.loop(time), body=map_leaves(nest.loop(time).body, confined))
    for name in reversed([outer, *(name for name, _, _ in cuts)]):
        tiled = Loop(name, (tiled,))
    return nest.replacing(time, tiled), step
