"""Steps that cut a loop into several, or join two."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from loopwright.analysis.formula import Formula, at_least, less
from loopwright.ir.affine import Affine
from loopwright.ir.names import Names
from loopwright.steps.attempts import first_legal, proved
from loopwright.steps.naming import MAX_NUMBER, LoopRef, in_range, is_bookkeeping, name_of, one_of
from loopwright.transform import reorder
from loopwright.transform.jamming import where
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, Node, leaves


def statements_of(loop: Loop) -> list[list[Node]]:
    """The items of a loop's body, each with the bookkeeping that follows it."""
    items: list[list[Node]] = []
    for node in loop.body:
        if items and is_bookkeeping(node):
            items[-1].append(node)
        else:
            items.append([node])
    return items


def fuse(nest: Nest, first: LoopRef, second: LoopRef) -> Nest:
    """Join two loops that lie side by side, under the first one's name. Their bounds may differ.

    for i: S;  for j: T   ->   for i: {S; T}
    """
    names = name_of(nest, first), name_of(nest, second)
    around = nest.around(names[0])
    if names[0] == names[1] or around != nest.around(names[1]):
        raise nest.refusal(f"{names[0]} and {names[1]} are not two loops side by side")
    body = nest.loop(around[-1]).body if around else nest.tree
    start, end = sorted(body.index(nest.loop(name)) for name in names)
    one, other = (reorder.renamed(body[position], {names[1]: names[0]}) for position in (start, end))
    assert isinstance(one, Loop) and isinstance(other, Loop)
    fused = Loop(names[0], one.body + other.body, tuple(dict.fromkeys(one.marks + other.marks)))
    between = body[start + 1 : end]

    def placed(*middle: Node) -> Nest:
        nodes = (*body[:start], *middle, *body[end + 1 :])
        parent = nest.loop(around[-1]) if around else None
        joined = nest.replacing(parent.name, replace(parent, body=nodes)) if parent else replace(nest, tree=nodes)
        return proved(joined, f"fuse({', '.join(names)})")

    return first_legal(partial(placed, *between[:k], fused, *between[k:]) for k in range(len(between) + 1))


def distribute(nest: Nest, loop: LoopRef, at: Sequence[int] | None = None) -> Nest:
    """Cut a loop's body before the items `at` (counted from 0), or else wherever that is legal.

    for i: {S; T}   ->   for i: S;  for i2: T

    The part with the deepest statement keeps the loop's name.
    """
    name = name_of(nest, loop)
    items = statements_of(nest.loop(name))
    starts = list(accumulate((len(list(leaves(item))) for item in items), initial=0))
    if at is None:
        inside = nest.leaves_in(name)
        useful = [k for k in range(1, len(inside)) if not inside[k][0].statement.keeps_last_value]
        # With no legal cut, trying one names the dependence.
        positions = [k for k in reorder.cuts(nest, name) if k in useful] or useful[:1]
    else:
        positions = sorted({starts[in_range(nest, f"a cut in {name}", k, 1, len(items) - 1)] for k in at})
    return reorder.distribute(nest, name, positions)


def split(nest: Nest, loop: LoopRef, at: int | str) -> Nest:
    """Cut a loop's range before the value `at`: a number, or a sum of multiples of sizes and outer counters.

    for i in 0..n: S   ->   for i in 0..n/2 - 1: S;  for i2 in n/2..n: S
    """
    name = name_of(nest, loop)
    known = {label: size.name for label, size in nest.model.sizes.items()} | {n: n for n in nest.around(name)}
    border = affine_of(nest, str(at), {label: Affine.of(each) for label, each in known.items()})
    before, after = where(nest, [nest.loop(name)], less(name, border)), _copy_where(nest, name, at_least(name, border))
    return proved(nest.replacing(name, *before, *after), f"split({name} at {border})")


def peel(nest: Nest, loop: LoopRef, count: int = 1, last: bool = False) -> Nest:
    """Take the first iterations of a loop, or the `last`, out of it.

    for i in 0..n: S(i)   ->   S(0);  for i in 1..n: S(i)
    """
    name = name_of(nest, loop)
    gap = (Affine.of(name) - "_other") * (-1 if last else 1)
    others = nest.iterations_of(name).renamed({name: "_other"}) & at_least(gap, in_range(nest, "the count", count))
    stays = others.exists(["_other"]).simplified()
    peeled, rest = _copy_where(nest, name, ~stays), where(nest, [nest.loop(name)], stays)
    return proved(nest.replacing(name, *(rest + peeled if last else peeled + rest)), f"peel({name}={count})")


def _copy_where(nest: Nest, name: str, condition: Formula) -> tuple[Node, ...]:
    return tuple(reorder.copied(node, Names(nest.names)) for node in where(nest, [nest.loop(name)], condition))


def affine_of(nest: Nest, text: str, known: Mapping[str, Affine]) -> Affine:
    wrong = nest.refusal(f"{text[:80]!r} is not a sum of multiples of sizes and outer counters, such as n/2 + 1")

    def value(node: ast.expr) -> Affine:
        match node:
            case ast.Constant(value=int(number)):
                return Affine.of(in_range(nest, "a number", number, 0, MAX_NUMBER))
            case ast.Name(id=name):
                return known[one_of(nest, "size or outer loop", name, known)]
            case ast.UnaryOp(op=ast.USub()):
                return -value(node.operand)
            case ast.BinOp(op=op):
                left, right = value(node.left), value(node.right)
                if isinstance(op, ast.Add | ast.Sub):
                    return left + (right if isinstance(op, ast.Add) else -right)
                if isinstance(op, ast.Mult) and not (left.terms and right.terms):
                    product = left * right.constant if left.terms else right * left.constant
                    if max(abs(n) for n in (product.constant, *(f for _, f in product.terms))) <= MAX_NUMBER:
                        return product
                if isinstance(op, ast.Div | ast.FloorDiv) and not right.terms and right.constant > 0:
                    return left // right.constant
        raise wrong

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        raise wrong from None
