"""Collecting the updates that a loop makes to one element in a variable, which lanes and threads can share out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.formula import equal
from loopwright.analysis.model import Accumulator
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Declare
from loopwright.ir.walk import names_in, substitute
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, map_units, reach, repeats, short_loops, units
from loopwright.transform.rewrites.regroup import accumulating, accumulator, applied


def with_partial_sums(parts: Sequence[Part], names: Names) -> tuple[tuple[Part, ...], list[Accumulator]]:
    made: list[Accumulator] = []

    def visit(part: Part) -> Part:
        if isinstance(part, Unit):
            return part
        if isinstance(part, Scope) or not part.summed:
            return replace(part, body=tuple(map(visit, part.body)))
        (total, op), *others = part.summed
        loop = replace(part, summed=tuple(others))
        if jammed := next((each for each in repeats(loop.body) if each.name in names_in(total)), None):
            values = short_loops([jammed]).get(jammed.name)
            if values is None:
                raise Refusal(f"the loop {jammed.name} is too long for each iteration to have its own sum")
            return visit(_written_out(part, jammed, values))
        updating = map_units([loop], lambda unit, _: unit if total in unit.elements.get(total.array, ()) else None)
        if not updating:
            return visit(loop)
        made.append(partial := accumulator(names.new(f"{total.array}_sum"), total, op))
        runs = reach(updating).simplified()
        start, finish = Unit(runs, (Assign(partial.variable, partial.start),)), Unit(runs, (applied(total, partial),))
        return Scope((Declare(partial.variable),), (start, visit(_accumulating(loop, total, partial)), finish))

    return tuple(map(visit, parts)), made


def _written_out(loop: Repeat, jammed: Repeat, values: range) -> Repeat:
    """If the jammed loop holds elements in registers, it stays for their sake, with one iteration."""
    copies = [{jammed.name: Affine.of(value)} for value in values]

    def parts(part: Part) -> Sequence[Part]:
        if part is not jammed:
            return [_written_out(part, jammed, values) if isinstance(part, Repeat) else part]
        inside = [unit for unit, _ in units(jammed.body)]
        out = [Unit(unit.domain.substitute(copy), substitute(unit.body, copy)) for copy in copies for unit in inside]
        if not (shared := tuple(each for each in _lone_promoted(jammed) if jammed.name not in names_in(each))):
            return out
        once = (replace(unit, domain=unit.domain & equal(jammed.name, 0)) for unit in out)
        return [replace(jammed, body=tuple(once), promoted=shared)]

    totals = dict.fromkeys((substitute(total, copy), op) for total, op in loop.summed for copy in copies)
    held = dict.fromkeys(substitute(element, copy) for element in _lone_promoted(loop) for copy in copies)
    body = tuple(new for part in loop.body for new in parts(part))
    return replace(loop, body=body, summed=tuple(totals), promoted=tuple(held))


def _lone_promoted(loop: Repeat) -> list[Element]:
    """In a copy, another access to the same array might come to look like the promoted one, and take its register."""
    used = {element for unit, _ in units([loop]) for elements in unit.elements.values() for element in elements}
    return [each for each in loop.promoted if all(other == each for other in used if other.array == each.array)]


def _accumulating(loop: Repeat, total: Element, partial: Accumulator) -> Part:
    return map_units([loop], lambda unit, _: replace(unit, body=accumulating(unit.body, total, partial)))[0]
