"""The step that takes a whole new order from isl."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.analysis.formula import equal, every, some
from loopwright.analysis.scheduler import MAX_SECONDS, Band, Placement, best_order
from loopwright.ir.names import Names
from loopwright.steps.attempts import proved
from loopwright.steps.naming import in_range, require_model
from loopwright.transform import reorder
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, leaves, loops


def schedule(nest: Nest, tile: int | None = None, fuse: bool = True) -> Nest:
    """Replace the order so far, and its marks, by a Pluto-like one; with `tile`, tile each band that allows it.

    for t: {for i: B(i); for i: A(i)}   ->   for t: for i: {B(i - 2*t); A(i - 2*t - 1)}
    """
    require_model(nest)
    size = None if tile is None else in_range(nest, "a tile's size", tile)
    order = best_order(nest.model.statements, nest.known, fuse)
    if order is None:
        raise nest.refusal(f"isl finds no schedule for this nest within {MAX_SECONDS} s")
    tree = tuple(_nodes(nest, order))
    names = _readable_names(nest, tree)
    nest = proved(replace(nest, tree=tuple(reorder.renamed(node, names) for node in tree)), "schedule()")
    for band in _bands(order):
        if size and band.permutable and len(band.loops) > 1:
            nest = reorder.tile(nest, {names[loop]: size for loop in band.loops})
    return nest


def _bands(order: Sequence[Band | Placement]) -> Iterator[Band]:
    for part in order:
        if isinstance(part, Band):
            yield part
            yield from _bands(part.body)


def _nodes(nest: Nest, order: Sequence[Band | Placement]) -> Iterator[Node]:
    for part in order:
        if isinstance(part, Placement):
            yield from _leaves(nest, part)
            continue
        body = tuple(_nodes(nest, part.body))
        for name in reversed(part.loops):
            body = (Loop(name, body),)
        yield from body


def _leaves(nest: Nest, placement: Placement) -> Iterator[Leaf]:
    statement, relation = nest.model.statements[placement.statement], placement.relation
    cases = relation.last(statement.counters)
    if not relation.implies(some(where & every(map(equal, values, values.values())) for where, values in cases)):
        raise nest.refusal("isl's schedule leaves some iterations without an order")
    for where, values in cases:
        yield Leaf(statement, where.simplified(), tuple(values[counter] for counter in statement.counters))


def _readable_names(nest: Nest, tree: Sequence[Node]) -> dict[str, str]:
    """Each loop is called after the first counter that it moves in its deepest statement."""
    fresh, names = Names(nest.model.names.difference(nest.model.loops)), {}
    for loop, _ in loops(tree):
        leaf = max((leaf for leaf, _ in leaves([loop])), key=lambda leaf: len(leaf.counters))
        moved = (counter for counter, value in leaf.binding.items() if loop.name in value.names)
        names[loop.name] = fresh.new(next(moved, "loop").rstrip("0123456789"))
    return names
