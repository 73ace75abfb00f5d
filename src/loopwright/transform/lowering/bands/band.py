"""Generating a band: the code of one lane, with the loop over the lanes moved below all the loops that they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from loopwright.analysis.bounds import Range, as_test, only_if, scan
from loopwright.analysis.formula import Formula, between
from loopwright.analysis.ragged import bare
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, ZERO, compare
from loopwright.ir.stmt import Body, For, If, Stmt
from loopwright.ir.walk import find, substitute
from loopwright.transform.lowering.bands.lockstep import Band, computed_once, inside
from loopwright.transform.lowering.bands.sweeps import with_carried_values
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.tree import Part, Repeat, Unit, constant_range, map_units, reach
from loopwright.transform.lowering.vectors.loop import MAX_WRITTEN_OUT, vector_loop
from loopwright.transform.tree import Path

OneLane = Callable[[Sequence[Part], Formula], Body]
"""Generates parts, given more that is known, and leaves their `Element`s in."""


def in_band(loop: Repeat, band: Band, known: Formula, one_lane: OneLane) -> Body:
    """A full band of a few vectors works in registers. Any other has loops over its lanes, and works in memory."""
    lane, last = band.lane, Affine.of(band.mark.width - 1)
    reached = reach(loop.body)
    outline = reached.hull()
    full = outline.substitute({lane: ZERO}) & outline.substitute({lane: last})
    fits = band.mark.width <= MAX_WRITTEN_OUT * band.mark.lanes and (full & known).possible
    test = as_test(full.given(known)) if fits else NO
    fast: Body = ()
    if test != NO:
        holds = full & between(0, lane, last)
        parts = _with_fixed_lanes(loop.body, lane, known & holds)
        code = computed_once(one_lane(parts, holds), band)
        fast = _spread(with_carried_values(code, band), band, Range(ZERO, last), is_scalar=False)
    if test == YES:
        return fast
    values, holds = scan(reached, lane, known)
    is_scalar = test != NO and band.mark.width == band.mark.lanes
    code = _spread(computed_once(one_lane(loop.body, holds), band), band, values, is_scalar)
    slow = only_if(compare(values.first, "<=", values.last), code)
    return slow if test == NO else (If(test, fast, slow),)


def _with_fixed_lanes(parts: Sequence[Part], lane: str, known: Formula) -> tuple[Part, ...]:
    """What only one lane does, such as keeping the last iteration's values, names that lane by its number."""

    def fixed(unit: Unit, _: Path) -> Unit:
        lanes = constant_range(Affine.of(lane), unit.domain & known)
        if not lanes or len(lanes) > 1:
            return unit
        value = {lane: Affine.of(lanes.start)}
        return Unit(unit.domain.substitute(value), substitute(unit.body, value))

    return map_units(parts, fixed)


def _spread(body: Body, band: Band, values: Range, is_scalar: bool) -> Body:
    code: list[Stmt] = []
    for (is_common, is_ragged), run in groupby(body, lambda each: (band.is_common(each), _is_ragged(each))):
        if is_common:
            spread = partial(_spread, band=band, values=values, is_scalar=is_scalar)
            code += (bare(inside(statement, spread)) for statement in run)
            continue
        loop = For(band.lane, values.first, values.last, bare(tuple(run)))
        if is_scalar or is_ragged:
            code.append(loop)
        else:
            code += vector_loop(loop, band.mark.lanes, band.accumulators, band.memory.names, band.portable)
    return tuple(code)


def _is_ragged(statement: Stmt) -> bool:
    """The lanes differ in which iterations they have."""
    return any(find(statement, For)) or (isinstance(statement, If) and is_index_test(statement.condition))
