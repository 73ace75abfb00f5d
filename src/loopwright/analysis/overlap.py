"""Tests that the arrays of a nest lie apart in memory, and the same ranges for the probe."""

from collections.abc import Sequence
from itertools import combinations, product

from loopwright.analysis.layout import Layout
from loopwright.analysis.model import Guard, Overlap
from loopwright.analysis.parameters import fall_back_unless
from loopwright.ir.affine import Affine
from loopwright.ir.build import helper
from loopwright.ir.expr import AddressOf, Const, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.region import Distinct
from loopwright.ir.stmt import Block, Body, Declare, Evaluate
from loopwright.ir.types import ADDRESS, INT, VOID, Kind, Record, Scalar

_LEDGER = Record(".ledger")


def overlap_guards(
    layouts: Sequence[Layout], hoisted: set[str], names: Names, distinct: Distinct
) -> tuple[list[Guard], list[Overlap]]:
    """The guards to run first, and the pairs that are then left to be tested one by one."""
    pairs = [pair for pair in _pairs(layouts) if not _promise(*pair, distinct)]
    involved = [
        layout for layout in layouts if any(layout in pair for pair in pairs) or (layout.rows and layout.written)
    ]
    for layout in involved:
        if layout.extent is None and not layout.can_inspect:
            raise layout.cannot_tell(next((a if b is layout else b for a, b in pairs if layout in (a, b)), layout))
    guards = [g for layout in involved for g in fall_back_unless(layout.has_extent(), "no stride is negative")]
    if any(layout.extent is None or layout.rows for layout in involved):
        return [*guards, *_ledger(involved, names)], []
    ends: dict[str, tuple[Var, Var]] = {}
    for layout in involved:
        assert layout.extent
        first, end = (Var(names.new(f"{layout.name}_{side}"), ADDRESS) for side in ("first", "end"))
        ends[layout.name] = first, end
        guards += [Guard(Declare(first, layout.extent.first)), Guard(Declare(end, layout.extent.last))]
    overlaps = [
        Overlap(
            (a.name, b.name),
            helper("apart", *ends[a.name], *ends[b.name], result=INT),
            None if {a.name, b.name} & hoisted else a.same_as(b),
        )
        for a, b in pairs
    ]
    return guards, overlaps


def relied_on(layouts: Sequence[Layout], distinct: Distinct) -> tuple[str, ...]:
    """In words, the user's promises that stand in for a test."""
    promises = ((a, b, _promise(a, b, distinct)) for a, b in _pairs(layouts))
    return tuple(f"{a.name} and {b.name} are apart ({promise})" for a, b, promise in promises if promise)


def _pairs(layouts: Sequence[Layout]) -> list[tuple[Layout, Layout]]:
    return [(a, b) if a.written else (b, a) for a, b in combinations(layouts, 2) if _may_overlap(a, b)]


def _may_overlap(a: Layout, b: Layout) -> bool:
    if a.references[0].owner == b.references[0].owner or not (a.written or b.written):
        return False
    return not (a.is_object and b.is_object) and not any(map(is_private, (a, b)))


def is_private(layout: Layout) -> bool:
    root = layout.place.root
    return layout.is_object and isinstance(root, Var) and not root.exposed and not root.per_thread


def _promise(a: Layout, b: Layout, distinct: Distinct) -> str | None:
    """`restrict` and the hint `distinct` are relied on only where a test would need a pass over the data."""
    if a.extent is not None and b.extent is not None:
        return None
    if all(x.is_restricted or x.is_object for x in (a, b)):
        return "restrict"
    pairs = (pair for listed in distinct for pair in product(a.hint_names & listed, b.hint_names & listed))
    return "distinct" if any(one != other for one, other in pairs) else None


def _ledger(layouts: Sequence[Layout], names: Names) -> list[Guard]:
    """List every range that is used, rows one by one, then sort the list and look for a clash."""
    ledger, apart = Var(names.new("ranges"), _LEDGER), Var(names.new("rows_apart"), INT)
    owners = list(dict.fromkeys(layout.references[0].owner for layout in layouts))
    entries: list[Body] = []
    for layout in layouts:
        leading = AddressOf(ledger), Affine.of(owners.index(layout.references[0].owner)), Affine.of(int(layout.written))
        entries.append(_each_range(layout, "enter", leading))
    return [
        Guard(Declare(ledger)),
        Guard(Block(tuple(statement for entry in entries for statement in entry))),
        Guard(Declare(apart, helper("settle", AddressOf(ledger), result=INT))),
        *fall_back_unless(apart, "no row that is written overlaps another row or array"),
    ]


def _each_range(layout: Layout, function: str, leading: tuple[Expr, ...]) -> Body:
    if layout.extent and not layout.rows:
        return (
            Evaluate(
                helper(function, *leading, Const(0, ADDRESS), layout.extent.first, layout.extent.last, result=VOID)
            ),
        )
    return layout.inspection(function, *leading) if layout.can_inspect else ()


def watch(layout: Layout) -> Body:
    """Calls of `watch(kind, row, first, end)`, which the probe supplies, for all that the nest may write here."""
    element = layout.origin.type
    assert isinstance(element, Scalar)
    return _each_range(layout, "watch", (Affine.of(probe_kind(element)),))


def probe_kind(of: Scalar) -> int:
    """The size of the real numbers that the probe is to compare, or 0 for bytes."""
    size = {Kind.REAL: of.size, Kind.COMPLEX: of.size // 2}.get(of.kind, 0)
    return size if size in (4, 8) else 0
