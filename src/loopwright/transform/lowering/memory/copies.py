"""Moving the elements of one access to a buffer that is indexed by the loops that use it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import cast

from loopwright.analysis.formula import Formula, at_least, some
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Binary, Cast, Const, Element, Expr, Symbol, Unary, Var
from loopwright.ir.stmt import Assign, Block, Body, If
from loopwright.ir.types import Scalar
from loopwright.ir.walk import Node, children, find, names_in, rewrite, substitute
from loopwright.transform.lowering.memory.buffers import Memory, values_of
from loopwright.transform.lowering.tree import (
    Part,
    Repeat,
    Scope,
    Unit,
    map_units,
    relocate,
    repeats,
    short_loops,
    units,
    within,
)
from loopwright.transform.lowering.vectors.certainty import evaluated, ways_out
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marks import Layout, Mark, Parallel, Unroll, Vectorize
from loopwright.transform.rewrites.updates import as_assignment, has_changed
from loopwright.transform.tree import Path


@dataclass(frozen=True, slots=True)
class Staged:
    """`loop` uses `cell` for the element. The cells in `filled` hold data; the rest of their blocks repeats it."""

    scope: Scope
    position: int
    cell: Element
    filled: Formula

    @property
    def loop(self) -> Repeat:
        loop = self.scope.body[self.position]
        assert isinstance(loop, Repeat)
        return loop

    def around(self, part: Part) -> Scope:
        body = self.scope.body
        return replace(self.scope, body=(*body[: self.position], part, *body[self.position + 1 :]))


def stage(
    loop: Repeat, element: Element, label: str, memory: Memory, around: Path, in_threads: bool, pad: bool
) -> Staged:
    users = [(unit, path) for unit, path in units([loop]) if element in find(unit.body, Element)]
    writers = [(unit, path) for unit, path in users if any(a.target == element for a in find(unit.body, Assign))]
    last = next((m.loops for m in loop.marks if isinstance(m, Layout) and m.array == element.array), ())
    used = [name for name in users[0][1] if name in names_in(element)]
    indices = tuple(sorted(used, key=lambda name: last.index(name) if name in last else -1))

    def cells(among: Sequence[tuple[Unit, Path]]) -> Formula:
        return some(unit.domain.exists(set(path) - set(indices)) for unit, path in among).simplified()

    filled, short = cells(users), short_loops([loop])
    dimensions = [
        values_of([(Affine.of(name), within(name, short[name]) if name in short else filled)], (*around, *indices))
        for name in indices
    ]
    value = _kept_value(element, users, loop, indices) if indices and not writers else element
    assert isinstance(value.type, Scalar)
    buffer = memory.buffer(f"{element.array}_{label}", value.type, dimensions, in_threads)
    cell = buffer.at([Affine.of(name) for name in indices])
    inner = {repeat.name: repeat for repeat in repeats([loop])}
    marks: dict[str, tuple[Mark, ...]] = {
        name: tuple(m for m in inner[name].marks if isinstance(m, Unroll | Vectorize)) for name in indices
    }
    order = _copy_order(element, indices, marks)
    if order and not marks[order[0]] and any(repeat.has(Parallel) for repeat in inner.values()):
        marks[order[0]] = (Parallel("static"),)
    before = [_nested(order, marks, Unit(filled, (Assign(cell, value),)))]
    if not indices and _is_set_first(element, users):
        # It may have no value yet, and a compiler would warn of the load.
        before = []
    if pad:
        before += _padding(cell, filled, indices, short)
    back: Body = (Assign(element, cell),)
    if update := guarded_update(loop, element):
        back, marks = (If(has_changed(update, cell), back),), {}
    after = [_nested(order, marks, Unit(cells(writers), back))] if writers else []

    def moved(unit: Unit, _: Path) -> Unit:
        if unit.body == (update,) and (select := as_assignment(unit.body)):
            return replace(unit, body=(select,))
        return replace(unit, body=rewrite(unit.body, lambda node: cell if node == value else None))

    [changed] = map_units([loop], moved) if update or value != element else [loop]
    body = (*before, relocate(changed, {element: cell}), *after)
    return Staged(Scope(buffer.declarations, body), len(before), cell, filled)


def guarded_update(loop: Repeat, element: Element) -> If | None:
    """The loop's only use of the element, if that stores into it under an `if`."""
    match [unit.body for unit, _ in units([loop]) if element in unit.elements.get(element.array, ())]:
        case [(If() as update,)] if (select := as_assignment((update,))) and select.target == element:
            return update
    return None


def _kept_value(element: Element, users: Sequence[tuple[Unit, Path]], loop: Repeat, indices: Path) -> Expr:
    """What every use computes from the element, such as `alpha * w[k] * a[i][k]`, if that can be done beforehand.

    Its other parts are unchanging numbers, and elements that may be packed there too and need no further `indices`.
    Every user must be sure to compute it, since a test may be all that keeps it from dividing by zero.
    """
    others = {inner.name for inner in repeats([loop])} - set(indices)
    written = {a.target for unit, _ in units([loop]) for a in find(unit.body, Assign)}
    ready = {element, *(other for other in loop.packed if others.isdisjoint(names_in(other)))} - written

    def is_fixed(node: Node) -> bool:
        match node:
            case Binary(op="+" | "-" | "*" | "/") | Unary(op="-" | "()") | Cast():
                return has_vector_form(node.type) and all(map(is_fixed, children(node)))
            case Var():
                return bool(node.serial) and node not in written
        return node in ready or isinstance(node, Const | Symbol)

    def uses(tree: Node | Body) -> Iterator[Node]:
        for node in children(tree):
            if element in find(node, Element):
                # Marks name an element that has this one in a subscript, so that stays as it is.
                yield from [element] if isinstance(node, Element) else [node] if is_fixed(node) else uses(node)

    found = {use for unit, _ in users for use in uses(unit.body)}
    is_sure = all(found <= set(_surely_computed(unit.body)) for unit, _ in users)
    return cast(Expr, found.pop()) if len(found) == 1 and is_sure else element


def _surely_computed(body: Body) -> Iterator[Expr]:
    for statement in takewhile(lambda statement: not ways_out(statement), body):
        match statement:
            case Assign(value=value) | If(condition=value):
                yield from evaluated(value)
            case Block():
                yield from _surely_computed(statement.body)


def _is_set_first(element: Element, users: Sequence[tuple[Unit, Path]]) -> bool:
    """Every read follows a write in the same iteration."""

    def starts_by_writing(unit: Unit) -> bool:
        use = next(statement for statement in unit.body if element in find(statement, Element))
        return isinstance(use, Assign) and use.target == element and element not in find(use.value, Element)

    first, outer = users[0]

    def follows_first(unit: Unit, path: Path) -> bool:
        return path[: len(outer)] == outer and unit.domain.exists(path[len(outer) :]).implies(first.domain)

    return starts_by_writing(first) and all(starts_by_writing(u) or follows_first(u, path) for u, path in users)


def _copy_order(element: Element, indices: Path, marks: Mapping[str, tuple[Mark, ...]]) -> list[str]:
    """Walk the array along its rows, but leave unrolled and vector loops innermost."""

    def key(name: str) -> tuple[bool, int, int]:
        slopes = ((d, s.coefficient(name)) for d, s in enumerate(element.subscripts) if s and name in s.names)
        dimension, slope = next(slopes, (0, 0))
        return (True, indices.index(name), 0) if marks[name] else (False, dimension, -abs(slope))

    return sorted(indices, key=key)


def _nested(order: Sequence[str], marks: Mapping[str, tuple[Mark, ...]], unit: Unit) -> Part:
    return Repeat(order[0], (_nested(order[1:], marks, unit),), marks.get(order[0], ())) if order else unit


def _padding(cell: Element, filled: Formula, indices: Path, short: Mapping[str, range]) -> Iterator[Part]:
    """Repeat the last row or column of a partial block, so that spare lanes redo real work and raise nothing new."""
    for name in reversed([name for name in indices if name in short]):
        earlier = filled.renamed({name: "_earlier"}) & at_least(name, "_earlier")
        spare = ((earlier.exists(["_earlier"]) & within(name, short[name])) - filled).simplified()
        if spare.possible:
            yield _nested(indices, {}, Unit(spare, (Assign(cell, substitute(cell, {name: Affine.of(name) - 1})),)))
            filled = (filled | spare).simplified()
