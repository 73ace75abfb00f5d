"""Opening up OpenMP loops, so that each thread's share of the iterations is an ordinary nest.

    #pragma omp parallel for            #pragma omp parallel
    for (j = 0; j < m; j++)             { int first = 1, last = 0; long count = 0;
        BODY                     ->       #pragma omp for schedule(static) nowait
                                          for (j = 0; j < m; j++) { if (!count++) first = j; last = j; }
                                          { int j; for (j = first; j <= last; j++) BODY } }

A static schedule gives each thread at most one stretch of iterations, so each stays on the thread that it was on.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from loopwright.ir.types import Kind, is_integer
from loopwright.source.c.function import Function, assigned_in
from loopwright.source.c.layout import Statement, Stretch, is_loop, pragmas_between
from loopwright.source.c.libclang import Node
from loopwright.source.c.pragmas import Pragma, Role
from loopwright.source.c.text import between, spell, split
from loopwright.source.c.types import scalar
from loopwright.source.c.unit import Edit, Unit
from loopwright.source.openmp import TEAM_CLAUSES

_ONLY_OPENMP = re.compile(r"ifdef _OPENMP|if defined (_OPENMP|\( _OPENMP \))|if _OPENMP")


@dataclass(frozen=True, slots=True)
class _Header:
    """`end` is the offset of the closing parenthesis."""

    counter: str
    type: str
    step: str
    ascends: bool
    end: int


def share_out(unit: Unit, stretch: Stretch, prefix: str) -> Iterator[Edit]:
    """The edits for every loop among these statements that can be opened up, in the order of the text."""
    for statement in (inner for top in stretch.statements for inner in top.walk()):
        if statement.attached and _is_static_for(unit, statement) and _has_plain_nest(unit, statement):
            function = Function(unit, stretch.function)
            header = _header(unit, function, statement)
            if header and _copies_are_needless(function, statement):
                yield from _edits(unit, statement, header, prefix + "omp_")


def is_always_there(unit: Unit, pragma: Pragma, statement: Statement) -> bool:
    """Every build with OpenMP that has the statement has the pragma too."""
    own, around = unit.main.chain(pragma.start), unit.main.chain(statement.start)
    tests = [" ".join(branch.directive.words) for branch in own[len(around) :]]
    return own[: len(around)] == around and all(map(_ONLY_OPENMP.fullmatch, tests))


def _is_static_for(unit: Unit, loop: Statement) -> bool:
    *earlier, pragma = loop.attached
    is_combined = pragma.words[:3] == ("omp", "parallel", "for")
    if pragma.from_macro or not (is_combined or pragma.words[:2] == ("omp", "for")):
        return False
    if not all(other.takes_any_statement for other in earlier) or not is_always_there(unit, pragma, loop):
        return False
    allowed = TEAM_CLAUSES if is_combined else {"private", "firstprivate", "nowait"}
    return all(
        inside == ("static",) if name == "schedule" else name in allowed and not {"inscan", "task"} & set(inside[:1])
        for name, inside in pragma.clauses[1 + is_combined :]
    ) and not any(map(unit.macros.history, _private(loop)))


def _copies_are_needless(function: Function, loop: Statement) -> bool:
    """A bare `omp for` loses its `firstprivate`, which is harmless for numbers and pointers that never change."""
    pragma = loop.attached[-1]
    names = pragma.listed("firstprivate")
    if pragma.words[1] == "parallel" or not names:
        return True
    copied = [node for node in function.node.walk() if node.kind in ("VAR_DECL", "PARM_DECL") and node.name in names]
    assigned = assigned_in(function.node)
    return {node.name for node in copied} == names and all(
        node.is_automatic
        and (node.type.canonical.kind == "POINTER" or ((of := scalar(node.type)) and of.kind is not Kind.COMPLEX))
        and node not in assigned
        and not function.takes_address(node, range(loop.start, loop.end), in_any_build=True)
        for node in copied
    )


def _private(loop: Statement) -> set[str]:
    return loop.attached[-1].listed("private")


def _has_plain_nest(unit: Unit, loop: Statement) -> bool:
    if loop.node.kind != "FOR_STMT" or loop.shares_macro or unit.main.chain(loop.start) != unit.main.chain(loop.end):
        return False
    inside = pragmas_between(unit, loop.start, loop.end)
    if any(p.role not in (Role.HINT, Role.MARKER) and p.words[1:2] not in (("atomic",), ("critical",)) for p in inside):
        return False
    # In C++ the loops, and most of the work, are often in callees.
    return unit.cpp or any(is_loop(inner.node) for child in loop.children for inner in child.walk())


def _header(unit: Unit, function: Function, loop: Statement) -> _Header | None:
    """The header of a loop in OpenMP's canonical form, if it is written out and counts with a local integer."""
    phrase = unit.main.phrase(loop.start)
    parts = split(phrase[2:-1], ";")
    if phrase[0].text != "for" or len(parts) != 3 or len(loop.node.children) != 4:
        return None
    if between(unit.main.directives, loop.start, phrase[-1].end):
        return None
    first, test, step, body = loop.node.children
    counter = (
        first.children[0] if first.kind == "DECL_STMT" else _variable(first.children[0] if first.children else first)
    )
    *specifiers, name = split(parts[0], "=")[0]
    if not counter or name.text != counter.name or len(first.children) != (1 if specifiers else 2):
        return None
    of = scalar(counter.type)
    is_own = unit.cpp and bool(specifiers)
    is_addressed = not is_own and function.takes_address(counter, range(loop.start, loop.end), in_any_build=True)
    if counter.type.kind == "AUTO":
        return None
    if not of or not is_integer(of) or not counter.is_automatic or is_addressed:
        return None
    ascends = _ascends(counter, test.bare, step.bare)
    if ascends is None or counter in assigned_in(body) or assigned_in(step) != {counter}:
        return None
    may_wrap = of.kind is Kind.UNSIGNED and not ascends and step.bare.kind != "UNARY_OPERATOR"
    if may_wrap or any(token.text in _private(loop) - {counter.name} for token in phrase):
        return None
    counter_type = spell(specifiers) or f"__typeof__({counter.name})"
    return _Header(counter.name, counter_type, spell(parts[2]), ascends, phrase[-1].start)


def _variable(node: Node) -> Node | None:
    return node.bare.referenced if node.bare.kind == "DECL_REF_EXPR" else None


def _ascends(counter: Node, test: Node, step: Node) -> bool | None:
    if test.operator not in ("<", "<=", ">", ">=", "!="):
        return None
    sides = [_variable(side) == counter for side in test.children]
    if sides[0] == sides[1]:
        return None
    if test.operator == "!=":
        return step.operator.endswith("++") if step.kind == "UNARY_OPERATOR" else None
    return test.operator.startswith("<") == sides[0]


def _edits(unit: Unit, loop: Statement, header: _Header, prefix: str) -> Iterator[Edit]:
    pragma, content = loop.attached[-1], unit.original
    newline = "\r\n" if "\r\n" in content else "\n"
    line = content[content.rfind("\n", 0, loop.start) + 1 : loop.start]
    indent = line[: len(line) - len(line.lstrip(" \t"))]
    margin = newline + indent

    def with_openmp(text: str) -> str:
        return newline.join(["", "#ifdef _OPENMP", text, "#endif"])

    def edit(start: int, end: int, text: str, parsed: str | None = None) -> Edit:
        return Edit(start, end, text, text if parsed is None else parsed, loop.start)

    is_combined = pragma.words[1] == "parallel"
    team = _team_directive(unit, pragma)
    # The reader is told that a share runs in a team even where the text holds no such directive.
    yield edit(pragma.start, pragma.end, team if is_combined else " " * len(team), team)

    counter, first, last, count = header.counter, prefix + "first", prefix + "last", prefix + "count"
    empty = f"{first} = 1, {last} = 0" if header.ascends else f"{first} = 0, {last} = 1"
    opening = f"{{ {header.type} {empty}; long {count} = 0;"
    copies = (
        "" if is_combined else "".join(f" __typeof__({name}) {name};" for name in sorted(_private(loop) - {counter}))
    )
    copies = copies and with_openmp(indent + " " + copies)
    collecting = with_openmp("#pragma omp for schedule(static) nowait") + margin + "for"
    # A private copy has the name and type of its original, so the reader need not tell them apart.
    yield edit(loop.start, loop.start + 3, opening + copies + collecting, opening + " " * len(copies) + collecting)

    record = f"{{ if (!{count}++) {first} = {counter}; {last} = {counter}; }}"
    share = f"for ({counter} = {first}; {counter} {'<=' if header.ascends else '>='} {last}; {header.step})"
    yield edit(header.end, header.end + 1, f") {record}{margin}{{ {header.type} {counter};{margin}{share}")

    waits = not is_combined and all(name != "nowait" for name, _ in pragma.clauses)
    closing = " }" + (with_openmp("#pragma omp barrier") + margin + "}" if waits else " }")
    yield Edit(loop.end - 1, loop.end, content[loop.end - 1] + closing, content[loop.end - 1] + closing, loop.end - 1)


def _team_directive(unit: Unit, pragma: Pragma) -> str:
    kept = [(name, inside) for name, inside in pragma.clauses if name in TEAM_CLAUSES]
    words = " ".join(["omp parallel", *(f"{name}({' '.join(inside).replace(' ,', ',')})" for name, inside in kept)])
    if unit.main.directive_around(pragma.start):
        return f"#pragma {words}"
    return '_Pragma("' + re.sub(r'["\\]', r"\\\g<0>", words) + '")'
