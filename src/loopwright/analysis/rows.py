"""Code that visits the rows of arrays which have no one range of addresses, to test that they lie apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import Range
from loopwright.analysis.layout import Layout
from loopwright.analysis.model import FALL_BACK, Guard
from loopwright.analysis.parameters import fall_back_unless
from loopwright.analysis.ragged import bare
from loopwright.ir.affine import Affine
from loopwright.ir.build import helper, negate
from loopwright.ir.expr import AddressOf, Binary, Call, Const, Expr, SizeOf, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Block, Body, Declare, Evaluate, For, If
from loopwright.ir.types import ADDRESS, INT, VOID, Record, Scalar

_LEDGER = Record(".ledger")
UNLISTED = Block((), "Which elements are written here cannot be known beforehand.")


def each_range(layout: Layout, extent: Range | None, function: str, leading: tuple[Expr, ...]) -> Body:
    if extent:
        return (Evaluate(helper(function, *leading, Const(0, ADDRESS), extent.first, extent.last, result=VOID)),)
    return layout.inspection(function, *leading) if layout.can_inspect else (UNLISTED,)


def by_ledger(layouts: Sequence[Layout], ends: Mapping[Layout, tuple[Var, Var]], names: Names) -> list[Guard]:
    """List every range that is used, rows one by one, then sort the list and look for a clash."""
    ledger, apart = Var(names.new("ranges"), _LEDGER), Var(names.new("rows_apart"), INT)
    owners = list(dict.fromkeys(layout.owner for layout in layouts))
    entries: list[Body] = []
    for layout in layouts:
        leading = AddressOf(ledger), Affine.of(owners.index(layout.owner)), Affine.of(int(layout.written))
        entries.append(each_range(layout, Range(*ends[layout]) if layout in ends else None, "enter", leading))
    return [
        Guard(Declare(ledger)),
        Guard(Block(tuple(statement for entry in entries for statement in entry))),
        Guard(Declare(apart, helper("settle", AddressOf(ledger), result=INT))),
        *fall_back_unless(apart, "no row that is written overlaps another row or array"),
    ]


def row_by_row(written: Sequence[tuple[Layout, tuple[Var, Var]]]) -> list[Guard]:
    """Rows that are only read need no list: each is compared with the few arrays that are written."""

    def compared(code: Body, layout: Layout) -> Body:
        loops = (replace(each, body=compared(each.body, layout)) for each in code if isinstance(each, For))
        branches = (replace(each, then=compared(each.then, layout)) for each in code if isinstance(each, If))
        calls = (each.call for each in code if isinstance(each, Evaluate) and isinstance(each.call, Call))
        tests = (
            helper("apart", row.first, row.last, *ends, result=INT)
            for row in _joined(Range(*map(bare, call.arguments[-2:])) for call in calls)
            for other, ends in written
            if other is layout
        )
        return *loops, *branches, *(If(negate(test), (FALL_BACK,)) for test in tests)

    scans = tuple(line for layout in dict(written) for line in compared(_fused(layout.inspection("")), layout))
    return [Guard(Block(scans), "no array that is written overlaps a row that is read")] if scans else []


def _fused(code: Body) -> Body:
    """Loops with the same bounds as one, so that a row's pointer is loaded once."""
    bodies: dict[For, Body] = {}
    for loop in (each for each in code if isinstance(each, For)):
        head = replace(loop, body=())
        bodies[head] = bodies.get(head, ()) + loop.body
    others = (each for each in code if not isinstance(each, For))
    return (*others, *(replace(head, body=_fused(body)) for head, body in bodies.items()))


def _joined(ranges: Iterable[Range]) -> list[Range]:
    """One range for those at fixed places in one row, such as the coordinates of a point."""
    rows: dict[tuple[Expr, Expr], list[Range]] = {}
    for each in ranges:
        rows.setdefault((_split(each.first)[0], _split(each.last)[0]), []).append(each)

    def offset(address: Expr) -> int:
        return _split(address)[1]

    return [
        Range(min((each.first for each in row), key=offset), max((each.last for each in row), key=offset))
        for row in rows.values()
    ]


def _split(address: Expr) -> tuple[Expr, int]:
    """The address without its last subscript, if that is a number, and that number."""
    match address:
        case Binary(op="+", left=left, right=SizeOf()):
            start, offset = _split(left)
            return replace(address, left=start), offset
        case Call(function=".at", arguments=(start, Affine(terms=(), constant=offset), size)) if _is_element(size):
            return start, offset
    return address, 0


def _is_element(size: Expr) -> bool:
    return isinstance(size, SizeOf) and isinstance(size.operand.type, Scalar)
