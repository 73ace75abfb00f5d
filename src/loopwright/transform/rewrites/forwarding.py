"""Putting a temporary's value in the place of its one use, so that two statements become one update."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from loopwright.analysis.model import Model, Statement, written_arrays
from loopwright.ir.expr import Element, Expr
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.walk import rewrite, walk


@lru_cache(maxsize=256)
def forwarded(model: Model, counters: tuple[str, ...]) -> Model:
    """For the statements that lie in just these loops. Gives `model` itself if there is no such temporary.

    q = a[i] + b[j]; if q < c: c = q   ->   if a[i] + b[j] < c: c = a[i] + b[j]
    """
    working = [s for s in model.statements if not s.keeps_last_value]
    for source, user in pairwise(working):
        definition = source.assignment
        if source.counters != counters or source.hidden:
            continue
        if not definition or not isinstance(held := definition.target, Element):
            continue
        readers = [s for s in model.statements if held.array in s.arrays and s is not source]
        between = (s for s in model.statements if source.rank < s.rank < user.rank)
        if written_arrays(between) & source.arrays:
            continue
        if model.arrays[held.array].temporary and _can_forward(held, source, user, readers):
            changed = {s: replace(s, body=_with_value(s.body, held, definition.value)) for s in readers}
            statements = tuple(changed.get(s, s) for s in model.statements if s is not source)
            moved = model.reshaped | source.arrays
            return forwarded(replace(model, statements=statements, reshaped=moved), counters)
    return model


def is_read_first(body: Body, element: Element, arrays: frozenset[str]) -> bool:
    """No use of the element follows a write to one of the arrays."""
    nodes = list(walk(body))
    return not any(
        element in nodes[position + sum(1 for _ in walk(node)) :]
        for position, node in enumerate(nodes)
        if isinstance(node, Assign) and isinstance(node.target, Element) and node.target.array in arrays
    )


def _can_forward(held: Element, source: Statement, user: Statement, readers: list[Statement]) -> bool:
    """Only the next statement reads it, and those in between that keep its last value."""
    uses = {access for s in readers for access in s.accesses if access.element.array == held.array}
    return (
        user in readers
        and held not in source.incoming
        and all(access.element == held and not access.written for access in uses)
        and all(s.counters == source.counters and s.domain.implies(source.domain) for s in readers)
        and all(source.rank < s.rank <= user.rank and not s.has_loop for s in readers)
        and is_read_first(user.body, held, source.arrays)
    )


def _with_value(body: Body, held: Element, value: Expr) -> Body:
    return rewrite(body, lambda node: value if node == held else None)
