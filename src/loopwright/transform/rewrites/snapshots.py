"""Letting a step that overwrites the row and the column that it reads take them from copies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from loopwright.analysis.dependences import is_touched
from loopwright.analysis.formula import Formula, at_least, between, equal, every, less
from loopwright.analysis.model import Statement, Storage, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.walk import Node, find, rewrite, substitute, walk
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regrid import with_statements
from loopwright.transform.tree import Leaf, Path

# Twice the longest side of a box that a variant takes. A closure of that size would take days.
REACH = 1 << 18


@dataclass(frozen=True, eq=False)
class Cross:
    """Each `step` updates a box of results, each from itself and from its neighbours in the pivot's row and column.

    `pivot` gives the values of the two `places` there, and `operands` the place that each neighbour holds fixed.
    The last place walks along rows. `statement` does what the `sources` do, which read the `early` operands ahead
    of the innermost loop.
    """

    sources: tuple[Statement, ...]
    early: frozenset[Element]
    statement: Statement
    step: str
    places: tuple[str, str]
    pivot: Mapping[str, Affine]
    operands: Mapping[Element, str]


@lru_cache(maxsize=256)
def cross_of(sources: tuple[Statement, ...], temporaries: frozenset[str], known: Formula) -> Cross | None:
    """For all statements of a loop: one in two more loops, after any that only fetch an operand for the innermost."""
    *fetches, statement = sources
    early: dict[Node, Element] = {}
    if written_arrays([statement]) & temporaries:
        return None
    for fetch in fetches:
        match fetch.body:
            case (Assign(target=Element() as held, value=Element() as operand),) if held.array in temporaries:
                early[held] = operand
            case _:
                return None
        is_around = fetch.counters == statement.counters[:-1] and statement.domain.implies(fetch.domain)
        if not is_around or fetch.hidden or operand in statement.elements or operand.array in temporaries:
            return None
    statement = replace(statement, body=rewrite(statement.body, early.get))
    if not statement.arrays.isdisjoint(held.array for fetch in fetches for held in fetch.surely_written):
        return None
    step, *counters = statement.counters[-3:]
    results = [access.element for access in statement.accesses if access.written]
    if len({result.subscripts for result in results}) != 1 or statement.hidden or statement.has_loop:
        return None
    if not all(map(statement.is_exact, statement.elements)):
        return None
    home = [subscript for subscript in results[0].subscripts if subscript]
    moving = [(s, name) for s in home for name in (step, *counters) if name in s.names]
    rising = {s for s, name in moving if s.slope(name) == 1}
    if sorted(name for _, name in moving) != sorted(counters) or len(rising) != 2:
        return None
    pivot: dict[str, Affine] = {}
    operands = {}
    for element in statement.elements:
        if element in results or all(element.array != result.array for result in results):
            continue
        differing = [(own, other) for own, other in zip(home, element.subscripts, strict=True) if other != own]
        place = dict(moving).get(differing[0][0]) if len(differing) == 1 else None
        if not place or not (other := differing[0][1]):
            return None
        value = other - differing[0][0] + place
        if pivot.setdefault(place, value) != value or value.slope(step) != 1 or value.names & set(counters):
            return None
        operands[element] = place
    cross = Cross(sources, frozenset(early.values()), statement, step, (moving[0][1], moving[1][1]), pivot, operands)
    return cross if len(pivot) == 2 and _can_be_copied(cross, known) else None


def _can_be_copied(cross: Cross, known: Formula) -> bool:
    """The pivot lies in the box, the operands are read before the instance writes, and they surely exist."""
    statement = cross.statement
    domain = statement.domain & known
    is_box = (every(domain.exists([place]) for place in cross.places)).implies(domain)
    if not is_box or not domain.implies(domain.substitute(cross.pivot)):
        return False
    return all(
        _is_read_first(statement.body, operand)
        and not any(find(operand.place, Element))
        and is_touched(statement, operand, cross.sources, known)
        for operand in cross.operands
    )


def _is_read_first(body: Body, element: Element) -> bool:
    """No use of the element follows a write to its array."""
    nodes = list(walk(body))
    return not any(
        element in nodes[position + sum(1 for _ in walk(node)) :]
        for position, node in enumerate(nodes)
        if isinstance(node, Assign) and isinstance(node.target, Element) and node.target.array == element.array
    )


@dataclass(frozen=True, slots=True)
class Snapshots:
    """Leaves in the loops of the cross. `old` and `new` copy the pivot's row and column, by the place held fixed.

    The `update` has a further loop for each place, named in `sides`. Whoever uses it must confine those by `on_side`.
    """

    update: Leaf
    sides: Mapping[str, str]
    old: Mapping[str, list[Leaf]]
    new: Mapping[str, list[Leaf]]


def on_side(side: Affine | str, distance: Affine) -> Formula:
    """`side` is 0 where `distance` is negative and else 1, in a form that is convex, so that both share their code."""
    far = Affine.of(side) * REACH
    return between(0, side, 1) & at_least(distance, far - REACH) & less(distance, far)


def with_snapshots(nest: Nest, cross: Cross) -> tuple[Nest, Snapshots]:
    """Results up to the pivot see its row and column as they were before the step, and the others as they are after it.

    for k: for i: for j: d[i][j] = f(d[i][k])
    ->   for k: {for i: c[0][i] = d[i][k];  for i: for j: {d[i][j] = f(c[j > k][i]); if j == k: c[1][i] = d[i][k]}}

    The model is rewritten, and the tree of the loop is left to the caller.
    """
    statement, names, arrays = cross.statement, Names(nest.names), dict(nest.model.arrays)
    sides = {place: names.new(f"{place}_side") for place in cross.places}
    buffers = {operand: names.new(f"{operand.array}_pivot") for operand in cross.operands}
    arrays |= {name: Storage(arrays[operand.array].type, temporary=True) for operand, name in buffers.items()}
    made: list[Statement] = []

    def added(counters: Path, domain: Formula, body: Body) -> Statement:
        name, rank = names.new(statement.name), (*statement.rank, 0, len(made))
        made.append(replace(statement, name=name, rank=rank, counters=counters, domain=domain, body=body))
        return made[-1]

    def cell(operand: Element, side: str | int) -> Element:
        [along] = (place for place in cross.places if place != cross.operands[operand])
        subscripts = tuple(map(Affine.of, (*statement.counters[:-2], side, along)))
        return Element(buffers[operand], subscripts, Var(buffers[operand], operand.type))

    def copies(side: int) -> dict[str, list[Leaf]]:
        """The old values are copied ahead of the step, in loops of their own."""
        found: dict[str, list[Leaf]] = {place: [] for place in cross.places}
        for operand, fixed in cross.operands.items():
            if side and operand in cross.early:
                continue
            own = {} if side else {place: names.new(place) for place in cross.places}
            domain = statement.domain & equal(fixed, cross.pivot[fixed])
            body = substitute((Assign(cell(operand, side), operand),), {p: Affine.of(n) for p, n in own.items()})
            copy = added(tuple(own.get(name, name) for name in statement.counters), domain.renamed(own), body)
            found[fixed].append(Leaf(copy, domain, Leaf.of(statement).counters))
        return found

    old = copies(0)
    read: dict[Node, Element] = {
        operand: cell(operand, 0 if operand in cross.early else sides[fixed])
        for operand, fixed in cross.operands.items()
    }
    distances = {place: Affine.of(place) - cross.pivot[place] - 1 for place in cross.places}
    sided = statement.domain & every(on_side(sides[place], distance) for place, distance in distances.items())
    update = added((*statement.counters, *sides.values()), sided, rewrite(statement.body, read.get))
    snapshots = Snapshots(replace(Leaf.of(update), domain=statement.domain), sides, old, copies(1))
    too_far = statement.domain - every(between(-REACH // 2, distance, REACH // 2) for distance in distances.values())
    assumed = nest.assumed & (~too_far.exists(statement.counters)).simplified()
    nest = with_statements(nest, frozenset(cross.sources), made, names)
    return replace(nest, model=replace(nest.model, arrays=arrays), assumed=assumed), snapshots
