"""Finding the sources of modules, and the order in which files must be compiled."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from loopwright.deploy.fortran.form import Form
from loopwright.deploy.fortran.scopes import Outline, Scope
from loopwright.deploy.fortran.unit import Unit
from loopwright.deploy.languages import Language, is_fixed_form, language_of
from loopwright.deploy.unit import read_source

_LAYOUT = re.compile(r"[\s&]+")


class Modules:
    """The modules that a file may use: its own, else all of that name in its folder and in `include_dirs`."""

    def __init__(self, path: Path, own: Outline, form: Form, include_dirs: Sequence[Path]) -> None:
        self.inputs: dict[str, None] = {}
        self._own = own
        self._path = path
        self._form = form
        self._include_dirs = include_dirs
        self._texts: dict[Path, str] | None = None
        self._outlines: dict[Path, Outline] = {}
        self._found: dict[str, list[Scope]] = {}

    def named(self, name: str) -> list[Scope]:
        if name not in self._found:
            self._found[name] = self._own.modules.get(name) or [
                module for outline in self._mentioning(name) for module in outline.modules.get(name, ())
            ]
        return self._found[name]

    def _mentioning(self, name: str) -> Iterator[Outline]:
        if self._texts is None:
            self._texts = {path: _LAYOUT.sub("", read_source(path).lower()) for path in self._neighbours()}
        for path, text in self._texts.items():
            if f"module{name}" in text or f"){name}" in text:
                if path not in self._outlines:
                    unit = Unit(path, read_source(path), self._form_of(path), self._include_dirs)
                    self._outlines[path] = Outline(unit)
                    self.inputs.update({str(path): None, **unit.headers})
                yield self._outlines[path]

    def _neighbours(self) -> list[Path]:
        folders = {Path(os.path.realpath(folder)) for folder in (self._path.parent, *self._include_dirs)}
        paths = (path for folder in folders if os.access(folder, os.R_OK) for path in folder.glob("*"))
        sources = (path for path in paths if language_of(path) is Language.FORTRAN)
        return sorted(path for path in sources if os.path.isfile(path) and os.access(path, os.R_OK))

    def _form_of(self, path: Path) -> Form:
        """The flags that set the form of one file are taken to hold for those with a like suffix."""
        return self._form if is_fixed_form(path) == is_fixed_form(self._path) else Form(is_fixed_form(path))


def compilation_order(forms: Mapping[str, Form], include_dirs: Sequence[Path]) -> list[str]:
    """Return the files, each after those whose modules it uses. Every branch of an `#if` counts."""
    outlines = {
        path: Outline(Unit(Path(path), read_source(Path(path)), form, include_dirs)) for path, form in forms.items()
    }
    homes = {name: path for path, outline in outlines.items() for name in outline.modules}
    needs = {
        path: {homes[use.module] for scope in set(outline.scopes) for use in scope.uses if use.module in homes} - {path}
        for path, outline in outlines.items()
    }
    done: dict[str, None] = {}
    while waiting := [path for path in needs if path not in done]:
        done.update(dict.fromkeys([path for path in waiting if needs[path] <= done.keys()] or waiting[:1]))
    return list(done)
