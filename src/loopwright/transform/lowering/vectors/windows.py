"""Making the vectors that a loop loads at neighbouring places from one load, and the load before it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import add, compare
from loopwright.ir.expr import Binary, Expr, Index, Lanes, Select, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, For, If
from loopwright.ir.types import Vector
from loopwright.ir.walk import Node, children, find, names_in, rewrite
from loopwright.transform.lowering.footprints import unscoped

# A load this wide nearly always straddles two cache lines, and such machines join two vectors in one instruction.
WIDE_BYTES = 64


def with_sliding_windows(loop: For, names: Names) -> Body:
    """For a loop over vectors whose iterations are independent, and load all that they need before they store."""
    assert loop.first
    start = Affine.of(loop.counter)
    own = {declaration.variable for declaration in find(loop.body, Declare)}
    before: list[Declare] = []
    loads: list[Declare] = []
    moves: list[Assign] = []
    made: dict[Node, Expr] = {}
    for row in _rows(loop, own):
        low, high = min(row), max(row)
        vector = row[high].type
        if not 0 < high - low < vector.lanes or vector.lanes * vector.of.size < WIDE_BYTES:
            continue
        lowest, last, this = (Var(names.new(label), vector) for label in ("lowest", "behind", "ahead"))
        both = [Index(each, Affine.of(lane)) for each in (last, this) for lane in range(vector.lanes)]
        rotated = tuple(Index(lowest, Affine.of((k + high - low) % vector.lanes)) for k in range(vector.lanes))
        before += [Declare(lowest, row[low]), Declare(last, Lanes(rotated, vector))]
        loads.append(Declare(this, row[high]))
        moves.append(Assign(last, this))
        made[row[high]] = this
        for offset in sorted(row)[:-1]:
            joined = made[row[offset]] = Var(names.new("beside"), vector)
            loads.append(Declare(joined, Lanes(tuple(both[vector.lanes + offset - high :][: vector.lanes]), vector)))
    if not made:
        return (loop,)

    def from_registers(node: Node) -> Node | None:
        return replace(node, value=rewrite(node.value, made.get)) if isinstance(node, Assign) else None

    sliding = replace(loop, first=None, body=(*loads, *rewrite(loop.body, from_registers), *moves))
    return Declare(Var(loop.counter, start.type), loop.first), If(compare(start, "<=", loop.last), (*before, sliding))


def _rows(loop: For, own: set[Var]) -> list[dict[int, Slice]]:
    """The loads that differ only by a constant in their last subscript, by that constant."""
    rows: dict[tuple[Expr, Expr], dict[int, Slice]] = {}
    values = (statement.value for statement in unscoped(loop.body) if isinstance(statement, Assign))
    for load in (load for value in values for load in _sure_loads(value)):
        place = load.first
        if isinstance(place, Index) and loop.counter in names_in(place.index) and own.isdisjoint(find(load, Var)):
            rest, offset = _without_constant(place.index)
            rows.setdefault((place.base, rest), {})[offset] = load
    return list(rows.values())


def _sure_loads(value: Node) -> Iterator[Slice]:
    if isinstance(value, Slice):
        yield value
    elif not isinstance(value, Select) or isinstance(value.condition.type, Vector):
        yield from (load for child in children(value) for load in _sure_loads(child))


def _without_constant(index: Expr) -> tuple[Expr, int]:
    if isinstance(index, Affine):
        return Affine(index.terms), index.constant
    if isinstance(index, Binary) and index.op == "+":
        (left, one), (right, other) = _without_constant(index.left), _without_constant(index.right)
        return add(left, right), one + other
    return index, 0
