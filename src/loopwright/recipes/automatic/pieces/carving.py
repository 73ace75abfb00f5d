"""Building a tree piece by piece: leaves are narrowed to a piece, put into loops, and checked once as a whole."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from loopwright.analysis.bounds import range_of
from loopwright.analysis.dependences import is_touched
from loopwright.analysis.formula import TRUE, Formula, between
from loopwright.analysis.grid import result_of
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.names import Names
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.contractions.rule import in_blocks
from loopwright.recipes.automatic.reuse import lanes_in_vector
from loopwright.recipes.automatic.shapes import loop_names
from loopwright.search import Chooser, replay
from loopwright.transform.legality import checked
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marks import Copy, KeepScalar, Mark, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.updates import as_assignment
from loopwright.transform.tree import Leaf, Loop, Node, leaves, loops

Nodes = tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Strip:
    """Within a piece, the loop `axis` counts the `size` coordinates from `start` on; `backwards`, from the last one."""

    axis: str
    start: Affine
    size: int
    backwards: bool = False

    @property
    def value(self) -> Affine:
        return self.start + (self.size - 1) - self.axis if self.backwards else self.start + self.axis

    @property
    def end(self) -> Affine:
        return self.start + self.size


def narrowed(inside: Iterable[Leaf], where: Formula = TRUE, *strips: Strip) -> list[Leaf]:
    """The instances of the leaves `where`, which speaks of whole coordinates, that lie in the strips."""
    found = [replace(leaf, domain=leaf.domain & where) for leaf in inside]
    for strip in strips:
        within = between(0, strip.axis, strip.size - 1)
        found = [leaf.substitute({strip.axis: strip.value}, within) for leaf in found]
    return [replace(leaf, domain=leaf.domain.simplified()) for leaf in found if leaf.domain.possible]


def nested(names: Sequence[str], body: Iterable[Node], marks: Mapping[str, Sequence[Mark]] | None = None) -> Nodes:
    """Loops of these names around the body, or nothing if that is empty. `carved` tells loops of one name apart."""
    nodes = tuple(body)
    for name in reversed(names) if nodes else ():
        nodes = (Loop(name, nodes, tuple((marks or {}).get(name, ()))),)
    return nodes


def each_nested(names: Sequence[str], inside: Iterable[Leaf]) -> Nodes:
    return tuple(node for leaf in inside for node in nested(names, [leaf]))


def each_summed(
    nest: Nest, step: str, names: Sequence[str], inside: Iterable[Leaf], marks: Mapping[str, Sequence[Mark]]
) -> Nodes:
    """For each leaf, a loop over its steps around a block of marked loops, whose results stay in registers."""
    # A compiler that vectorises along the sum itself spends more on shuffles than it saves.
    scalar = [] if any(isinstance(mark, Vectorize) for name in names for mark in marks[name]) else [KeepScalar()]
    nodes: Nodes = ()
    for leaf in inside:
        own = {**marks, step: [*marks.get(step, ()), *held(nest, leaf, step), *scalar]}
        nodes += nested([step, *names], [leaf], {} if leaf.statement.keeps_last_value else own)
    return nodes


def held(nest: Nest, leaf: Leaf, along: str) -> list[Mark]:
    """The mark that keeps the leaf's result in registers while it is summed `along` a loop, if it can be."""
    statement, result = leaf.statement, result_of(leaf.statement)
    if not result or not as_assignment(statement.body) or not has_vector_form(result.type):
        return []
    repeats = (leaf.domain & leaf.domain.substitute({along: Affine.of(along) + 1})).possible
    is_sum = repeats and result in statement.incoming and along not in names_in(leaf.here(result))
    is_there = is_sum and is_touched(statement, result, nest.model.statements, nest.known)
    return [Copy(statement, result, registers=True)] if is_there else []


def packed(inside: Iterable[Leaf], along: str, reused: str) -> list[Mark]:
    """The marks that pack the operands which move `along` one loop and serve every iteration of the `reused` one."""
    return [
        Copy(leaf.statement, access.element, registers=False)
        for leaf in inside
        for access in leaf.statement.accesses
        if access.certain and leaf.statement.is_exact(access.element) and has_vector_form(access.element.type)
        if along in (names := names_in(leaf.here(access.element))) and reused not in names
        if len(names & set(leaf.statement.counters[-3:])) == 2
    ]


def lanes_of(nest: Nest, inside: Iterable[Leaf]) -> int:
    return lanes_in_vector(nest, [(leaf, ()) for leaf in inside])


def extent(inside: Sequence[Leaf], axis: str, axes: Sequence[str]) -> tuple[Affine, Affine]:
    """The first coordinate and the one past the last, to start strips from; 0 where one has no simple form."""
    values = range_of(((Affine.of(axis), leaf.domain) for leaf in inside), axes)
    first, last = (
        bound if isinstance(bound, Affine) and all(isinstance(atom, str) for atom, _ in bound.terms) else Affine.of(0)
        for bound in (values.first, values.last)
    )
    return first, last + 1


def carved(nest: Nest, name: str, pieces: Nodes, step: str) -> tuple[Nest, str]:
    """The one loop of `pieces` in the place of the loop `name`, if that is legal, and what it is now called."""
    names = Names(nest.names - {loop.name for loop, _ in loops([nest.loop(name)])} | nest.model.names)

    def named(node: Node, values: Mapping[str, Affine]) -> Node:
        if isinstance(node, Leaf):
            return node.substitute(values)
        own = names.new(node.name.rstrip("0123456789"))
        return Loop(own, tuple(named(inner, {**values, node.name: Affine.of(own)}) for inner in node.body), node.marks)

    if len(pieces) != 1 or not isinstance(top := named(pieces[0], {}), Loop):
        raise nest.refusal(f"{name} never runs")
    moved = frozenset(leaf.statement for leaf, _ in leaves([top]))
    return checked(nest.replacing(name, top), step, moved), top.name


def with_products(nest: Nest, name: str, count: int, choose: Chooser, fixed: Mapping[str, Hashable]) -> Nest:
    """Hand the last `count` pieces in a loop to the rule for contractions. All follow the choices for the first.

    A piece that it refuses keeps its order, which walks along rows.
    """
    body = nest.loop(name).body
    shared: dict[str, Hashable] | None = None
    for piece in loop_names(body[len(body) - count :]):
        with suppress(Refusal):
            if shared is None:
                before = choose.trace.as_dict()
                nest = _in_blocks(nest, piece, fixed, choose)
                made = (choice for choice in choose.trace if choice.name not in before)
                shared = {choice.name.rpartition(".")[2]: choice.value for choice in made}
            else:
                nest = replace(replay(partial(_in_blocks, nest, piece, fixed), shared)[0], steps=nest.steps)
    return nest


def _in_blocks(nest: Nest, name: str, fixed: Mapping[str, Hashable], choose: Chooser) -> Nest:
    """Reordering within a loop cannot change its order with what lies outside, so the checks need not see that."""
    [(leaf, _)], around = nest.leaves_in(name), nest.around(name)
    alone = replace(nest, tree=nested(around, [nest.loop(name)]), model=replace(nest.model, names=nest.names))
    shaped = in_blocks(alone, name, leaf.statement, choose.fixing(fixed))
    assert shaped.model.statements == nest.model.statements
    return replace(shaped, tree=nest.replacing(name, *shaped.loop(around[-1]).body).tree)
