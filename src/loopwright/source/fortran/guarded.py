"""Directives under an `#if` of their own. Some build has them, so nothing may come between them and their statement."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.lines import Line, Sort, Statement, statements
from loopwright.source.fortran.options import Options
from loopwright.source.fortran.preprocessor import Command, Preprocessed
from loopwright.source.fortran.scopes import Scope


@dataclass(frozen=True, slots=True)
class _Group:
    """An `#if` with its `#endif`. `stretches` has the statements between its commands, compiled or not."""

    first: Line
    last: Line
    stretches: tuple[tuple[Statement, ...], ...]
    only_chooses: bool


def attach_guarded(read: Sequence[Line], preprocessed: Preprocessed, units: Sequence[Scope], options: Options) -> None:
    """A group that holds only a statement's directives becomes part of it. One that holds more pins the statement."""
    if not preprocessed.commands:
        return
    position = {line: at for at, line in enumerate(read)}
    scopes = (scope for unit in units for scope in unit.with_contained())
    nodes = [node for scope in scopes for top in scope.body for node in top.walk() if node.sort != "directive"]
    by_head = {node.head: node for node in nodes}
    by_end = {node.end: node for node in reversed(nodes)}
    solid = [each for each in preprocessed.statements if each.sort is not Sort.MARKER]
    solid = [each for each in solid if not _leads(each) and not _trails(each)]
    places = [position[each.first] for each in solid]
    groups = list(_groups(read, position, preprocessed.commands, options))
    for first, last in _workshares(groups, position):
        for inside in nodes:
            inside.is_pinned |= first < position[inside.head.first] < last
    for group in groups:
        held = [each for stretch in group.stretches for each in stretch]
        following = solid[bisect_left(places, position[group.last]) :][:1]
        if following and (node := by_head.get(following[0])) and any(_leads(each[-1]) for each in group.stretches):
            node.guarded += [Directive(each) for each in held if _leads(each)]
            if not (group.only_chooses and all(map(_leads, held))):
                node.is_pinned = True
            elif position[group.first] < position[node.first_line]:
                node.opening = group.first
        before = solid[: bisect_left(places, position[group.first])][-1:]
        if before and (node := by_end.get(before[0])) and any(_trails(each[0]) for each in group.stretches):
            if not (group.only_chooses and all(map(_trails, held))):
                node.is_pinned = True
            elif position[group.last] > position[node.last_line]:
                node.closing = group.last


def _workshares(groups: Sequence[_Group], position: dict[Line, int]) -> Iterator[tuple[int, int]]:
    """Where each begins and ends. OpenMP allows little but assignments there."""
    held = (each for group in groups for stretch in group.stretches for each in stretch if _is_directive(each))
    found = sorted((position[s.first], Directive(s).is_end) for s in held if "workshare" in Directive(s).words)
    return ((first, last) for (first, is_end), (last, _) in pairwise(found) if not is_end)


def _leads(statement: Statement) -> bool:
    return _is_directive(statement) and Directive(statement).attaches


def _trails(statement: Statement) -> bool:
    return _is_directive(statement) and Directive(statement).ends_attached


def _is_directive(statement: Statement) -> bool:
    """Read alone, a continuation line has no sentinel."""
    return statement.sort is Sort.DIRECTIVE and "$" in statement.text[:4]


def _groups(
    read: Sequence[Line], position: dict[Line, int], commands: Sequence[Command], options: Options
) -> Iterator[_Group]:
    """Inner ones come first."""
    opened: list[int] = []
    for at, command in enumerate(commands):
        if command.word.startswith("if"):
            opened.append(at)
        elif command.word == "endif" and opened:
            own = commands[opened.pop() : at + 1]
            texts = (read[position[one.line] + 1 : position[other.line]] for one, other in pairwise(own))
            found = (
                tuple(each for each in statements(text, options) if each.sort is not Sort.MARKER) for text in texts
            )
            only_chooses = all(each.word.startswith(("if", "el", "endif")) and not each.line.via for each in own)
            yield _Group(own[0].line, command.line, tuple(filter(None, found)), only_chooses)
