"""Keeping an iteration's own elements in variables, so that lanes gather and scatter each of them only once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeGuard

from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, ONE, YES, ZERO, constant, negate
from loopwright.ir.expr import AddressOf, Binary, Element, Expr, Index, Member, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, For, If, Stmt, While
from loopwright.ir.types import INT
from loopwright.ir.walk import Node, array_name, children, find, names_in, rewrite, walk
from loopwright.transform.lowering.vectors.certainty import Sure, is_buffer, stays_put, ways_out
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marks import Vectorize

_Path = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Holding(Vectorize):
    """Vectors whose lanes may hold elements back. The arrays that they write must have no second name."""


@dataclass(frozen=True, slots=True)
class _Group:
    """Places that are first used, and first written, in the same stretches of code. `()` is the whole iteration."""

    places: tuple[Expr, ...]
    used_in: tuple[_Path, ...]
    written_in: tuple[_Path, ...]
    loaded: Var
    changed: Var


def with_elements_held(loop: For, names: Names) -> Body:
    """An element is loaded once the original is sure to use it, and stored at the end if that has written it."""
    uses: dict[tuple[tuple[_Path, ...], ...], list[Expr]] = defaultdict(list)
    for place in _worth_holding(loop):
        used, written = (tuple(_stretches(loop.body, place, writes, ())) for writes in (False, True))
        if None not in (*used, *written):
            uses[tuple(filter(_is_path, used)), tuple(filter(_is_path, written))].append(place)
    groups = [
        _Group(tuple(places), used, written, Var(names.new("loaded"), INT), Var(names.new("changed"), INT))
        for (used, written), places in uses.items()
    ]
    held = {p: Var(names.new(f"{array_name(p)}_held"), p.type) for group in groups for p in group.places}
    flags = (flag for g in groups for flag, at in ((g.loaded, g.used_in), (g.changed, g.written_in)) if any(at))
    start = (*map(Declare, held.values()), *(s for flag in flags for s in (Declare(flag), Assign(flag, NO))))
    end: Body = ()
    for group in groups:
        stores = tuple(Assign(place, held[place]) for place in group.places if group.written_in)
        end += (If(group.changed, stores),) if any(group.written_in) else stores
    return (Block((*start, *_Holder(groups, held).body(loop.body, ()), *end)),) if held else loop.body


def _is_path(path: _Path | None) -> TypeGuard[_Path]:
    return path is not None


@dataclass(frozen=True)
class _Holder:
    groups: Sequence[_Group]
    held: Mapping[Expr, Var]

    def body(self, body: Body, path: _Path) -> Body:
        code = list(self._start(path))
        for position, statement in enumerate(body):
            inner = [self.body(side, (*path, position, k)) for k, side in enumerate(_bodies(statement))]
            head = rewrite(_with_bodies(statement, [() for _ in inner]), self._held)
            code.append(_with_bodies(head, inner))
            if ways_out(statement):
                return (*code, *self.body(body[position + 1 :], (*path, position)))
        return tuple(code)

    def _held(self, node: Node) -> Var | None:
        return self.held.get(node) if isinstance(node, Index | Member) else None

    def _start(self, path: _Path) -> Iterator[Stmt]:
        for group in self.groups:
            if path in group.used_in:
                loads = tuple(Assign(self.held[place], place) for place in group.places)
                yield from (If(negate(group.loaded), (*loads, Assign(group.loaded, YES))),) if path else loads
            if path and path in group.written_in:
                yield Assign(group.changed, YES)


def _stretches(body: Body, place: Expr, writes: bool, path: _Path) -> Iterator[_Path | None]:
    """The outermost ones that are sure to use the place, or to write it. None stands for a use that none covers."""
    sure = Sure.of(body)
    if place in (sure.written if writes else sure.read):
        yield path
        return
    for position, statement in enumerate(body):
        inner = _bodies(statement)
        if not writes and place in walk(_with_bodies(statement, [() for _ in inner])):
            yield None
        for k, side in enumerate(inner):
            yield from _stretches(side, place, writes, (*path, position, k))
        if ways_out(statement):
            yield from _stretches(body[position + 1 :], place, writes, (*path, position))
            return


def _bodies(statement: Stmt) -> tuple[Body, ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    if isinstance(statement, While):
        return statement.prelude, statement.body
    return (statement.body,) if isinstance(statement, Block | For | Escape) else ()


def _with_bodies(statement: Stmt, bodies: Sequence[Body]) -> Stmt:
    if isinstance(statement, If):
        return If(statement.condition, bodies[0], bodies[1])
    if isinstance(statement, While):
        return replace(statement, prelude=bodies[0], body=bodies[1])
    return replace(statement, body=bodies[0]) if isinstance(statement, Block | For | Escape) else statement


def _worth_holding(loop: For) -> Iterator[Expr]:
    """What is no neighbour of the next lane's element, or is used in an inner loop."""
    inner = [node for node in walk(loop.body) if isinstance(node, For | While)]
    counters = {each.counter for each in inner if isinstance(each, For)}
    repeated = {node for each in inner for node in walk(each) if isinstance(node, Index | Member)}
    written = {_array(assignment.target) for assignment in find(loop.body, Assign)}
    pointed_at = {_array(address.place) for address in find(loop.body, AddressOf)}
    arrays: dict[Expr, dict[Expr, None]] = defaultdict(dict)
    for place in walk(loop.body):
        if isinstance(place, Index | Member) and has_vector_form(place.type) and not is_buffer(place):
            arrays[_array(place)][place] = None
    for array, places in arrays.items():
        own = [p for p in places if stays_put(p) and loop.counter in names_in(p) and counters.isdisjoint(names_in(p))]
        is_plain = len(own) == len(places) and all(_differ(*pair) for pair in combinations(own, 2))
        if array not in written or (is_plain and array not in pointed_at):
            yield from (place for place in own if place in repeated or not _is_dense(place, loop.counter))


def _array(place: Expr) -> Expr:
    if isinstance(place, Index):
        return Index(_array(place.base), ZERO)
    return replace(place, base=_array(place.base)) if isinstance(place, Member) else place


def _differ(one: Node, other: Node) -> bool:
    """They are written alike but for one constant offset in a subscript."""
    if isinstance(one, Affine) and isinstance(other, Affine):
        return bool(constant(one - other))
    if type(one) is not type(other) or (
        isinstance(one, Binary) and isinstance(other, Binary) and not one.op == other.op == "+"
    ):
        return False
    changed = [pair for pair in zip(children(one), children(other), strict=True) if pair[0] != pair[1]]
    return len(changed) == 1 and _differ(*changed[0])


def _is_dense(place: Expr, counter: str) -> bool:
    return address_step(Element("", (), place), counter) == ONE
