"""Visiting and rebuilding trees of statements and expressions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar, cast, get_args

from loopwright.ir.affine import Affine
from loopwright.ir.expr import Expr
from loopwright.ir.stmt import Body, Stmt

Node = Expr | Stmt
Tree = TypeVar("Tree", bound=Node | Body)
Wanted = TypeVar("Wanted", bound=Node)

_CHILD_FIELDS: dict[type, tuple[str, ...]] = {
    kind: () if kind is Affine else tuple(f.name for f in fields(kind) if f.name not in ("type", "span"))
    for kind in get_args(Node)
}


def children(tree: Node | Body) -> Iterator[Node]:
    values = tree if isinstance(tree, tuple) else (getattr(tree, name) for name in _CHILD_FIELDS[type(tree)])
    for value in values:
        if type(value) in _CHILD_FIELDS:
            yield value
        elif isinstance(value, tuple):
            yield from children(value)


def walk(tree: Node | Body) -> Iterator[Node]:
    """Every node, parents before children and in the order of the text."""
    pending: list[Node] = list(reversed(tree)) if isinstance(tree, tuple) else [tree]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(list(children(node))))


def find(tree: Node | Body, wanted: type[Wanted]) -> Iterator[Wanted]:
    return (node for node in walk(tree) if isinstance(node, wanted))


def map_children(tree: Tree, change: Callable[[Any], Any]) -> Tree:
    """Rebuild one node with `change` applied to its children. In a body, a statement may become a body."""
    if isinstance(tree, tuple):
        changed = (change(item) if type(item) in _CHILD_FIELDS else item for item in tree)
        return cast(Tree, tuple(part for item in changed for part in (item if isinstance(item, tuple) else (item,))))
    updates = {}
    for name in _CHILD_FIELDS[type(tree)]:
        value = getattr(tree, name)
        if isinstance(value, tuple):
            updates[name] = map_children(value, change)
        elif type(value) in _CHILD_FIELDS:
            updates[name] = change(value)
    return cast(Tree, replace(cast(Any, tree), **updates)) if updates else tree


def rewrite(tree: Tree, rule: Callable[[Node], Node | Body | None]) -> Tree:
    """Replace the outermost nodes for which `rule` gives something."""

    def visit(node: Node) -> Node | Body:
        changed = rule(node)
        return map_children(node, visit) if changed is None else changed

    return cast(Tree, map_children(tree, visit) if isinstance(tree, tuple) else visit(tree))


def substitute(tree: Tree, values: Mapping[str, Affine]) -> Tree:
    return rewrite(tree, lambda node: node.substitute(values) if isinstance(node, Affine) else None)


def names_in(tree: Node | Body) -> frozenset[str]:
    """The counters and parameters that a tree mentions."""
    return frozenset().union(*(affine.names for affine in find(tree, Affine)))
