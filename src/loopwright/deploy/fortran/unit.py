"""A Fortran file with the files that it includes, as one run of statements."""

from __future__ import annotations

import os
import re
from itertools import count
from pathlib import Path
from typing import Sequence

from loopwright.deploy.errors import DeployError
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.fortran.statements import Statement, statements
from loopwright.deploy.macros import Macros
from loopwright.deploy.tokens import tokenize
from loopwright.deploy.unit import MAX_INCLUDE_DEPTH, MAX_INCLUSIONS, read_source

_INCLUDE = re.compile(r"""include['"](.*)['"]\Z""")
_NEVER = "#if 0"


class Unit:
    """`own` lists the places of the file's own statements. Of all `#if` conditions only `0` is evaluated.

    `defines` holds the `#define` and `#undef` lines of each macro.
    """

    def __init__(self, path: Path, text: str, form: Form, include_dirs: Sequence[Path]) -> None:
        self.statements: list[Statement] = []
        self.own: list[int] = []
        self.headers: dict[str, None] = {}
        self.defines: dict[str, list[Statement]] = {}
        self._form = form
        self._folders = [path.parent, *include_dirs]
        self._conditions: list[str] = []
        self._inclusions = count(1)
        self._read(path, text, (os.path.realpath(path),))

    @property
    def macros(self) -> Macros:
        lines = (each.text.replace("#(", "#", 1) for group in self.defines.values() for each in group)
        return Macros(tokenize("\n".join(lines)))

    def _read(self, path: Path, text: str, including: tuple[str, ...]) -> None:
        for statement in statements(text, self._form):
            word = statement.words[0] if statement.text.startswith("#") and statement.words else ""
            was_dead = _NEVER in self._conditions
            self._follow(word, statement.text)
            if was_dead and _NEVER in self._conditions:
                continue
            if len(including) == 1:
                self.own.append(len(self.statements))
            self.statements.append(statement._replace(conditions=(*self._conditions, *statement.conditions)))
            if word in ("define", "undef") and statement.words[1:]:
                self.defines.setdefault(statement.words[1], []).append(self.statements[-1])
            for name in self._included(statement, word):
                self._include(path, name, including)

    def _follow(self, word: str, text: str) -> None:
        if word.startswith("if"):
            self._conditions.append(text)
        elif word.startswith("el") and self._conditions:
            self._conditions[-1] += f" {text}"
        elif word == "endif" and self._conditions:
            self._conditions.pop()

    def _included(self, statement: Statement, word: str) -> list[str]:
        if word != "include":
            return [match[1]] if (match := _INCLUDE.match(statement.text)) else []
        named = statement.words[1:]
        targets = [each.words[2:] for each in self.defines.get("".join(named), ())] or [named]
        return ["".join(target)[1:-1] for target in targets]

    def _include(self, path: Path, name: str, including: tuple[str, ...]) -> None:
        header = next(
            (folder / name for folder in (path.parent, *self._folders) if os.path.isfile(folder / name)), None
        )
        if header is None or os.path.realpath(header) in including:
            return
        if next(self._inclusions) > MAX_INCLUSIONS or len(including) > MAX_INCLUDE_DEPTH:
            raise DeployError(f"{path}: more than {MAX_INCLUSIONS} inclusions, or more than {MAX_INCLUDE_DEPTH} nested")
        self.headers[os.path.realpath(header)] = None
        self._read(header, read_source(header), (*including, os.path.realpath(header)))
