"""Running the iterations of an outer loop side by side, one in each lane, through all the loops inside it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from loopwright.analysis.dependences import dependences_by_pair
from loopwright.analysis.formula import between
from loopwright.transform.legality import checked, pairs_in_loops, same_iteration
from loopwright.transform.marking import marked
from loopwright.transform.marks import Copy, Layout, Mark, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import strip_mined
from loopwright.transform.tree import Loop, leaves, loops


@dataclass(frozen=True, slots=True, kw_only=True)
class Abreast(Vectorize):
    """A band of `width` iterations takes each step of the inner loops together.

    With `fetches`, it asks for memory ahead of its use. The loop `block` counts the bands.
    """

    width: int
    fetches: bool
    block: str


def abreast(nest: Nest, name: str, lanes: int, width: int, fetches: bool) -> Nest:
    """Refuses if the loop carries a dependence.

    for i: {S; for j: T}   ->   for i_block: {vector i: S; for j: vector i: T}
    """
    strips, block = strip_mined(nest, name, width, "block")
    banded = marked(strips, name, Abreast(lanes, width=width, fetches=fetches, block=block))
    model = replace(nest.model, reshaped=nest.model.reshaped | set(_needed_apart(nest, name)))
    return checked(replace(banded, model=model), f"lanes({name}={width})", nest.statements_in(name))


def _needed_apart(nest: Nest, name: str) -> Iterator[str]:
    """A lane loads early and stores late. If one array is passed twice, only a read before a write survives that."""
    inside, one_lane = nest.leaves_in(name), same_iteration((*nest.around(name), name)) & nest.known
    for overlap in (overlap for overlap in nest.model.overlaps if overlap.same):
        by_pair = dependences_by_pair(nest.model.statements, overlap.arrays)
        if any(
            dependence.kind != "anti" and (pairs_in_loops(dependence.pairs, source, sink) & one_lane).possible
            for source, sink in product(inside, repeat=2)
            for dependence in by_pair.get((source[0].statement, sink[0].statement), ())
        ):
            yield overlap.arrays[0]


def marks_in_effect(loop: Loop) -> tuple[Mark, ...]:
    """A band that later steps have changed is an ordinary vector loop, since their buffers have no room for lanes."""
    mark = next((mark for mark in loop.marks if isinstance(mark, Abreast)), None)
    if mark is None or (
        all(each is mark or _is_packing(each) for each in loop.marks)
        and all(inner.marks in ((), (Unroll(),)) for inner, _ in loops(loop.body))
        and all(leaf.domain.implies(between(0, loop.name, mark.width - 1)) for leaf, _ in leaves(loop.body))
    ):
        return loop.marks
    return tuple(Vectorize(each.lanes) if isinstance(each, Abreast) else each for each in loop.marks)


def _is_packing(mark: Mark) -> bool:
    return isinstance(mark, Layout) or (isinstance(mark, Copy) and not mark.registers and not mark.op)
