"""Forward jumps as structured code."""

from __future__ import annotations

from dataclasses import replace

from loopwright.ir.expr import Var
from loopwright.ir.stmt import Body, Declare, Escape, Exit, If, Leave, Stmt
from loopwright.ir.types import Array, Pointer, Type
from loopwright.ir.walk import find

# Each jump that becomes an `else` nests the rest one level deeper.
MAX_ELSE_DEPTH = 24


def escape(label: str, body: Body) -> Body:
    """Code in which each `Leave(label)` goes to the end of `body`.

    if (c) { a; leave; } b;   ->   if (c) a; else b;
    """
    structured = _without_leaves(label, body, MAX_ELSE_DEPTH)
    return (Escape(label, body),) if structured is None else structured


def escape_midway(label: str, body: Body) -> Body:
    """Like `escape`, for a body whose variables are still used after the label."""
    first = _first_to_leave(body, label)
    declarations, rest = hoisted(body[first:])
    return (*body[:first], *declarations, *escape(label, rest))


def hoisted(body: Body) -> tuple[Body, Body]:
    """The declarations that can be moved ahead of a body, and the rest. C forbids jumping past any other."""

    def is_movable(statement: Stmt) -> bool:
        return isinstance(statement, Declare) and not _has_variable_length(statement.variable.type)

    return tuple(filter(is_movable, body)), tuple(statement for statement in body if not is_movable(statement))


def _has_variable_length(of: Type) -> bool:
    if isinstance(of, Array):
        return (of.length is not None and any(find(of.length, Var))) or _has_variable_length(of.of)
    return isinstance(of, Pointer) and _has_variable_length(of.to)


def leaves(body: Body, label: str) -> bool:
    return any(jump.label == label for jump in find(body, Leave))


def _first_to_leave(body: Body, label: str) -> int:
    """The length of the body, if no statement does."""
    return next((at for at, statement in enumerate(body) if leaves((statement,), label)), len(body))


def always_jumps(body: Body) -> bool:
    match body[-1:]:
        case (If(_, then, otherwise),):
            return always_jumps(then) and always_jumps(otherwise)
        case (Leave() | Exit(),):
            return True
    return False


def _without_leaves(label: str, body: Body, depth: int) -> Body | None:
    at = _first_to_leave(body, label)
    if at == len(body):
        return body
    statement, rest = body[at], body[at + 1 :]
    if isinstance(statement, Leave):
        return body[:at]
    if not isinstance(statement, If) or not depth:
        return None
    sides = statement.then, statement.otherwise
    if always_jumps(statement.then):
        sides = statement.then, statement.otherwise + rest
    elif always_jumps(statement.otherwise):
        sides = statement.then + rest, statement.otherwise
    elif rest:
        return None
    then, otherwise = (_without_leaves(label, side, depth - 1) for side in sides)
    if then is None or otherwise is None:
        return None
    return (*body[:at], replace(statement, then=then, otherwise=otherwise))
