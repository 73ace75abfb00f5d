"""Visiting and rebuilding trees of statements and expressions."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from operator import is_
from typing import Any, TypeVar, cast, get_args

from loopwright.ir.affine import Affine
from loopwright.ir.expr import AddressOf, Binary, Cast, Element, Expr, Index, Member, Var
from loopwright.ir.stmt import Body, Stmt
from loopwright.ir.types import Array, Pointer

Node = Expr | Stmt
Tree = TypeVar("Tree", bound=Node | Body)
Wanted = TypeVar("Wanted", bound=Node)


def _fields_of(pattern: str) -> dict[type, tuple[str, ...]]:
    return {kind: tuple(f.name for f in fields(kind) if re.search(pattern, str(f.type))) for kind in get_args(Node)}


_CHILD_FIELDS, _BODY_FIELDS = _fields_of(r"\b(Expr|Body|Var)\b"), _fields_of(r"\bBody\b")
_STATEMENTS = frozenset(get_args(Stmt))


def children(tree: Node | Body) -> Sequence[Node]:
    if isinstance(tree, tuple):
        return tree
    found: list[Node] = []
    for name in _CHILD_FIELDS[type(tree)]:
        value = getattr(tree, name)
        if type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def operands(expr: Expr) -> Sequence[Expr]:
    return cast(Sequence[Expr], children(expr))


def walk(tree: Node | Body) -> Iterator[Node]:
    """Every node, parents before children and in the order of the text."""
    return _walk(tree, _CHILD_FIELDS, object)


def find(tree: Node | Body, wanted: type[Wanted]) -> Iterator[Wanted]:
    return _walk(tree, _BODY_FIELDS if wanted in _STATEMENTS else _CHILD_FIELDS, wanted)


def _walk(tree: Node | Body, entered: Mapping[type, Sequence[str]], wanted: type) -> Iterator[Any]:
    """Making a variant spends much of its time here, so nothing is called for each node."""
    pending: list[Any] = list(reversed(tree)) if isinstance(tree, tuple) else [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, wanted):
            yield node
        for name in entered[type(node)][::-1]:
            value = getattr(node, name)
            if type(value) is tuple:
                pending += value[::-1]
            elif value is not None:
                pending.append(value)


def map_children(tree: Tree, change: Callable[[Any], Any]) -> Tree:
    """Rebuild one node with `change` applied to its children. In a body, a statement may become a body."""
    if isinstance(tree, tuple):
        parts: list[Any] = []
        for item in tree:
            changed = change(item)
            parts += changed if type(changed) is tuple else (changed,)
        return tree if len(parts) == len(tree) and all(map(is_, parts, tree)) else cast(Tree, tuple(parts))
    updates = {}
    for name in _CHILD_FIELDS[type(tree)]:
        if (value := getattr(tree, name)) is not None:
            changed = map_children(value, change) if type(value) is tuple else change(value)
            if changed is not value:
                updates[name] = changed
    return cast(Tree, replace(cast(Any, tree), **updates)) if updates else tree


def rewrite(tree: Tree, rule: Callable[[Node], Node | Body | None]) -> Tree:
    """Replace the outermost nodes for which `rule` gives something."""

    def visit(node: Node) -> Node | Body:
        if (changed := rule(node)) is not None:
            return changed
        return map_children(node, visit) if _CHILD_FIELDS[type(node)] else node

    return cast(Tree, map_children(tree, visit) if isinstance(tree, tuple) else visit(tree))


def substitute(tree: Tree, values: Mapping[str, Affine]) -> Tree:
    def rule(node: Node) -> Node | None:
        if isinstance(node, Element):
            subscripts = tuple(subscript and subscript.substitute(values) for subscript in node.subscripts)
            return Element(node.array, subscripts, rewrite(node.place, rule))
        return node.substitute(values) if isinstance(node, Affine) else None

    return rewrite(tree, rule)


def names_in(tree: Node | Body) -> frozenset[str]:
    """The counters and parameters that a tree mentions."""
    found: set[str] = set()
    for node in walk(tree):
        if isinstance(node, Affine):
            found |= node.names
        elif isinstance(node, Element):
            found.update(*(subscript.names for subscript in node.subscripts if subscript))
    return frozenset(found)


def array_name(place: Expr) -> str | None:
    """What a hint calls the array that a place or pointer lies in: `a` for `a[i][j]`, `g.cells` for `g->cells + 1`."""
    match place:
        case Var(name=name):
            return re.sub(r"\(.*?\)", "", name).replace("%", ".")
        case Member(base=base, name=member) if member.endswith("()"):
            return array_name(base)
        case Member(base=Var(name="this", aliased=True), name=member):
            return member
        case Member(base=base, name=member):
            return (whole := array_name(base)) and f"{whole}.{member}"
        case Index(base=inner) | Element(place=inner) | AddressOf(place=inner) | Cast(operand=inner):
            return array_name(inner)
        case Binary(op="+" | "-", left=pointer) if isinstance(pointer.type, Pointer | Array):
            return array_name(pointer)
    return None
