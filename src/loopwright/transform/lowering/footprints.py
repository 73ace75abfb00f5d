"""The variables and arrays that generated code uses and writes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from loopwright.analysis.laziness import is_lazy
from loopwright.ir.expr import Element, Expr, Index, Member, Var
from loopwright.ir.stmt import Assign, Block, Body
from loopwright.ir.walk import Node, Tree, children, find, walk


def key_of(place: Expr) -> Hashable:
    """Places with different keys lie in different arrays, which the guards have seen to be apart."""
    match place:
        case Index(base=inner) | Element(place=inner):
            return key_of(inner)
        case Member(base=base, name=name):
            return key_of(base), name
    return place


def used(tree: Tree) -> set[Hashable]:
    return {key_of(node) for node in walk(tree) if isinstance(node, Var | Index | Member)}


def written(tree: Tree) -> set[Hashable]:
    return {key_of(assignment.target) for assignment in find(tree, Assign)}


def sure_places(node: Node) -> Iterator[Index | Member]:
    """The outermost ones that an expression or an assignment uses, whatever the data."""
    if isinstance(node, Index | Member):
        yield node
    else:
        for child in children(node)[: 1 if is_lazy(node) else None]:
            yield from sure_places(child)


def is_reachable(node: Node) -> bool:
    """A pointer may lead to it."""
    return isinstance(node, Index | Member) or (isinstance(node, Var) and node.exposed)


def unscoped(body: Body) -> Body:
    return tuple(line for each in body for line in (unscoped(each.body) if isinstance(each, Block) else (each,)))
