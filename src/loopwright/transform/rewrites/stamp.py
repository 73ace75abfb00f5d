"""Letting a maximum, its position, or a value that only some iterations set be found in any order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from loopwright.analysis.model import Accumulator, Model, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, ZERO, all_of, any_of, compare, negate
from loopwright.ir.expr import MIRRORED, Binary, Cast, Const, Element, Expr, Index, Select, Symbol, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, If
from loopwright.ir.types import INDEX, INT, is_integer
from loopwright.ir.walk import Node, find, rewrite

_NEGATED = {"<": ">=", ">": "<=", "<=": ">", ">=": "<"}


@lru_cache(maxsize=256)
def stamp(model: Model, array: str) -> Model:
    """Keep the iteration that set a variable beside its value, so that the original order can settle who wins.

    if x > best: best = x   ->   if x > best or (x == best and now is before stamp): best = x; stamp = now
    if test: last = x       ->   if test and now is after stamp: last = x; stamp = now

    Gives `model` itself for any other use of the variable.
    """
    users = [statement for statement in model.statements if array in statement.arrays]
    if len(users) != 1:
        return model
    [statement] = users
    variable = next(element for element in statement.elements if element.array == array)
    contest = _as_contest(statement, variable)
    targets = [a.target for a in find(contest[2], Assign) if isinstance(a.target, Element)] if contest else [variable]
    if not all(_is_own(model, statement, target, is_read=bool(contest) and target == variable) for target in targets):
        return model
    names = Names(model.names)
    held = {target: Var(names.new(f"{target.array}_found"), target.type) for target in targets}
    seen = Var(names.new(f"{array}_is_set"), INT)
    stamps = [Var(names.new(f"{array}_at_{counter}"), INDEX) for counter in statement.counters]
    now = [Affine.of(counter) for counter in statement.counters]
    record = (*map(Assign, stamps, now), Assign(seen, YES))
    is_latest = any_of([negate(seen), negate(_is_before(now, stamps))])

    def keep(assignments: Body) -> Body:
        return (*rewrite(assignments, lambda node: held.get(node) if isinstance(node, Element) else None), *record)

    def keep_latest(node: Node) -> If | None:
        return If(is_latest, keep((node,))) if isinstance(node, Assign) and node.target == variable else None

    body = rewrite(statement.body, keep_latest)
    if contest:
        op, rival, assignments = contest
        wins_tie = is_latest if "=" in op else all_of([seen, _is_before(now, stamps)])
        tie = all_of([compare(rival, "==", held[variable]), wins_tie])
        body = (If(any_of([compare(rival, op[0], held[variable]), tie]), keep(assignments)),)
    starts: dict[Var, Expr] = {
        own: target if contest and target == variable else Cast(NO, own.type) for target, own in held.items()
    }
    starts |= {seen: NO, **dict.fromkeys(stamps, ZERO)}
    return replace(
        model,
        statements=tuple(replace(s, body=body) if s is statement else s for s in model.statements),
        names=frozenset(names.taken),
        accumulators=(*model.accumulators, *(Accumulator(own, None, start) for own, start in starts.items())),
        finals=(If(seen, tuple(map(Assign, held, held.values()))), *model.finals),
        reshaped=model.reshaped | {target.array for target in targets},
    )


def _is_own(model: Model, statement: Statement, target: Element, is_read: bool) -> bool:
    """It is a named variable that only this statement sets, only sometimes, and reads only if `is_read`."""
    if target.subscripts or any(find(target, Index)) or model.arrays[target.array].temporary:
        return False
    if any(target.array in other.arrays for other in model.statements if other is not statement):
        return False
    reads = any(access.element == target and not access.written for access in statement.accesses)
    return reads == is_read and (is_read or target not in statement.surely_written)


def _as_contest(statement: Statement, best: Element) -> tuple[str, Expr, Body] | None:
    """`if (rival op best) assignments`, if that is all the statement does and the assignments cannot fault."""
    assignments: Body
    match statement.body:
        case (If(condition=Binary() as test, then=assignments, otherwise=()),):
            op = test.op
        case (Assign(target=target, value=Select(condition=Binary() as test) as choice),) if target == best:
            # Where the old value stays unless the test fails, a NaN would replace it.
            is_inverted = choice.then == best and is_integer(best.type)
            if not is_inverted and choice.otherwise != best:
                return None
            op = _NEGATED.get(test.op, "") if is_inverted else test.op
            assignments = (Assign(best, choice.otherwise if is_inverted else choice.then),)
        case _:
            return None
    if op not in MIRRORED or best not in (test.left, test.right):
        return None
    op, rival = (op, test.left) if test.right == best else (MIRRORED[op], test.right)
    values = [a.value for a in assignments if isinstance(a, Assign) and isinstance(a.target, Element)]
    updates = [a for a in assignments if isinstance(a, Assign) and a.target == best]
    is_plain = len(values) == len(assignments) and all(value == rival or _is_index(value) for value in values)
    return (
        (op, rival, assignments)
        if is_plain and updates == [Assign(best, rival)] and best not in find(rival, Element)
        else None
    )


def _is_index(value: Expr) -> bool:
    match value:
        case Cast():
            return is_integer(value.operand.type) and _is_index(value.operand)
        case Binary(op="+" | "-" | "*"):
            return is_integer(value.type) and _is_index(value.left) and _is_index(value.right)
    return isinstance(value, Affine | Const | Symbol | Var)


def _is_before(first: Sequence[Expr], second: Sequence[Expr]) -> Expr:
    if not first:
        return NO
    level = all_of([compare(first[0], "==", second[0]), _is_before(first[1:], second[1:])])
    return any_of([compare(first[0], "<", second[0]), level])
