"""Triangular solves that hold no contraction: those with one side, and those whose sums start at the latest result."""

from loopwright.analysis.formula import TRUE, at_least, less
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.pieces.carving import (
    Strip,
    carved,
    each_nested,
    each_summed,
    extent,
    held,
    lanes_of,
    narrowed,
    nested,
)
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.search import Chooser
from loopwright.transform.marks import Mark, Prefetch, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regrid import Axes
from loopwright.transform.tree import Node

LINES_AHEAD = 6


def in_strips(nest: Nest, axes: Axes, choose: Chooser) -> Nest:
    """One row of results has no operand to reuse, so a few results, or a few steps, share each pass."""
    [place], step = axes.places, axes.step
    size = choose.one_of("jam", (2, 4, 6, 8, 12), first=8, why="enough independent operations to hide their latency")
    blocks = nest.fresh(f"{place}_block")
    start = extent(axes.leaves, step, (place, step))[0] + Affine.of(blocks) * size
    operands = [e for leaf in axes.leaves for e in leaf.statement.elements if {place, step} <= names_in(e)]
    if any(stride(e, place) is Stride.LONG for e in operands):
        results = Strip(place, start, size)
        marks: dict[str, list[Mark]] = {place: [Unroll()], step: _fetched_ahead(nest, operands, step, choose)}
        early = narrowed(axes.leaves, less(step, start), results)
        triangle = each_nested([place], narrowed(axes.leaves, at_least(step, start), results))
        body = [*each_summed(nest, step, [place], early, marks), *nested([step], triangle)]
    else:
        steps, lanes = Strip(step, start, size), lanes_of(nest, axes.leaves)
        turned = {name: -Affine.of(name) for name in axes.backwards}
        later = [leaf.substitute(turned) for leaf in narrowed(axes.leaves, at_least(place, steps.end), steps)]
        # Jamming pays only if the results stay in registers from step to step.
        sums = (
            nested([place, step], [leaf], {place: [Vectorize(lanes)], step: [Unroll(), *kept]})
            if (kept := held(nest, leaf, step))
            else nested([step, place], [leaf], {place: [Vectorize(lanes)]})
            for leaf in later
        )
        triangle = each_nested([place], narrowed(axes.leaves, less(place, steps.end), steps))
        body = [*nested([step], triangle), *(node for nodes in sums for node in nodes)]
    return carved(nest, place, nested([blocks], body), f"pieces({size} at a time)")[0]


def side_by_side(nest: Nest, axes: Axes, choose: Chooser) -> Nest:
    """Each sum must wait for the last to end, so a strip of independent sides takes each term together."""
    [apart], step = axes.free, axes.step
    [solved] = (place for place in axes.places if place != apart)
    lanes = lanes_of(nest, axes.leaves) if apart == axes.places[-1] else 1
    why = "enough independent sums to hide the time that each addition takes"
    first = 4 if lanes > 1 and nest.context.target.vector_registers > 16 else 8
    width = lanes * choose.one_of("sums", (2, 4, 6, 8), first=first, why=why)
    strips = nest.fresh(f"{apart}_strip")
    start = extent(axes.leaves, apart, (*axes.places, step))[0] + Affine.of(strips) * width
    marks: dict[str, list[Mark]] = {apart: [Vectorize(lanes) if lanes > 1 else Unroll()]}
    body: list[Node] = []
    for leaf in narrowed(axes.leaves, TRUE, Strip(apart, start, width)):
        if step in leaf.statement.counters:
            body += each_summed(nest, step, [apart], [leaf], marks)
        else:
            body += nested([apart], [leaf])
    return carved(nest, axes.places[0], nested([strips, solved], body), f"pieces({width} sides at a time)")[0]


def _fetched_ahead(nest: Nest, operands: list[Element], step: str, choose: Chooser) -> list[Mark]:
    streams = dict.fromkeys(operand.array for operand in operands if stride(operand, step) is Stride.UNIT)
    why = "hardware is slow to pick up so many short rows"
    if nest.context.portable or not streams or not choose.flag("fetch_ahead", True, why):
        return []
    in_line = {array: max(1, nest.context.target.cache_line // nest.model.arrays[array].type.size) for array in streams}
    return [Prefetch(array, LINES_AHEAD * cells, every=cells) for array, cells in in_line.items()]
