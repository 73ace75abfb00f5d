"""Giving the user's scalars their last values after an innermost loop, since a test in it would keep it scalar."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import all_of, compare
from loopwright.ir.expr import Binary, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If, Leave, Stmt, While
from loopwright.ir.types import Scalar
from loopwright.ir.walk import Node, find, names_in, rewrite, walk
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.vectors.loop import ASK_FOR_VECTORS


def with_last_values_after(code: Body, privatised: Collection[Expr], names: Names) -> Body:
    """Guards have seen to it that nothing reaches the `privatised` variables by another name."""

    def rule(node: Node) -> Node | None:
        if not isinstance(node, For):
            return None
        if not {*node.pragmas} <= {*ASK_FOR_VECTORS}:
            return node
        if any(isinstance(each, For | While | Leave) for each in walk(node.body)):
            return None
        return node if node.threads or node.step > 1 else _stored_after(node, privatised, names)

    return rewrite(code, rule) if privatised else code


def _stored_after(loop: For, privatised: Collection[Expr], names: Names) -> Stmt:
    """for i: {t = ..; if (i == last && c) x = t}   ->   for i: {t = ..; kept = t};  if (c) x = kept"""
    inside, after, declared = dict[Node, Stmt](), list[Stmt](), list[Stmt]()
    for branch in _always_reached(loop.body):
        match branch:
            case If(test, (Assign(Var(type=Scalar()) as target, Var() as value),), ()) if target in privatised:
                if (others := _besides_being_last(test, loop)) is None or loop.first is None:
                    return loop
                declared.append(Declare(kept := Var(names.new(f"{target.name}_last"), target.type)))
                inside[branch] = Assign(kept, value)
                after.append(If(all_of([compare(loop.first, "<=", loop.last), *others]), (Assign(target, kept),)))
    body = rewrite(loop.body, inside.get)
    stored = {each.target for each in find(tuple(after), Assign)}
    if not after or len(inside) < len(after) or not stored.isdisjoint(find(body, Var)):
        return loop
    return Block((*declared, replace(loop, body=body), *after))


def _always_reached(body: Body) -> Iterator[Stmt]:
    for statement in body:
        yield from _always_reached(statement.body) if isinstance(statement, Block) else (statement,)


def _besides_being_last(test: Expr, loop: For) -> list[Expr] | None:
    """What else the test asks, if it holds only in the loop's last iteration."""
    if not (is_index_test(test) and isinstance(loop.last, Affine)):
        return None
    others = [each for each in _conjuncts(test) if loop.counter not in names_in(each)]
    gap = Affine.of(loop.counter) - loop.last
    match [each for each in _conjuncts(test) if each not in others]:
        case [Binary("==", Affine() as left, Affine() as right)] if left - right in (gap, -gap):
            return others
    return None


def _conjuncts(test: Expr) -> list[Expr]:
    if isinstance(test, Binary) and test.op == "&&":
        return [*_conjuncts(test.left), *_conjuncts(test.right)]
    return [test]
