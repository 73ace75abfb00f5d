"""Shrinking expanded storage, after scheduling, to what is live at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from loopwright.analysis.dependences import as_later, in_later, later
from loopwright.analysis.formula import Formula, equal, every, less
from loopwright.ir.affine import Affine
from loopwright.ir.build import constant
from loopwright.ir.expr import Element
from loopwright.ir.types import Scalar
from loopwright.transform.legality import same_iteration
from loopwright.transform.lowering.buffers import STACK_BYTES, Memory, values_of
from loopwright.transform.lowering.tree import Part, Repeat, Scope, relocate, units
from loopwright.transform.nest import Parallel, Path, Vectorize


def place_temporary(
    parts: tuple[Part, ...], array: str, memory: Memory, threaded: bool = False, around: Path = ()
) -> tuple[Part, ...]:
    """Declare a temporary in the innermost loop that holds all uses of each element, with room for one iteration."""
    uses = [(e, unit.domain, path) for unit, path in units(parts, around) for e in unit.elements.get(array, ())]
    if not uses:
        return parts
    holders = [part for part in parts if any(array in unit.elements for unit, _ in units([part]))]
    holder = holders[0]
    if len(holders) == 1 and isinstance(holder, Scope):
        inner = replace(holder, body=place_temporary(holder.body, array, memory, threaded, around))
        if len(inner.body) == 1 and isinstance(nested := inner.body[0], Scope):
            inner = Scope(inner.declarations + nested.declarations, nested.body)
        return tuple(inner if part is holder else part for part in parts)
    if len(holders) == 1 and isinstance(holder, Repeat) and _fits_inside(holder, uses, around):
        body = place_temporary(holder.body, array, memory, threaded or holder.has(Parallel), (*around, holder.name))
        return tuple(replace(holder, body=body) if part is holder else part for part in parts)
    columns = _local_subscripts(uses, around)
    loops = {name for _, _, path in uses for name in path}
    dimensions = [values_of([(s, domain) for s, (_, domain, _) in zip(c, uses, strict=True)], loops) for c in columns]
    of = uses[0][0].type
    assert isinstance(of, Scalar)
    buffer = memory.buffer(f"{array}_local", of, dimensions, threaded)
    places = {element: buffer.at([column[k] for column in columns]) for k, (element, _, _) in enumerate(uses)}
    return (Scope(buffer.declarations, tuple(relocate(part, places) for part in parts)),)


_Use = tuple[Element, Formula, Path]


def _local_subscripts(uses: Sequence[_Use], around: Path) -> list[list[Affine]]:
    """For each dimension that varies within the scope, every use's subscript without what the outer loops add."""
    columns = []
    for column in zip(*(element.subscripts for element, _, _ in uses), strict=True):
        own = [
            Affine(tuple(t for t in s.terms if t[0] in path[len(around) :]), s.constant)
            for s, (_, _, path) in zip(column, uses, strict=True)
        ]
        local = own if len({whole - part for whole, part in zip(column, own, strict=True)}) == 1 else list(column)
        if (len(set(local)) > 1 or local[0].terms) and local not in columns:
            columns.append(local)
    return columns


def _fits_inside(loop: Repeat, uses: Sequence[_Use], around: Path) -> bool:
    """No element is used in two iterations of the loop."""
    array = uses[0][0].array
    if any(element.array == array for element in (*loop.packed, *loop.promoted)):
        return False
    inside = (*around, loop.name)
    if loop.has(Vectorize) and not _is_small(uses, inside):
        return False
    distinct = {(element.subscripts, domain, path) for element, domain, path in uses}
    return not any(_meet_across(one, other, inside) for one in distinct for other in distinct)


def _is_small(uses: Sequence[_Use], around: Path) -> bool:
    """Each lane of a vector loop gets its own copy on the stack."""
    cells = 1
    for column in _local_subscripts(uses, around):
        length = constant(
            values_of(
                [(s, use[1]) for s, use in zip(column, uses, strict=True)], {n for use in uses for n in use[2]}
            ).length
        )
        cells *= length or STACK_BYTES
    return cells <= 64


@lru_cache(maxsize=4096)
def _meet_across(
    one: tuple[tuple[Affine | None, ...], Formula, Path],
    other: tuple[tuple[Affine | None, ...], Formula, Path],
    loops: Path,
) -> bool:
    matches = (equal(a, in_later(b, other[2])) for a, b in zip(one[0], other[0], strict=True) if a and b)
    meet = every([one[1], other[1].renamed(as_later(other[2])), same_iteration(loops[:-1]), *matches])
    return (meet & less(loops[-1], later(loops[-1]))).possible
