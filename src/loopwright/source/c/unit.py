"""A parsed file, with the text of the project's headers and the macros that they define."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.deploy.tokens import BOM, Token, tokenize
from loopwright.ir.errors import LoopwrightError, Span
from loopwright.source.c.build import Build
from loopwright.source.c.libclang import Node, Place, Tree
from loopwright.source.c.macros import Macros
from loopwright.source.c.pragmas import Pragma, find_pragmas
from loopwright.source.c.text import BRACKETS, CONDITIONAL, Position, Text
from loopwright.source.cpp.functions import defined_in
from loopwright.source.reading import PREFIX, free_prefix, read_text

# The -D options are read as a header, so that their values have a place like those of any other macro.
COMMAND_LINE = "/<command line>"

MAX_CHAIN = 6000

_STRICTER_IN_CLANG = re.compile(r"pragma (STDC|(no)?unroll|GCC unroll|clang loop)")


@dataclass(frozen=True, slots=True)
class Edit:
    """A replacement in the main file, reported at the offset `anchor`. `parsed` is as long as `text`."""

    start: int
    end: int
    text: str
    parsed: str
    anchor: int


def load(
    path: str, original: str, build: Build, edits: Sequence[Edit] = (), appended: Mapping[str, str] | None = None
) -> Unit:
    """Parse a file. Any error ends the reading, since libclang silently drops the statements that hold one.

    The `appended` texts, each under a real path, are read after its end.
    """
    _require_shallow(path, original)
    names = (os.fsencode(file).decode("latin-1") for file in appended or ())
    includes = "".join(f'\n\n#include "{name}"\n' for name in names)
    own = _edited(original, edits, parsed=True) + includes
    contents = {COMMAND_LINE: build.definitions, os.path.realpath(path): own, **(appended or {})}
    errors = []
    for arguments in build.attempts:
        try:
            return _load(path, original, build, edits, arguments, contents)
        except LoopwrightError as error:
            errors.append(error)
    raise errors[-1]


def _require_shallow(path: str, original: str) -> None:
    """Clang recurses on chains of operators and of `else`, and takes the process down when its stack runs out."""
    elses, operators, previous = [0], 0, ""
    for token in tokenize(original):
        if previous in (";", "}") and token.text != "else":
            elses[-1] = 0
        if token.text in (";", ",", "{", "}"):
            operators = 0
            if token.text == "{":
                elses.append(0)
            elif token.text == "}" and len(elses) > 1:
                elses.pop()
        elif token.text == "else":
            elses[-1] += 1
        elif token.kind == "punctuation" and token.text not in BRACKETS:
            operators += 4 if token.text in ("=", "?", previous) else 1
        if operators + 2 * elses[-1] > MAX_CHAIN:
            span = Span(path, original.count("\n", 0, token.start) + 1)
            raise LoopwrightError("this statement is too long for libclang", span, "split it into several")
        previous = token.text


def _load(
    path: str, original: str, build: Build, edits: Sequence[Edit], arguments: Sequence[str], contents: dict[str, str]
) -> Unit:
    disguised: dict[str, str] = {}
    renamed: set[str] = set()
    while True:
        options = [f"-D${name[1:]}={build.predefined[name]}" for name in sorted(renamed & build.predefined.keys())]
        tree = Tree(path, ["-include", COMMAND_LINE, *arguments, *options], contents | disguised)
        unit = Unit(path, original, edits, tree, contents, build.cpp)
        error = tree.first_error()
        predefined = {name for name in build.predefined.keys() | unit.builtin_macros if not unit.macros.history(name)}
        fresh = {t.file: _disguise(t, predefined, renamed, bool(error)) for t in unit.texts if t.file not in disguised}
        fresh = {file: content for file, content in fresh.items() if content != unit.text_of[file].content}
        if not fresh:
            break
        disguised |= fresh
    if error:
        message, place = error
        raise LoopwrightError(message, unit.span(place) if place.file else Span(path, 1))
    return unit


def _disguise(text: Text, predefined: set[str], renamed: set[str], without_hints: bool) -> str:
    """Make the project's directives see the real compiler's macros, while system headers go on seeing Clang's.

    `__GNUC__` becomes `$_GNUC__`, so that no offset moves. Pragmas whose form only Clang checks can be blanked too.
    """
    letters = list(text.content)
    for directive in text.directives:
        if directive.words[0] in (*CONDITIONAL, "define") and not predefined.isdisjoint(directive.words):
            for token in text.parts(directive):
                if token.text in predefined:
                    letters[token.start] = "$"
                    renamed.add(token.text)
        elif without_hints and _STRICTER_IN_CLANG.match(" ".join(directive.words)):
            letters[directive.start : directive.end] = " " * (directive.end - directive.start)
    return "".join(letters)


def _edited(original: str, edits: Sequence[Edit], parsed: bool) -> str:
    pieces, done = [], 0
    for edit in edits:
        pieces += [original[done : edit.start], edit.parsed if parsed else edit.text]
        done = edit.end
    return "".join(pieces) + original[done:]


class Unit:
    """Offsets into the main file are those after `edits`; spans are those of the file as the user saved it."""

    def __init__(
        self, path: str, original: str, edits: Sequence[Edit], tree: Tree, given: Mapping[str, str], cpp: bool
    ) -> None:
        self.cpp = cpp
        self.path = path
        self.original = original
        self.edits = edits
        self.tree = tree
        self.texts: list[Text] = []
        self.text_of: dict[str, Text] = {}
        self._origins: dict[str, Position] = {}
        self._lines: dict[str, list[int]] = {}
        main = os.path.realpath(path)
        skipped = tree.skipped()
        inclusions = sorted(tree.inclusions(), key=lambda inclusion: len(inclusion.via) > 0)
        for number, (file, via, system) in enumerate(inclusions):
            origin = (int(not via or via[0].file == main), *(place.offset for place in via))
            self._origins.setdefault(file, origin)
            if system:
                continue
            # A reading that skips nothing leaves no trace, and is taken to be among the first.
            readings = skipped.get(file, [])
            later = sum(other.file == file for other in inclusions[number + 1 :])
            stretches = readings[-later - 1] if later < len(readings) else []
            includers = (self.text_of[at.file].chain(at.offset) for at in reversed(via) if at.file in self.text_of)
            text = Text(file, given[file] if file in given else read_text(file), origin, next(includers, ()), stretches)
            self.texts.append(text)
            self.text_of.setdefault(file, text)
        self.main = self.text_of[main]
        self.macros = Macros(self.texts)

    @property
    def files(self) -> tuple[str, ...]:
        """Every file that was read, system headers too."""
        return tuple(file for file in self._origins if file != COMMAND_LINE)

    @cached_property
    def edited(self) -> str:
        return _edited(self.original, self.edits, parsed=False)

    @cached_property
    def _macro_nodes(self) -> list[Node]:
        return [node for node in self.tree.top_level if node.kind == "MACRO_DEFINITION"]

    @cached_property
    def builtin_macros(self) -> frozenset[str]:
        names = []
        for node in self._macro_nodes:
            if node.spelled_at.file:
                break
            names.append(node.name)
        return frozenset(names)

    @cached_property
    def system_macros(self) -> frozenset[str]:
        return frozenset(node.name for node in self._macro_nodes if node.spelled_at.file not in self.text_of)

    @cached_property
    def pragmas(self) -> dict[str, list[Pragma]]:
        """A header that holds only directives has its pragmas at each `#include` of it, too."""
        return {
            file: sorted([*find_pragmas(text, self.macros), *self._included_pragmas(text)], key=lambda p: p.start)
            for file, text in self.text_of.items()
        }

    def _included_pragmas(self, text: Text) -> Iterator[Pragma]:
        """One that only another build has is a mere hint, which keeps the line with its statement."""
        for line in text.includes(0, len(text.content)):
            for header in self.directive_headers(text, line) or ():
                for pragma in find_pragmas(header, self.macros):
                    counts = header.is_active(pragma.start) or pragma.loops > 1
                    yield Pragma(pragma.words if counts else (), line.start, text.after_line(line.end), from_macro=True)

    def header_at(self, text: Text, line: Token) -> Text | None:
        """What an `#include` reads, unless that is a system header, or one that is not read a second time."""
        own = (other for other in self.texts if other.origin[:-1] == text.origin)
        return next((other for other in own if line.start <= other.origin[-1] <= line.end), None)

    def directive_headers(self, text: Text, line: Token) -> list[Text] | None:
        """All that an `#include` reads, if it names its file itself and brings in nothing but directives."""
        header = self.header_at(text, line)
        if not header or header.code or line.words[1].isidentifier():
            return None
        found = [header]
        for inner in header.includes(0, len(header.content)):
            if (more := self.directive_headers(header, inner)) is None:
                return None
            found += more
        return found

    def named_by_pragma(self, *opening: str) -> set[str]:
        """The names that follow these words in any pragma of the project."""
        found = (pragma.words for pragmas in self.pragmas.values() for pragma in pragmas)
        return {word for words in found if words[: len(opening)] == opening for word in words[len(opening) :]}

    def functions(self) -> Iterator[Node]:
        """Those whose bodies are in the main file."""

        def is_own(node: Node) -> bool:
            return node.start.file == self.main.file == node.end.file

        # Most nodes are the headers' macros, whose places are not worth looking up.
        declarations = (node for node in self.tree.top_level if not node.kind.startswith("MACRO"))
        return filter(is_own, defined_in(filter(is_own, declarations)))

    def prefix(self) -> str:
        """A prefix that no name in the file, its headers or the options begins with."""
        pattern = re.compile(PREFIX, re.IGNORECASE)
        taken = set()
        for file in self._origins:
            content = self.text_of[file].content if file in self.text_of else read_text(file)
            if "lw" in content.lower() and pattern.search(content):
                words = (word for token in tokenize(content) for word in token.words or [token.text])
                taken |= {match.group().lower() for match in map(pattern.match, words) if match}
        return free_prefix(taken)

    def position(self, place: Place) -> Position:
        return (*self._origins.get(place.file, (-1,)), place.offset)

    def extent(self, node: Node) -> tuple[int, int]:
        """The offsets of a node in one of the project's files, widened to whole uses of macros."""
        text = self.text_of[node.start.file]
        if node.end.file != text.file:
            return node.start.offset, len(text.content)
        return node.start.offset, text.end_of_use(node.end.offset) if node.ends_in_argument else node.end.offset

    def after_edits(self, offset: int) -> int:
        return offset + sum(len(edit.text) - (edit.end - edit.start) for edit in self.edits if edit.end <= offset)

    def is_generated(self, offset: int) -> bool:
        """Whether an edit wrote the text at this offset."""
        return any(0 <= offset - self.after_edits(edit.start) < len(edit.text) for edit in self.edits)

    def _before_edits(self, offset: int) -> int:
        for edit in self.edits:
            if offset <= edit.start:
                break
            if offset < edit.start + len(edit.text):
                return edit.anchor
            offset -= len(edit.text) - (edit.end - edit.start)
        return offset

    def span(self, place: Place, end: int = 0) -> Span:
        file, start = place
        if file == COMMAND_LINE:
            return Span(file[1:], 1)
        is_main = file == self.main.file
        if is_main:
            start, end = self._before_edits(start), self._before_edits(end)
        if file not in self._lines:
            content = self.original if is_main else read_text(file)
            first = len(BOM) * content.startswith(BOM)
            self._lines[file] = [first, *(match.end() for match in re.finditer(r"\r\n?|\n", content))]
        line = max(bisect_right(self._lines[file], start), 1)
        column = start - self._lines[file][line - 1] + 1
        return Span(self.path if is_main else file, line, column, start, max(start, end))

    def main_span(self, start: int, end: int = 0) -> Span:
        return self.span(Place(self.main.file, start), end)
