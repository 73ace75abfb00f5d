"""The loops inside a full band: values pass from step to step in registers, and rows are read in transposed tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.bounds import only_if
from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, compare, constant, subtract
from loopwright.ir.expr import Element, Expr, Index, Var
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, Stmt
from loopwright.ir.types import INDEX, Array
from loopwright.ir.walk import Node, rewrite, substitute
from loopwright.transform.lowering.bands.fetching import down_columns
from loopwright.transform.lowering.bands.lockstep import Band, inside
from loopwright.transform.lowering.bands.streams import Stream, streams
from loopwright.transform.lowering.bands.tiles import tile_copy
from loopwright.transform.lowering.remainders import remainder


@dataclass(frozen=True)
class _Held:
    """A stream with a register for each age. `direction` is 1 or -1 if it walks along rows, a row to each lane."""

    stream: Stream
    variables: tuple[Var, ...]
    registers: tuple[Expr, ...]
    direction: int


def with_carried_values(body: Body, band: Band) -> Body:
    def visit(statement: Stmt) -> Body:
        if not band.is_common(statement):
            return (statement,)
        if isinstance(statement, For):
            return _sweep(statement, band)
        return (inside(statement, lambda inner: with_carried_values(inner, band)),)

    return tuple(line for statement in body for line in visit(statement))


def _sweep(loop: For, band: Band) -> Body:
    assert loop.first
    found = list(streams(loop, band.mark.lanes))
    held = [_hold(stream, loop, band) for stream in found if _is_worth_holding(stream, band)]
    places: dict[Node, Expr] = {e: each.registers[age] for each in held for e, age in each.stream.ages.items()}
    work = rewrite(loop.body, lambda node: places.get(node) if isinstance(node, Element) else None)
    # Only in a buffer is the lane a subscript by itself.
    walked = (s.at(0) for s in found if s.moves and Affine.of(band.lane) not in s.at(0).subscripts)
    columns = [element for element in walked if address_step(element, band.lane) == ONE]
    work = (*down_columns(columns, loop, band), *with_carried_values(work, band))
    if not held:
        return (replace(loop, body=work),)
    steps = replace(loop, body=_step(held, work, {}))
    in_tiles = any(each.direction for each in held)
    start = Var(band.memory.names.new(f"{loop.counter}_first"), INDEX)
    loads = tuple(
        Assign(each.registers[age], each.stream.at(age)) for each in held for age in each.stream.loaded_before
    )
    code: Body = (
        Declare(start, loop.first),
        *(Declare(variable) for each in held for variable in each.variables),
        *substitute(loads, {loop.counter: Affine.of(start.name)}),
        *((_in_tiles(loop, held, work, band), remainder(steps, band.mark.lanes)) if in_tiles else (steps,)),
        *(Assign(h.stream.at(0), h.registers[0]) for h in held if not h.stream.moves and h.stream.stored == 0),
    )
    return only_if(compare(loop.first, "<=", loop.last), (Block(code),))


def _is_worth_holding(stream: Stream, band: Band) -> bool:
    newest = stream.at(0)
    if not stream.moves:
        return newest.array not in band.memory.in_lanes and not isinstance(newest.place, Var)
    return stream.stored is not None or address_step(newest, band.lane) not in (ZERO, ONE)


def _hold(stream: Stream, loop: For, band: Band) -> _Held:
    newest = stream.at(0)
    names = [band.memory.names.new(f"{newest.array}_held") for _ in range(stream.length)]
    if not band.varies(newest):
        variables = tuple(Var(name, newest.type) for name in names)
        return _Held(stream, variables, variables, 0)
    variables = tuple(Var(name, Array(newest.type, Affine.of(band.mark.width))) for name in names)
    registers = tuple(Index(variable, Affine.of(band.lane)) for variable in variables)
    along = constant(address_step(newest, loop.counter) or ZERO) or 0
    is_row = abs(along) == 1 and address_step(newest, band.lane) != ONE
    return _Held(stream, variables, registers, along if is_row else 0)


def _in_tiles(loop: For, held: Sequence[_Held], work: Body, band: Band) -> For:
    """As many steps at a time as a vector has lanes, while so many are left."""
    side, width, names = band.mark.lanes, band.mark.width, band.memory.names
    step, size = names.new(f"{loop.counter}_step"), Affine.of(side * width)
    before: list[Stmt] = []
    after: list[Stmt] = []
    cells: dict[Element, Expr] = {}
    for stream, direction in ((each.stream, each.direction) for each in held if each.direction):
        newest = stream.at(0)
        before.append(Declare(tile := Var(names.new(f"{newest.array}_tile"), Array(newest.type, size), exposed=True)))
        if 0 in stream.loaded:
            before.append(tile_copy(newest, tile, loop, band, direction, inwards=True))
        if stream.stored is not None:
            after.append(tile_copy(stream.at(stream.stored), tile, loop, band, direction, inwards=False))
        column = Affine.of(step) if direction > 0 else Affine.of(side - 1) - Affine.of(step)
        cells |= dict.fromkeys(stream.ages, Index(tile, column * width + band.lane))
    body = substitute(_step(held, work, cells), {loop.counter: Affine.of(loop.counter) + step})
    code = (*before, For(step, ZERO, Affine.of(side - 1), body), *after)
    return For(loop.counter, loop.first, subtract(loop.last, Affine.of(side - 1)), code, step=side)


def _step(held: Sequence[_Held], work: Body, cells: dict[Element, Expr]) -> Body:
    """One iteration. Its elements are in the `cells` of tiles, or else in their arrays."""
    loads: list[Stmt] = []
    stores: list[Stmt] = []
    for stream, registers in ((each.stream, each.registers) for each in held if each.stream.moves):
        if 0 in stream.loaded:
            loads.append(Assign(registers[0], cells.get(stream.at(0), stream.at(0))))
        if stream.stored is not None:
            stores.append(Assign(cells.get(home := stream.at(stream.stored), home), registers[stream.stored]))
        stores += (Assign(registers[age], registers[age - 1]) for age in reversed(range(1, stream.length)))
    return (*loads, *work, *stores)
