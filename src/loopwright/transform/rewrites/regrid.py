"""Rewriting the statements of a loop in the coordinates of its grid, so that all share the same loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

from loopwright.analysis.dependences import later
from loopwright.analysis.formula import TRUE, Formula, at_least, equal, some
from loopwright.analysis.grid import Grid, summed_along
from loopwright.analysis.model import Statement, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Body
from loopwright.ir.walk import Node as IrNode
from loopwright.ir.walk import rewrite, substitute
from loopwright.transform.legality import check
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, Path, leaves, map_leaves


@dataclass(frozen=True, slots=True)
class Axes:
    """The loops that all `leaves` lie in. The last of the `places` walks along rows; the `backwards` ones count down.

    Step `step` of a sum reads the results whose coordinates are the `ties`.
    """

    leaves: tuple[Leaf, ...]
    places: tuple[str, ...]
    step: str
    backwards: frozenset[str]
    free: frozenset[str]
    ties: Mapping[str, Affine]


def is_untouched(nest: Nest, name: str) -> bool:
    """The loop is the source's, with all of its statements."""
    inside = nest.leaves_in(name)
    return [leaf.statement for leaf, _ in inside] == [s for s in nest.model.statements if name in s.counters] and all(
        path == leaf.statement.counters and leaf == Leaf.of(leaf.statement) for leaf, path in inside
    )


def regridded(nest: Nest, name: str, grid: Grid) -> tuple[Nest, Axes]:
    """An untouched loop in the order of its grid, which the model then takes for the original one.

    for i: {for j < i: for k: S; for j >= i: for k: S}   ->   for row: for column: for step: S

    Statements that do the same at neighbouring points become one. Refuses if that order is illegal.
    """
    names, around = Names(nest.names), nest.around(name)
    places = tuple(map(names.new, ("row", "column")[: len(grid.places)]))
    step = names.new("step")
    groups, ties = _placed(grid, places, step, len(around))
    ahead = map_leaves([nest.loop(name)], lambda leaf: leaf if _stays_ahead(leaf.statement, grid) else None)
    moved = _in_loops([leaf for group in groups for leaf in group], places, step, grid.steps is not None)
    check(nest.replacing(name, *ahead, moved), f"align the statements of {name}", nest.statements_in(name))

    last = nest.leaves_in(name)[-1][0].statement.rank
    paths = {id(leaf): path for leaf, path in leaves([moved], around)}
    made = [_merged(group, paths[id(group[0])], (*last, 0, number)) for number, group in enumerate(groups)]
    own = tuple(map(Leaf.of, made))
    kept = {leaf.statement for leaf, _ in leaves(ahead)}
    rebuilt = with_statements(nest, nest.statements_in(name) - kept, made, names)
    axes = Axes(
        own,
        places,
        step,
        backwards=frozenset(place for place, sign in zip(places, grid.signs, strict=True) if sign < 0),
        free=frozenset(place for place, is_free in zip(places, grid.free, strict=True) if is_free),
        ties=ties,
    )
    return rebuilt.replacing(name, *ahead, _in_loops(own, places, step, grid.steps is not None)), axes


def without_last_values(nest: Nest, name: str) -> Nest:
    """The last iterations of an untouched loop, from the first that keeps a variable's last value on, in a new loop."""
    inside, depth = [leaf.statement for leaf, _ in nest.leaves_in(name)], len(nest.around(name))
    keeping = some(s.domain.exists(s.counters[depth + 1 :]) for s in inside if s.keeps_last_value)
    if not keeping.possible:
        return nest
    is_late = (keeping.renamed({name: later(name)}) & at_least(name, later(name))).exists([later(name)])
    names = Names(nest.names)
    own = {counter: names.new(counter) for counter in dict.fromkeys(c for s in inside for c in s.counters[depth:])}
    values = {counter: Affine.of(new) for counter, new in own.items()}
    first = [replace(s, domain=(s.domain - is_late).simplified()) for s in inside if not s.keeps_last_value]
    last = [
        replace(
            s,
            name=names.new(s.name),
            rank=(*inside[-1].rank, 1, number),
            counters=tuple(own.get(counter, counter) for counter in s.counters),
            domain=(s.domain & is_late).simplified().renamed(own),
            body=substitute(s.body, values),
            definitions=s.definitions.renamed(own),
        )
        for number, s in enumerate(inside)
    ]
    written = Nest.of(replace(nest.model, statements=(*first, *last)))
    split = with_statements(nest, frozenset(inside), [*first, *last], names)
    return split.replacing(name, written.loop(name), written.loop(own[name]))


def with_statements(nest: Nest, old: frozenset[Statement], new: Sequence[Statement], names: Names) -> Nest:
    """The model with other statements, whose order relies on the arrays being apart. The tree is left to the caller."""
    model = nest.model
    statements = sorted([*(s for s in model.statements if s not in old), *new], key=lambda s: s.rank)
    written = written_arrays(model.statements)
    changed = frozenset(written & {array for s in (*old, *new) for array in s.arrays})
    return replace(
        nest,
        model=replace(
            model, statements=tuple(statements), names=frozenset(names.taken), reshaped=model.reshaped | changed
        ),
    )


def _stays_ahead(statement: Statement, grid: Grid) -> bool:
    """A sum that lives in its destination may have left `x = x` behind."""
    assignment = statement.assignment
    return statement in grid.ahead and not (assignment and assignment.target == assignment.value)


@lru_cache(maxsize=256)
def _placed(grid: Grid, places: Path, step: str, depth: int) -> tuple[list[list[Leaf]], dict[str, Affine]]:
    """The statements in terms of the axes, in groups that can be one statement; and the ties in the same terms."""
    counter = str(summed_along(grid.main, depth))
    rising = next((tie for tie in grid.ties if tie and tie.slope(counter) == 1), Affine.of(counter))
    placed = {}
    for statement in grid.order:
        coordinates = {place: axis[statement] for place, axis in zip(places, grid.places, strict=True)}
        if grid.steps:
            coordinates[step] = grid.steps[statement]
        elif statement.counters == grid.main.counters:
            coordinates[step] = rising
        placed[statement] = _solved(statement, coordinates, depth)
    binding = placed[grid.main].binding
    ties = {place: tie.substitute(binding) for place, tie in zip(places, grid.ties, strict=True) if tie}
    groups = {statement: [leaf] for statement, leaf in placed.items()}
    for leader in (s for s in grid.order if grid.steps and len(s.counters) == len(grid.main.counters)):
        for other in grid.order:
            if other is not leader and {leader, other} <= groups.keys() and _joins(groups[leader], groups[other]):
                groups[leader] += groups.pop(other)
    return list(groups.values()), ties


def _solved(statement: Statement, coordinates: Mapping[str, Affine], depth: int) -> Leaf:
    """Refuses unless the coordinates, and the equations in its domain, tell its instances apart."""
    values: dict[str, Affine] = {}
    within = TRUE
    pinned = [c.value for piece in statement.domain.hull().simplified().pieces for c in piece if c.equality]
    for equation in [*(coordinate - axis for axis, coordinate in coordinates.items()), *pinned]:
        gap = equation.substitute(values)
        counter = next((c for c in statement.counters[depth:] if gap.slope(c) in (1, -1)), None)
        if counter:
            solution = {counter: Affine.of(counter) - gap * gap.coefficient(counter)}
            values = {name: value.substitute(solution) for name, value in values.items()} | solution
        else:
            within &= equal(gap, 0)
    if len(values) < len(statement.counters) - depth:
        raise Refusal("a statement has more loops than its result and one sum account for", statement.span)
    return Leaf.of(statement).substitute(values, within.substitute(values))


def _joins(group: Sequence[Leaf], others: Sequence[Leaf]) -> bool:
    """The leader's code is the others' wherever they run, and together they fill one convex domain."""
    leader, other = group[0], others[0]
    everything = [*group, *others]
    if not all(leaf.statement.is_exact(e) for leaf in everything for e in leaf.statement.elements):
        return False
    own, code = leader.here(leader.statement.body), other.here(other.statement.body)
    if _shape(own) != _shape(code) or any((a.domain & b.domain).possible for a in group for b in others):
        return False
    same = (
        equal(a, b)
        for one, two in zip(_elements(own), _elements(code), strict=True)
        for a, b in zip(one.subscripts, two.subscripts, strict=True)
        if a and b
    )
    return all(leaf.domain.implies(each) for each in same for leaf in others) and _union(everything).cases == 1


def _shape(code: Body) -> Body:
    """The code with only the name of the array for each element."""
    return rewrite(code, lambda node: Var(node.array, node.type) if isinstance(node, Element) else None)


def _elements(code: Body) -> list[Element]:
    found: list[Element] = []

    def note(node: IrNode) -> Element | None:
        if not isinstance(node, Element):
            return None
        found.append(node)
        return node

    rewrite(code, note)
    return found


def _union(group: Sequence[Leaf]) -> Formula:
    domain = some(leaf.domain for leaf in group)
    hull = domain.hull()
    return (hull if hull.implies(domain) else domain).simplified()


def _merged(group: Sequence[Leaf], counters: Path, rank: tuple[int, ...]) -> Statement:
    leaf, statement = group[0], group[0].statement
    body, definitions = leaf.here(statement.body), statement.definitions.substitute(leaf.binding)
    return replace(statement, rank=rank, counters=counters, domain=_union(group), body=body, definitions=definitions)


def _in_loops(inside: Sequence[Leaf], places: Path, step: str, all_step: bool) -> Loop:
    body: list[Node] = []
    for has_step, run in groupby(inside, key=lambda leaf: all_step or step in leaf.domain.names):
        alike = tuple(run)
        if has_step and any(isinstance(node, Loop) for node in body):
            raise Refusal("each result is made by more than one sum", inside[0].statement.span)
        body += [Loop(step, alike)] if has_step else alike
    for place in reversed(places[1:]):
        body = [Loop(place, tuple(body))]
    return Loop(places[0], tuple(body))
