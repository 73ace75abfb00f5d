"""The preprocessor tests under which a region means what it does in this build."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from loopwright.ir.errors import Refusal
from loopwright.source.fortran.files import File
from loopwright.source.fortran.lines import Line, Statement
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.patterns import names_in
from loopwright.source.fortran.preprocessor import Command
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.sites import Site

_INTEGER = re.compile(r"-?(0|[1-9]\d*)|\(-?(0|[1-9]\d*)\)")
_FAR_REACHING = frozenset({"implicit", "use", "include", "save", "entry", "private", "public"})
Group = Sequence[Command]


def branch_of(file: File, line: Line) -> Line | None:
    """The `#if`, `#elif` or `#else` that a line stands directly under."""
    commands = file.preprocessed.commands
    at = bisect_right(commands, file.position[line], key=lambda command: file.position[command.line])
    depth = 0
    for command in reversed(commands[:at]):
        if command.line is line and command.word.startswith("if"):
            continue
        if not depth and command.word.startswith(("if", "el")):
            return command.line
        depth += (command.word == "endif") - command.word.startswith("if")
    return None


def conditions(site: Site, lookup: Lookup) -> list[str]:
    """Another file's tests are repeated in this one, which takes it that both are built with the same macros."""
    main = lookup.library.main
    code = [statement for node in site.nodes for statement in node.own_statements]
    region = main.position[site.first], main.position[site.last]
    homes = {scope for node in site.nodes for scope in node.scope.outwards()}
    tests: list[str] = []
    for file in lookup.library.files:
        if not file.options.preprocessed:
            continue
        read = [statement for statement in (*code, *lookup.relied) if statement.first in file.position]
        scopes = [_declaring_lines(file, s, s in homes) for s in lookup.scopes if s.head.first in file.position]
        end = len(file.read) - 1
        own = list(_File(file, region if file is main else (end, end)).tests(read, scopes, lookup.names))
        if own and file is not main:
            used = {name for test in own for name in names_in(test)}
            if not main.options.preprocessed or used & {*_File(main, region).changes, *_File(file, region).changes}:
                reason = f"what the region means depends on macros in {file.path}, which cannot be tested here"
                raise Refusal(reason, site.span, "pass -cpp for this file too, and set the macros with -D")
        tests += own
    return list(dict.fromkeys(tests))


def _is_number(macro: str, value: str) -> str:
    """`~` binds tighter than any operator, and so tells 3 from `1+2`, which means something else in `N/2`."""
    return f"defined {macro} && {macro} == {value} && ~{macro} == ~{value}"


def _declaring_lines(file: File, scope: Scope, is_home: bool) -> tuple[int, int]:
    """The specification part; of a function that is inlined, all of it."""
    actions = (node.head for node in scope.body if node.sort not in ("declaration", "directive") and is_home)
    ends = (*(head for head in actions if head not in scope.formulas.values()), *(p.head for p in scope.contained))
    last = next(iter(ends), scope.end or scope.head)
    return file.position[scope.head.first], file.position[last.last]


class _File:
    """`region` gives the first and last position of the lines where the tests will be made."""

    def __init__(self, file: File, region: tuple[int, int]) -> None:
        self.file = file
        self.region = region
        self.changes: dict[str, list[Command]] = {}
        for command in file.preprocessed.commands:
            if command.word in ("define", "undef"):
                self.changes.setdefault("".join(names_in(command.rest)[:1]), []).append(command)
        words = (word for flag in file.options.flags for word in (flag.split(",") if flag[:4] == "-Wp," else [flag]))
        given = (word[2:].partition("=") for word in words if word.startswith("-D"))
        self.given = {name.partition("(")[0]: value if equals else "1" for name, equals, value in given}

    def at(self, command: Command) -> int:
        return self.file.position[command.line]

    def tests(self, read: Sequence[Statement], scopes: Sequence[tuple[int, int]], names: set[str]) -> Iterator[str]:
        deciding: list[int] = []
        for statement in read:
            place = self.file.position[statement.first]
            deciding += [place, self.file.position[statement.last]]
            for macro in self._macros_in(names_in(statement.written)):
                if (value := self._value(macro, place)) is not None and self._is_steady([macro], place):
                    is_settled = macro in self.changes and not any(
                        branch_of(self.file, c.line) for c in self.changes[macro]
                    )
                    yield from () if is_settled else (_is_number(macro, value),)
                elif macro in self.given or (macro.startswith("_") and macro not in self.changes):
                    reason = f"the macro {macro} can be set from outside, and is not an integer that can be tested"
                    raise Refusal(reason, statement.span, "choose between its values with #if")
                else:
                    deciding += map(self.at, self.changes[macro])
        for group in self._groups():
            start, end = self.at(group[0]), self.at(group[-1])
            if not any(self.region[0] <= self.at(command) <= self.region[1] for command in group):
                if start < self.region[0] < end:
                    continue
                words = {word for line in self.file.read[start:end] for word in names_in(line.text.lower())}
                in_scope = any(first <= end and start <= last for first, last in scopes)
                code = any(
                    not line.text.lstrip().startswith("#") and line.text.strip() for line in self.file.read[start:end]
                )
                declares = in_scope and code and not words.isdisjoint(names | _FAR_REACHING)
                if not declares and not any(start < place < end for place in deciding):
                    continue
            yield from self._repeated(group)

    def _macros_in(self, words: Iterable[str]) -> list[str]:
        """The macros among these words, and those that their definitions mention."""
        found = list(dict.fromkeys(words))
        for word in found:
            bodies = [*(command.rest for command in self.changes.get(word, ())), self.given.get(word, "")]
            found += sorted({name for body in bodies for name in names_in(body)} - set(found))
        return [word for word in found if word in self.changes or word in self.given or re.match("__|_[A-Z]+$", word)]

    def _value(self, macro: str, place: int) -> str | None:
        taken = self.file.preprocessed.taken
        earlier = [c for c in self.changes.get(macro, ()) if c.line in taken and self.at(c) < place]
        body = earlier[-1].rest.removeprefix(macro).strip() if earlier else self.given.get(macro, "")
        return body if _INTEGER.fullmatch(body) else None

    def _is_steady(self, macros: Iterable[str], place: int) -> bool:
        """No build changes these macros between a place and the region."""
        first, last = min(place, self.region[0]), max(place, self.region[1])
        return not any(first < self.at(command) < last for macro in macros for command in self.changes.get(macro, ()))

    def _groups(self) -> Iterator[Group]:
        """Those that are not themselves in a branch that is left out."""
        opened: list[list[Command]] = []
        for command in self.file.preprocessed.commands:
            if command.word.startswith("if"):
                opened.append([command])
            elif command.word.startswith(("el", "endif")) and opened:
                opened[-1].append(command)
                if command.word == "endif" and (group := opened.pop())[-1].line in self.file.preprocessed.taken:
                    yield group

    def _repeated(self, group: Group) -> Iterator[str]:
        for command in group[:-1]:
            if command.word == "else":
                return
            if not self._is_steady(self._macros_in(names_in(command.rest)), self.at(command)):
                reason = "the region depends on this #if, whose macros change before it, so the test cannot be repeated"
                raise Refusal(reason, command.line.span, "test a macro that the file leaves alone")
            is_taken = command.line in self.file.preprocessed.taken
            test = f"defined {command.rest}" if command.word.endswith("def") else f"({command.rest})"
            yield test if is_taken != command.word.endswith("ndef") else f"!{test}"
            if is_taken:
                return
