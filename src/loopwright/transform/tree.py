"""Named loops, with instances of statements as their leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.formula import TRUE, Formula
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.walk import Tree, substitute
from loopwright.transform.marks import (
    Mark,
)


@dataclass(frozen=True, slots=True)
class Leaf:
    """Instances of a statement. `domain` and the values of its own `counters` speak of the loops around it.

    `notes` are values that a recipe follows through the steps. They mean nothing to the code.
    """

    statement: Statement
    domain: Formula
    counters: tuple[Affine, ...]
    notes: tuple[Affine, ...] = ()

    @staticmethod
    def of(statement: Statement) -> Leaf:
        """As it is written."""
        return Leaf(statement, statement.domain, tuple(map(Affine.of, statement.counters)))

    @property
    def binding(self) -> dict[str, Affine]:
        return dict(zip(self.statement.counters, self.counters, strict=True))

    def here(self, code: Tree) -> Tree:
        """Code of the statement, in terms of the loops around this leaf."""
        return substitute(code, self.binding)

    def substitute(self, values: Mapping[str, Affine], within: Formula = TRUE) -> Leaf:
        counters, notes = (tuple(each.substitute(values) for each in own) for own in (self.counters, self.notes))
        return Leaf(self.statement, self.domain.substitute(values) & within, counters, notes)


@dataclass(frozen=True, slots=True)
class Loop:
    """Counts upwards in steps of 1, over whatever values its leaves need. Its name is unique in the nest."""

    name: str
    body: tuple[Node, ...]
    marks: tuple[Mark, ...] = ()

    def has(self, *kinds: type) -> bool:
        return any(isinstance(mark, kinds) for mark in self.marks)


Node = Loop | Leaf
Path = tuple[str, ...]


def leaves(nodes: Sequence[Node], around: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Each leaf in the order of the text, with the names of the loops around it."""
    for node in nodes:
        if isinstance(node, Leaf):
            yield node, around
        else:
            yield from leaves(node.body, (*around, node.name))


def loops(nodes: Sequence[Node], around: Path = ()) -> Iterator[tuple[Loop, Path]]:
    for node in nodes:
        if isinstance(node, Loop):
            yield node, around
            yield from loops(node.body, (*around, node.name))


def map_leaves(nodes: Sequence[Node], change: Callable[[Leaf], Leaf | None]) -> tuple[Node, ...]:
    """Leaves that become None are dropped, and so are loops that end up empty."""
    changed = (change(n) if isinstance(n, Leaf) else replace(n, body=map_leaves(n.body, change)) for n in nodes)
    return tuple(node for node in changed if node is not None and (isinstance(node, Leaf) or node.body))


def band(loop: Loop) -> list[Loop]:
    """A loop and those that are perfectly nested in it."""
    inner = loop.body[0]
    return [loop, *(band(inner) if len(loop.body) == 1 and isinstance(inner, Loop) else [])]
