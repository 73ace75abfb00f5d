"""The program units and constructs of a file, each with the names that it defines."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple

from loopwright.deploy.fortran.declarations import TYPE, Definition, definitions
from loopwright.deploy.fortran.statements import Statement
from loopwright.deploy.fortran.syntax import NAME, bracketed, is_assignment, items, kinds, names, outline
from loopwright.deploy.fortran.unit import Unit

_PREFIX = rf"(?:recursive|non_recursive|pure|impure|elemental|module|attributes\( *\)|{TYPE})"
_PROCEDURE = re.compile(rf"(?:{_PREFIX}*(?:subroutine|function)|moduleprocedure|\w*?function(?={NAME}\())({NAME})")
_UNIT = re.compile(rf"(program|module|submodule\([^)]*\)|blockdata)({NAME})?\Z")
_END_OF_UNIT = re.compile(r"end(?:(?:subroutine|function|procedure|program|module|submodule|blockdata)[\w$]*)?\Z")
_OPENERS = {
    "block": re.compile(r"block\Z"),
    "associate": re.compile(r"associate\("),
    "select": re.compile(r"select(?:case|type|rank)\("),
    "interface": re.compile(r"(?:abstract)?interface"),
    "type": re.compile(rf"type(?!is\(|\()(?:[^=]*::)?({NAME})"),
    "enum": re.compile(r"enum,"),
    "do": re.compile(r"do(?!uble(?:precision|complex))0*([0-9]*)"),
}
_USE = re.compile(rf"use(?:(?:,\w+)?::)?({NAME})(?:,(only:)?(.*))?\Z")
_GUARD = re.compile(r"(?:typeis|classis|rank)\(|(?:class|rank)default")
_FORMULA = re.compile(rf"({NAME})\((?:{NAME},?)*\)=(?!>)")
_CONSTRUCT_NAME = re.compile(rf"^{NAME}:(?!:)")
_GENERIC = re.compile(r"(?:abstract)?interface(?:operator\((\.[a-z]+\.)\)|(.*))")

UNITS = ("program", "module", "procedure")
"""The kinds of scope that are not constructs or parts of a declaration."""


class Use(NamedTuple):
    """`listed` maps local names to the module's. With `only`, there are no others."""

    module: str
    only: bool
    listed: dict[str, str]
    statement: Statement


@dataclass(eq=False)
class Scope:
    """`rules` are its implicit statements, and `defaults` a `save` or `private` that names nothing.

    `formulas` look like statement functions, but are assignments if their name is that of an array.
    `members` are the scopes that are definitions, such as procedures and types. `places` cover nested scopes too.
    """

    kind: str
    name: str
    host: Scope | None
    unit: Unit
    headers: list[Statement]
    places: range
    definitions: dict[str, list[Definition]] = field(default_factory=lambda: defaultdict(list))
    formulas: dict[str, list[Statement]] = field(default_factory=lambda: defaultdict(list))
    members: dict[str, list[Scope]] = field(default_factory=lambda: defaultdict(list))
    uses: list[Use] = field(default_factory=list)
    rules: list[Statement] = field(default_factory=list)
    defaults: list[Statement] = field(default_factory=list)
    takes_procedures: bool = False

    @property
    def statements(self) -> list[Statement]:
        return self.unit.statements[self.places.start : self.places.stop]

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.host


class Outline:
    """`scopes` holds the innermost scope at each statement, before that takes effect."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.file = self._scope = Scope("file", "", None, unit, [], range(len(unit.statements)), takes_procedures=True)
        self.modules: dict[str, list[Scope]] = defaultdict(list)
        self.scopes: list[Scope] = []
        for self._place, statement in enumerate(unit.statements):
            self.scopes.append(self._scope)
            self._take(statement)

    def _take(self, statement: Statement) -> None:
        text = _CONSTRUCT_NAME.sub("", statement.text)
        if text.startswith(("#", "!", "include'", 'include"')):
            if text.startswith("!$ompthreadprivate("):
                self._declare(statement)
        elif is_assignment(text):
            self._enter_main_program()
            if formula := _FORMULA.match(text):
                self._scope.formulas[formula[1]].append(statement)
        elif not (self._end(text, statement) or self._begin_unit(text, statement)):
            self._enter_main_program()
            if not self._begin_construct(text, statement):
                self._specify(text, statement)
        while statement.label and (self._scope.kind, self._scope.name) == ("do", statement.label):
            self._close(self._scope)

    def _enter_main_program(self) -> None:
        if self._scope is self.file:
            self.scopes[-1] = self._open("program", "", None)

    def _end(self, text: str, statement: Statement) -> bool:
        kind = next((kind for kind in _OPENERS if text.startswith("end" + kind)), "")
        if _END_OF_UNIT.match(text) and not (kind and self._scope.kind == kind):
            closed = next((scope for scope in self._scope.outwards() if scope.kind in UNITS), None)
        else:
            closed = next((scope for scope in self._scope.outwards() if scope.kind in (kind, *UNITS)), None)
            closed = closed if closed and closed.kind == kind else None
        if closed and not (kind == "do" and statement.label and closed.name == statement.label):
            self._close(closed)
        return text.startswith("end")

    def _begin_unit(self, text: str, statement: Statement) -> bool:
        scope = self._scope
        procedure = _PROCEDURE.match(outline(text))
        if scope.kind == "interface" and text.startswith(("moduleprocedure", "procedure")):
            return False
        if scope is self.file and (unit := _UNIT.match(text)):
            opened = self._open("module" if "module" in unit[1] else "program", unit[2] or "", statement)
            if opened.kind == "module":
                self.modules[opened.name].append(opened)
                opened.uses += [Use(name, False, {}, statement) for name in names(unit[1]) - {"module", "submodule"}]
            return True
        # The branches of an `#if` may give one procedure several headers.
        again = scope.kind == "procedure" and bool(statement.conditions and scope.headers[0].conditions)
        if procedure and scope.takes_procedures:
            scope = self._open("procedure", procedure[1], statement)
        elif procedure and again and {"function", "subroutine"} & {word.lower() for word in statement.words}:
            scope.headers.append(statement)
        else:
            return False
        assert scope.host
        owner = scope.host.host if scope.host.kind == "interface" else scope.host
        (owner or self.file).members[procedure[1]].append(scope)
        self._declare_dummies(statement, text[procedure.end() :])
        return True

    def _begin_construct(self, text: str, statement: Statement) -> bool:
        host = self._scope
        kind, match = next(((kind, m) for kind, each in _OPENERS.items() if (m := each.match(text))), ("", None))
        if match is None or (kind == "do" and _is_declaration(statement, self.unit)):
            return False
        scope = self._open(kind, match[1] if match.lastindex else "", statement)
        if kind == "interface" and (generic := _GENERIC.match(text)):
            scope.name, scope.takes_procedures = generic[1] or generic[2], True
        if kind in ("type", "interface") and scope.name:
            host.members[scope.name].append(scope)
        for binding in items(bracketed(text, match.end() - 1)) if kind in ("associate", "select") else ():
            name, _, selector = binding.partition("=>")
            if selector:
                used = frozenset(names(selector))
                scope.definitions[name].append(Definition(binding, (statement,), used, hides=False, shaped=True))
        return True

    def _specify(self, text: str, statement: Statement) -> None:
        scope = self._scope
        if text == "contains":
            scope.takes_procedures = scope.kind != "type"
        elif use := _USE.match(text):
            pairs = (item.partition("=>") for item in items(use[3] or ""))
            listed = {_operator(local): _operator(remote or local) for local, _, remote in pairs}
            scope.uses.append(Use(use[1], bool(use[2]), listed, statement))
        elif text.startswith("implicit"):
            scope.rules += [] if text.startswith("implicitnone") else [statement]
        elif text in ("save", "private", "public"):
            scope.defaults.append(statement)
        elif scope.kind == "select" and _GUARD.match(text):
            scope.headers.append(statement)
        elif text.startswith("entry"):
            self._declare_dummies(statement, text[len("entry") :])
        else:
            self._declare(statement)

    def _declare(self, statement: Statement) -> None:
        for name, definition in definitions(statement, self.unit.defines):
            if self._scope.kind == "enum" and self._scope.host:
                self._scope.host.members[name].append(self._scope)
            else:
                self._scope.definitions[name].append(definition)

    def _declare_dummies(self, statement: Statement, text: str) -> None:
        """A function's own name, or its result, has the type in its header."""
        kind = frozenset(kinds(statement.text, is_type=True))
        for name in names(text.replace(")result(", ",").replace(")bind(", ",")) | {self._scope.name}:
            self._scope.definitions[name].append(Definition("dummy", (statement,), kind, kind))

    def _open(self, kind: str, name: str, header: Statement | None) -> Scope:
        places = range(self._place, len(self.unit.statements))
        self._scope = Scope(kind, name, self._scope, self.unit, [header] if header else [], places)
        return self._scope

    def _close(self, closed: Scope) -> None:
        for scope in self._scope.outwards():
            scope.places = range(scope.places.start, self._place + 1)
            if scope is closed:
                break
        self._scope = closed.host or self.file


def _is_declaration(statement: Statement, unit: Unit) -> bool:
    return "::" in outline(statement.text) or any(word in unit.defines for word in statement.words[:1])


def _operator(name: str) -> str:
    """A dotted operator is known by its own spelling."""
    return name[len("operator(") : -1] if name.startswith("operator(.") else name
