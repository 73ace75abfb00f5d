"""Getting a band's memory into the cache in time. Hardware follows one row well, and many at once badly."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, compare, helper, least, multiply, subtract
from loopwright.ir.expr import AddressOf, Binary, Cast, Element, Expr, Select, Var
from loopwright.ir.stmt import Block, Body, Declare, Evaluate, For, Stmt
from loopwright.ir.types import ADDRESS, INDEX, VOID, Scalar
from loopwright.ir.walk import substitute
from loopwright.transform.lowering.bands.lockstep import Band
from loopwright.transform.lowering.memory.buffers import LINE_BYTES

# Two bands of rows up to this length stay in the cache together.
SHORT_ROW_BYTES = 4096
BYTES_AHEAD = 256
STEPS_AHEAD = 8


def along_rows(rows: Sequence[Element], direction: int, loop: For, band: Band) -> Body:
    """Asks for what lies further along neighbouring rows or, if they are short, for the same place in the next band."""
    if not band.mark.fetches:
        return ()
    lower, upper = (Cast(AddressOf(row), ADDRESS) for row in rows[:2])
    to_next_band = multiply(Cast(Binary("-", upper, lower, ADDRESS), INDEX), Affine.of(band.mark.width))
    distance = Select(_is_short(rows[0], loop), to_next_band, Affine.of(direction * BYTES_AHEAD))
    ahead = Var(band.memory.names.new("ahead"), INDEX)
    return Declare(ahead, distance), *(_request(row, Affine.of(ahead.name)) for row in rows)


def down_columns(columns: Sequence[Element], loop: For, band: Band) -> Body:
    """Asks, in each step, for what the lanes use some steps later."""
    if not band.mark.fetches or not columns:
        return ()
    soon, width = Var(band.memory.names.new(f"{loop.counter}_ahead"), INDEX), band.mark.width
    requests = (
        _request(substitute(element, {band.lane: Affine.of(lane), loop.counter: Affine.of(soon.name)}), ZERO)
        for element in _one_of_each_array(columns)
        for lane in dict.fromkeys([*range(0, width, LINE_BYTES // _size(element)), width - 1])
    )
    step = least([Affine.of(loop.counter) + STEPS_AHEAD, loop.last])
    return (Block((Declare(soon, step), *requests)),)


def _one_of_each_array(elements: Sequence[Element]) -> list[Element]:
    return list({element.array: element for element in elements}.values())


def _is_short(element: Element, loop: For) -> Expr:
    assert loop.first
    return compare(subtract(loop.last, loop.first), "<", Affine.of(SHORT_ROW_BYTES // _size(element)))


def _size(element: Element) -> int:
    assert isinstance(element.type, Scalar)
    return element.type.size


def _request(element: Element, distance: Affine) -> Stmt:
    return Evaluate(helper("prefetch", AddressOf(element), distance, result=VOID))
