"""Making small functions of the program's other C files visible in a file, so that they are inlined like its own.

Their text is read after the end of the file. A function counts only if it there means what it does in its own file.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.deploy.callees import definitions, rival
from loopwright.deploy.classes import is_cpp
from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.source.c.build import Build, describe_build
from loopwright.source.c.calls import is_known
from loopwright.source.c.layout import is_loop
from loopwright.source.c.libclang import Node
from loopwright.source.c.portability import is_static, meaning, reached, require_plain_linkage, require_portable
from loopwright.source.c.text import index_at
from loopwright.source.c.unit import Unit, load
from loopwright.source.project import Project
from loopwright.source.reading import read_text

MAX_TOKENS = 600
MAX_FUNCTIONS = 64

_WAY_OUT = "move the call out of the loop, or define the function in a header, as static inline"


@dataclass(frozen=True, slots=True)
class _Loan:
    """A function in its own file. `parts` are the stretches of that file which it needs; `names`, all behind it."""

    unit: Unit
    functions: tuple[Node, ...]
    parts: tuple[tuple[int, int], ...]
    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Borrowed:
    """`appended` is as for `load`. `files` says where each function is from, and `refused` why others are not.

    `names` holds for each function all the names in and behind it.
    """

    unit: Unit
    appended: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, frozenset[str]] = field(default_factory=dict)
    refused: Mapping[str, Refusal] = field(default_factory=dict)


def borrow(unit: Unit, build: Build, project: Project, code: Iterable[Node]) -> Borrowed:
    """Get what the loops in this code call, leaving out loops that would still call something unknown."""
    lender = _Lender(unit, build, project)
    for loop in (node for root in code for node in root.walk() if is_loop(node)):
        lender.lend(list(_unknown_calls(loop)))
    loans, refused = lender.loans, lender.refused
    merged = _merged(unit, build, loans.values()) if loans else unit
    if merged is None:
        merged, fitting = unit, dict[str, _Loan]()
        for name, loan in loans.items():
            if more := _merged(unit, build, [*fitting.values(), loan]):
                merged, fitting[name] = more, loan
            else:
                refused[name] = _refusal(name, loan.unit.path, "it needs declarations that this file lacks")
        loans = fitting
    for name, loan in loans.items():
        try:
            _require_same(merged, loan, loans)
        except Refusal as refusal:
            refused[name] = _refusal(name, loan.unit.path, refusal.reason)
    files = {name: loan.unit.path for name, loan in loans.items()}
    return Borrowed(merged, _appended(loans.values()), files, {name: loans[name].names for name in loans}, refused)


def _require_same(merged: Unit, loan: _Loan, borrowed: Collection[str]) -> None:
    own = loan.functions[0]
    copy = next((node for node in merged.tree.top_level if node.kind == own.kind and node.start == own.start), None)
    functions = _functions(reached(merged, copy)) if copy else ()
    if meaning(functions) != meaning(loan.functions):
        raise Refusal("its types, macros or other names mean something else in this file")
    require_plain_linkage(merged, functions[0])
    for callee in _linked_calls(functions):
        if callee.definition and callee.name not in borrowed:
            raise Refusal(f"it calls '{callee.name}' in this file")


class _Lender:
    def __init__(self, unit: Unit, build: Build, project: Project) -> None:
        self.unit = unit
        self.build = build
        self.project = project
        self.loans: dict[str, _Loan] = {}
        self.refused: dict[str, Refusal] = {}
        self._units: dict[str, tuple[Unit, Build]] = {}

    def lend(self, calls: Sequence[Node]) -> None:
        """Take the callees of one piece of code, unless the text shows that one of them cannot be had."""
        if any(callee.is_from_system or not self.project.definitions(callee.name) for callee in calls):
            return
        for name in dict.fromkeys(callee.name for callee in calls):
            if name in self.loans or name in self.refused:
                continue
            file = self.project.definitions(name)[0][0]
            try:
                self.loans[name] = loan = self._loan(name)
            except LoopwrightError as error:
                self.refused[name] = _refusal(name, file, error.reason)
                continue
            self.lend(list(_linked_calls(loan.functions)))

    def _loan(self, name: str) -> _Loan:
        (file, definition), *others = self.project.definitions(name)
        if other := others[0][0] if others else rival(name, definition, map(Path, (file, self.unit.path))):
            raise Refusal(f"{other} defines it too, and the linker may choose that one")
        if any(definitions(text.content, name, also_static=True) for text in self.unit.texts):
            raise Refusal("another build of this file has a definition of its own")
        if len(definition.words) > MAX_TOKENS:
            raise Refusal(f"it is longer than {MAX_TOKENS} tokens")
        if len(self.loans) >= MAX_FUNCTIONS:
            raise Refusal(f"{MAX_FUNCTIONS} functions of other files are inlined in this one already")
        unit, build = self._read(file)
        function = next((each for each in unit.functions() if each.name == name), None)
        if function is None:
            raise Refusal("this build does not compile that definition")
        require_plain_linkage(unit, function)
        declarations = reached(unit, function)
        names = require_portable(unit, build, declarations)
        parts = (*self._macros(unit, names), *_own_text(unit, declarations))
        return _Loan(unit, _functions(declarations), parts, frozenset(names))

    def _read(self, file: str) -> tuple[Unit, Build]:
        if file not in self._units:
            text = read_text(file)
            flags, compiler = self.project.build_of(file)
            if is_cpp(Path(file), text) or "++" in Path(compiler).name:
                raise Refusal("that file is not C")
            if os.path.realpath(file) in self.unit.files or re.search(r'["\\\r\n]', os.path.realpath(file)):
                raise Refusal("that file cannot be read together with this one")
            build = describe_build(flags, compiler, cpp=False)
            if differences := build.semantics ^ self.build.semantics:
                raise Refusal(f"only one of the two files is compiled with {min(differences)}")
            self._units[file] = load(file, text, build), build
        return self._units[file]

    def _macros(self, unit: Unit, names: Collection[str]) -> Iterator[tuple[int, int]]:
        """The file's own macros, apart from those whose names are in use here."""
        for name in names:
            own = [d.directive for d in unit.macros.history(name) if d.text is unit.main]
            if own and not any(re.search(rf"\b{re.escape(name)}\b", text.content) for text in self.unit.texts):
                yield from ((directive.start, directive.end) for directive in own)


def _unknown_calls(code: Node) -> Iterator[Node]:
    """The functions without a body that are called here, or by callees that have one."""
    pending, seen = [code], {code}
    for root in pending:
        for callee in _called(root):
            if (definition := callee.definition) is None:
                yield from () if is_known(callee) else (callee,)
            elif definition not in seen:
                seen.add(definition)
                pending.append(definition)


def _linked_calls(functions: Sequence[Node]) -> Iterator[Node]:
    called = (callee for function in functions for callee in _called(function))
    return (callee for callee in called if not is_static(callee) and (callee.definition or not is_known(callee)))


def _called(code: Node) -> Iterator[Node]:
    calls = (node.referenced for node in code.walk() if node.kind == "CALL_EXPR")
    return (callee for callee in calls if callee.kind == "FUNCTION_DECL")


def _functions(declarations: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(node for node in declarations if node.kind == "FUNCTION_DECL")


def _own_text(unit: Unit, declarations: Sequence[Node]) -> Iterator[tuple[int, int]]:
    """Where the file itself declares these functions and types, and the functions that they call."""
    functions, code = _functions(declarations), unit.main.code
    names = {node.name for node in (*declarations, *(callee for each in functions for callee in _called(each)))}
    for node in unit.tree.top_level:
        if node.kind in ("FUNCTION_DECL", "TYPEDEF_DECL") and node.start.file == unit.main.file and node.name in names:
            start, end = unit.extent(node)
            if node in functions:
                yield start, end
            elif node.kind == "TYPEDEF_DECL" or node != node.definition:
                yield start, next((token.end for token in code[index_at(code, end) :] if token.text == ";"), end)


def _appended(loans: Iterable[_Loan]) -> dict[str, str]:
    """Each file with all else blanked out, so that lines and offsets stay."""
    letters: dict[str, list[str]] = {}
    for loan in loans:
        text = loan.unit.original
        if loan.unit.main.file not in letters:
            letters[loan.unit.main.file] = list(re.sub(r"[^\r\n]", " ", text))
        for start, end in loan.parts:
            letters[loan.unit.main.file][start:end] = text[start:end]
    return {file: "".join(own) for file, own in letters.items()}


def _merged(unit: Unit, build: Build, loans: Iterable[_Loan]) -> Unit | None:
    with suppress(LoopwrightError):
        return load(unit.path, unit.original, build, appended=_appended(loans))
    return None


def _refusal(name: str, file: str, reason: str) -> Refusal:
    return Refusal(f"the call of '{name}' may do anything: it is defined in {file}, but {reason}", None, _WAY_OUT)
