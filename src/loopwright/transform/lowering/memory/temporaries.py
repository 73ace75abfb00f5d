"""Shrinking expanded storage, after scheduling, to what is live at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from loopwright.analysis.bounds import Range
from loopwright.analysis.dependences import as_later, in_later, later
from loopwright.analysis.formula import Formula, equal, every, less
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, constant, volume
from loopwright.ir.expr import Element
from loopwright.ir.types import Scalar
from loopwright.transform.abreast import Abreast
from loopwright.transform.legality import same_iteration
from loopwright.transform.lowering.memory.buffers import Memory, values_of
from loopwright.transform.lowering.tree import Part, Repeat, Scope, relocate, units
from loopwright.transform.marks import Parallel, in_lockstep
from loopwright.transform.tree import Path

MAX_CELLS_IN_LANE = 64


@dataclass(frozen=True, slots=True)
class _Use:
    element: Element
    domain: Formula
    path: Path


def place_temporary(
    parts: tuple[Part, ...], array: str, memory: Memory, outer: tuple[Repeat, ...] = ()
) -> tuple[Part, ...]:
    """Declare a temporary in the innermost loop that holds all uses of each element, with room for one iteration.

    In a band, it has room for one iteration of each lane.
    """
    around = tuple(loop.name for loop in outer)
    uses = _uses(parts, array, around)
    if not uses:
        return parts
    holders = [part for part in parts if any(array in unit.elements for unit, _ in units([part]))]
    holder = holders[0]
    if cut := _first_cut(parts, array, around):
        return tuple(new for run in (parts[:cut], parts[cut:]) for new in place_temporary(run, array, memory, outer))
    if len(holders) == 1 and isinstance(holder, Scope):
        inner = replace(holder, body=place_temporary(holder.body, array, memory, outer))
        if len(inner.body) == 1 and isinstance(nested := inner.body[0], Scope):
            inner = Scope(inner.declarations + nested.declarations, nested.body)
        return tuple(inner if part is holder else part for part in parts)
    if len(holders) == 1 and isinstance(holder, Repeat) and _fits_inside(holder, uses, around):
        body = place_temporary(holder.body, array, memory, (*outer, holder))
        return tuple(replace(holder, body=body) if part is holder else part for part in parts)
    columns = _local_subscripts(uses, around)
    of = uses[0].element.type
    assert isinstance(of, Scalar)
    widths = {loop.name: mark.width for loop in outer for mark in loop.marks if isinstance(mark, Abreast)}
    dimensions = [*_dimensions(columns, uses), *(Range(ZERO, Affine.of(width - 1)) for width in widths.values())]
    buffer = memory.buffer(f"{array}_local", of, dimensions, any(loop.has(Parallel) for loop in outer))
    if widths:
        memory.in_lanes[buffer.variable.name] = buffer
    places = {
        use.element: buffer.at([*(column[k] for column in columns), *map(Affine.of, widths)])
        for k, use in enumerate(uses)
    }
    return (Scope(buffer.declarations, tuple(relocate(part, places) for part in parts)),)


def _first_cut(parts: Sequence[Part], array: str, around: Path) -> int | None:
    """A position across which no element is passed, as between the pieces of a split loop."""
    uses = [set(_uses([part], array, around)) for part in parts]
    for cut in range(1, len(parts)):
        before, after = set[_Use]().union(*uses[:cut]), set[_Use]().union(*uses[cut:])
        if uses[cut - 1] and after and not any(_meet(a, b, around).possible for a in before for b in after):
            return cut
    return None


def _uses(parts: Sequence[Part], array: str, around: Path) -> list[_Use]:
    return [_Use(e, unit.domain, path) for unit, path in units(parts, around) for e in unit.elements.get(array, ())]


def _local_subscripts(uses: Sequence[_Use], around: Path) -> list[list[Affine]]:
    """For each dimension that varies within the scope, every use's subscript without what the outer loops add."""
    columns = []
    for column in zip(*(use.element.subscripts for use in uses), strict=True):
        own = [_part_in(subscript, use.path[len(around) :]) for subscript, use in zip(column, uses, strict=True)]
        local = own if len({whole - part for whole, part in zip(column, own, strict=True)}) == 1 else list(column)
        if (len(set(local)) > 1 or local[0].terms) and local not in columns:
            columns.append(local)
    return columns


def _part_in(subscript: Affine, loops: Path) -> Affine:
    terms = (term for term in subscript.terms if not Affine.of(term[0]).names.isdisjoint(loops))
    return Affine(tuple(terms), subscript.constant)


def _dimensions(columns: Sequence[Sequence[Affine]], uses: Sequence[_Use]) -> list[Range]:
    loops = {name for use in uses for name in use.path}
    return [values_of([(s, use.domain) for s, use in zip(column, uses, strict=True)], loops) for column in columns]


def _fits_inside(loop: Repeat, uses: Sequence[_Use], around: Path) -> bool:
    """No element is used in two iterations of the loop."""
    if any(element.array == uses[0].element.array for element in (*loop.packed, *loop.promoted)):
        return False
    inside, distinct = (*around, loop.name), set(uses)
    if in_lockstep(loop.marks) and not loop.has(Abreast):
        home = _innermost_home(distinct, inside)
        cells = constant(volume(values.length for values in _dimensions(_local_subscripts(uses, home), uses)))
        if cells is None or cells > MAX_CELLS_IN_LANE:
            return False
    return not any(_meet_across(one, other, inside) for one in distinct for other in distinct)


def _innermost_home(uses: set[_Use], loops: Path) -> Path:
    """`loops`, and the further ones that hold all uses of each element in one iteration."""
    deeper = next(iter(uses)).path[: len(loops) + 1]
    holds_all = deeper != loops and all(use.path[: len(deeper)] == deeper for use in uses)
    fits = holds_all and not any(_meet_across(one, other, deeper) for one in uses for other in uses)
    return _innermost_home(uses, deeper) if fits else loops


@lru_cache(maxsize=4096)
def _meet_across(one: _Use, other: _Use, loops: Path) -> bool:
    return (_meet(one, other, loops[:-1]) & less(loops[-1], later(loops[-1]))).possible


@lru_cache(maxsize=4096)
def _meet(one: _Use, other: _Use, around: Path) -> Formula:
    subscripts = zip(one.element.subscripts, other.element.subscripts, strict=True)
    matches = (equal(a, in_later(b, other.path)) for a, b in subscripts if a and b)
    return every([*matches, same_iteration(around), one.domain, other.domain.renamed(as_later(other.path))])
