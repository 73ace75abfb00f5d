"""The statements of a C or C++ file, as the search for unmarked regions sees them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from loopwright.source.c.layout import Layout, Statement, is_loop
from loopwright.source.c.libclang import Node
from loopwright.source.c.markers import named_after
from loopwright.source.c.pragmas import Role
from loopwright.source.c.text import between
from loopwright.source.unmarked import Item

MAX_DEPTH = 64

Run = tuple[Item[Statement], ...]
_Held = Mapping[Statement | None, Sequence[tuple[Node, Statement]]]


def items_of(layout: Layout, with_teams: bool) -> list[Run]:
    """One run for each function. A lambda or a local class lies inside the statement that holds its text."""
    held: dict[Statement | None, list[tuple[Node, Statement]]] = {}
    around: list[Statement] = []
    for function, body in layout.bodies:
        around = [outer for outer in around if body.start < outer.end]
        held.setdefault(_holder(around[-1], body.start) if around else None, []).append((function, body))
        around.append(body)
    return list(_Place(held, with_teams).functions_in(None))


@dataclass(frozen=True, slots=True)
class _Place:
    held: _Held
    with_teams: bool
    function: str = ""
    in_nest: bool = False
    depth: int = 0

    def functions_in(self, holder: Statement | None) -> Iterator[Run]:
        for function, body in self.held.get(holder, ()):
            yield (replace(self, function=named_after(function), in_nest=False)._item(body, False, None),)

    def _is_nest(self, statement: Statement) -> bool:
        is_loop_or_team = _holds_own_loop(statement) or self._is_team(statement)
        return is_loop_or_team and not (self.in_nest and statement.shares_macro)

    def _is_team(self, statement: Statement) -> bool:
        is_block = self.with_teams and statement.node.kind == "COMPOUND_STMT"
        return is_block and any(pragma.words[:2] == ("omp", "parallel") for pragma in statement.attached)

    def _item(self, statement: Statement, is_nest: bool, previous: Statement | None) -> Item[Statement]:
        unit = statement.unit
        inside = replace(self, in_nest=self.in_nest or is_nest, depth=self.depth + 1)
        inner = tuple(inside._runs_in(statement)) if self.depth < MAX_DEPTH else ()
        first, last = (unit.main_span(offset).line for offset in (statement.attached_start, statement.end - 1))
        words = (
            tuple(token.text for token in between(unit.main.code, statement.start, statement.end)) if is_nest else ()
        )
        is_directed = is_nest and any(pragma.role is not Role.HINT for pragma in statement.attached)
        joins, is_team = _joins(previous, statement), is_nest and self._is_team(statement)
        return Item(statement, self.function, first, last, inner, words, is_directed, joins, is_team)

    def _runs_in(self, statement: Statement) -> Iterator[Run]:
        """Branches and labels are looked through, so that a long chain of `else if` counts as one level."""
        pending = [statement]
        while pending:
            part = pending.pop()
            if part is not statement and self._is_nest(part):
                yield (self._item(part, True, None),)
                continue
            yield from self.functions_in(part)
            if part.node.kind == "COMPOUND_STMT":
                pairs = pairwise([None, *part.children])
                yield tuple(self._item(child, self._is_nest(child), before) for before, child in pairs if child)
            else:
                pending += reversed(part.children)


def _holder(statement: Statement, offset: int) -> Statement:
    while child := next((child for child in statement.children if child.start <= offset < child.end), None):
        statement = child
    return statement


def _holds_own_loop(statement: Statement) -> bool:
    """Whether it is a loop, or begins or ends with a macro that holds a part of one."""
    return is_loop(statement.node) or any(
        child.shares_macro and (child.start == statement.start or child.end == statement.end) and _holds_own_loop(child)
        for child in statement.children
    )


def _joins(previous: Statement | None, statement: Statement) -> bool:
    """Not a call between loops, since callees in other files are looked up only for the calls in loops."""
    chain = statement.unit.main.chain
    if previous is None or chain(previous.attached_start) != chain(statement.end):
        return False
    return _holds_own_loop(statement) or not (
        statement.children or any(node.kind == "CALL_EXPR" for node in statement.node.walk())
    )
