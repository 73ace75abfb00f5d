"""Collecting the updates that a loop makes to one element in a variable, which lanes and threads can share out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.model import Accumulator
from loopwright.ir.expr import Element
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Declare
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, map_units, reach
from loopwright.transform.regroup import accumulating, accumulator, applied


def with_partial_sums(parts: Sequence[Part], names: Names) -> tuple[tuple[Part, ...], list[Accumulator]]:
    made: list[Accumulator] = []

    def visit(part: Part) -> Part:
        if isinstance(part, Unit):
            return part
        if isinstance(part, Scope) or not part.summed:
            return replace(part, body=tuple(map(visit, part.body)))
        (total, op), *others = part.summed
        loop = replace(part, summed=tuple(others))
        updating = map_units([loop], lambda unit, _: unit if total in unit.elements.get(total.array, ()) else None)
        if not updating:
            return visit(loop)
        made.append(partial := accumulator(names.new(f"{total.array}_sum"), total, op))
        runs = reach(updating).simplified()
        start, finish = Unit(runs, (Assign(partial.variable, partial.start),)), Unit(runs, (applied(total, partial),))
        return Scope((Declare(partial.variable),), (start, visit(_accumulating(loop, total, partial)), finish))

    return tuple(map(visit, parts)), made


def _accumulating(loop: Repeat, total: Element, partial: Accumulator) -> Part:
    return map_units([loop], lambda unit, _: replace(unit, body=accumulating(unit.body, total, partial)))[0]
